"""A private certificate authority, made with the `openssl` program."""

import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest


def openssl(*arguments):
    program = shutil.which("openssl", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if program is None:
        pytest.skip("openssl is not installed")
    command = [program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def certify(stem, *options):
    """Writes a new certificate and its key, and returns their paths."""
    certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    files = ["-subj", f"/CN={stem.name}", "-keyout", key, "-out", certificate]
    openssl("req", "-x509", "-config", os.devnull, "-days", 2, *kind, *files, *options)
    return certificate, key


class Authority:
    def __init__(self, folder):
        self.folder = folder
        uses = ["-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=keyCertSign"]
        certificate, self.key = certify(folder / "authority", *uses)
        self.file = str(certificate)

    def server_context(self, name="IP:127.0.0.1"):
        signed = ["-CA", self.file, "-CAkey", self.key, "-addext", f"subjectAltName={name}"]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certify(self.folder / "server", *signed))
        return context
