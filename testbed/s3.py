"""A MinIO server with one bucket."""

import os
import secrets
import shutil
import socket
import sys
from pathlib import Path

from testbed.host import Host
from testbed.network import Link


class S3:
    bucket = "testbed"
    region = "us-east-1"

    def __init__(self, address: str) -> None:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self._listener = (address, free.getsockname()[1])
        self.endpoint = f"http://{address}:{self._listener[1]}"
        self.access_key = "testbed"
        self.secret_key = secrets.token_hex(16)
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": self.region,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def served_bytes(self) -> int:
        """The bytes that the server has sent to anyone, including protocol headers."""
        if self._link is None:
            raise RuntimeError("the server of a loopback cluster has no link of its own")
        return self._link.sent_bytes()

    def server_command(self) -> list[str]:
        program = shutil.which("minio", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        if program is None:
            raise FileNotFoundError("minio is not installed")
        listener = self.endpoint.removeprefix("http://")
        return [program, "server", "--quiet", "--address", listener, "data"]

    def server_environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_API_REQUESTS_MAX": "1024",
            "MINIO_DRIVE_SYNC": "off",
        }

    def connect(self, host: Host, link: Link | None) -> None:
        import pyarrow.fs

        self._link = link
        host.wait_until(self._listening)
        self.files = pyarrow.fs.S3FileSystem(
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=self.region,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
            allow_delayed_open=True,
            request_timeout=30,
            retry_strategy=pyarrow.fs.AwsDefaultS3RetryStrategy(max_attempts=12),
        )
        self.files.create_dir(self.bucket)

    def _listening(self) -> bool:
        with socket.socket() as probe:
            probe.settimeout(0.2)
            return probe.connect_ex(self._listener) == 0
