"""Runs bench/s3_endpoint.cpp for a contestant."""

import contextlib
import dataclasses
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.case import Measurement
from bench.meters import cpu_seconds

DELAY_MILLISECONDS = 30
STRAGGLER_SHARE = 0.01
STRAGGLER_MILLISECONDS = 2000
REGION = "us-east-1"
KEY = "unchecked"
"""Both the access key and its secret. Clients sign with it, and the server checks nothing."""


@dataclass(frozen=True)
class Server:
    pid: int
    endpoint: str
    uri: str
    """Of the folder that it serves."""
    ca_file: Path | None
    """The authority that a client must trust, if the server speaks TLS."""

    def with_cpu_time(self, run: Callable[[], Measurement]) -> Measurement:
        """Adds what the server spent during `run`."""
        before = cpu_seconds(self.pid)
        measurement = run()
        return dataclasses.replace(measurement, server_cpu_seconds=cpu_seconds(self.pid) - before)


@contextlib.contextmanager
def serving(program: str, folder: str, tls: bool, stragglers: bool = False) -> Iterator[Server]:
    latency = DELAY_MILLISECONDS, STRAGGLER_SHARE if stragglers else 0, STRAGGLER_MILLISECONDS
    command: list[str | Path] = [program, folder, *map(str, latency)]
    with tempfile.TemporaryDirectory() as keys:
        ca_file = None
        if tls:
            ca_file, pem_file = _certify(Path(keys))
            command.append(pem_file)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout
            endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{int(process.stdout.readline())}"
            try:
                yield Server(process.pid, endpoint, f"s3://bench/{Path(folder).name}/", ca_file)
            finally:
                # Closing its input would not end it while a forked worker holds the pipe too.
                process.terminate()


def _certify(folder: Path) -> tuple[Path, Path]:
    """Writes a private authority's certificate, and a file with the server's and its key."""

    def issue(name: str, *flags: str) -> None:
        command = [
            *(str(Path(sys.prefix, "bin", "openssl")), "req", "-x509", "-noenc", "-days", "1"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"),
            *("-keyout", f"{name}.key", "-out", f"{name}.crt", *flags),
        ]
        subprocess.run(command, cwd=folder, check=True)

    issue("authority")
    issue(
        "server",
        *("-CA", "authority.crt", "-CAkey", "authority.key"),
        *("-addext", "basicConstraints=CA:FALSE"),
        *("-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"),
    )
    pem_file = folder / "server.pem"
    pem_file.write_text((folder / "server.crt").read_text() + (folder / "server.key").read_text())
    return folder / "authority.crt", pem_file
