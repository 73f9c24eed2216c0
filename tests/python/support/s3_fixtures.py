"""A MinIO server on loopback, behind a proxy. Test modules name this in `pytest_plugins`."""

import itertools
import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.fs
import pytest

from places import Place
from s3_account import ACCESS_KEY, BUCKET, REGION, SECRET_KEY
from s3_proxy import Proxy


class Store(Place):
    """Puts files under a prefix of their own, without going through the proxy."""

    numbers = itertools.count()

    def __init__(self, files, servers=()):
        self.files = files
        self.servers = servers
        self.prefix = f"{BUCKET}/test-{next(self.numbers)}"
        self.url = f"s3://{self.prefix}"

    def put(self, name, content):
        with self.files.open_output_stream(f"{self.prefix}/{name}", compression=None) as stream:
            stream.write(content)

    def upload(self, folder):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(lambda path: self.put(path.relative_to(folder), path.read_bytes()), paths)
            )
        return self.url

    def mark_folder(self, name):
        """Through a copy of the client: MinIO stalls the request that follows an empty upload."""
        pickle.loads(pickle.dumps(self.files)).create_dir(f"{self.prefix}/{name}", recursive=False)

    def delete(self, name):
        self.files.delete_file(f"{self.prefix}/{name}")

    def contents(self):
        selector = pyarrow.fs.FileSelector(self.prefix, allow_not_found=True, recursive=True)
        contents = {}
        for info in self.files.get_file_info(selector):
            if info.is_file:
                with self.files.open_input_stream(info.path, compression=None) as stream:
                    contents[info.path.removeprefix(f"{self.prefix}/")] = stream.read()
        return contents


def wait_until_listening(server, port):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    pytest.fail("minio did not start")


@pytest.fixture(scope="session")
def minio_port(tmp_path_factory):
    program = shutil.which("minio", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if program is None:
        pytest.skip("minio is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    home = tmp_path_factory.mktemp("minio")
    environment = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_API_REQUESTS_MAX": "1024",
        "MINIO_DRIVE_SYNC": "off",
    }
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", home / "data"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until_listening(server, port)
            yield port
        finally:
            server.kill()


@pytest.fixture(scope="session")
def minio_files(minio_port):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        files = pyarrow.fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            endpoint_override=f"http://127.0.0.1:{minio_port}",
            allow_bucket_creation=True,
            allow_delayed_open=True,
            request_timeout=30,
            retry_strategy=pyarrow.fs.AwsDefaultS3RetryStrategy(max_attempts=12),
        )
    files.create_dir(BUCKET)
    return files


@pytest.fixture
def proxy(minio_port, monkeypatch, tmp_path_factory):
    """Points the AWS variables at the server, through a new proxy, and hides the user's own."""
    proxy = Proxy(minio_port)
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    nowhere = tmp_path_factory.getbasetemp() / "no-such-file"
    variables = {
        "ENDPOINT_URL": proxy.endpoint,
        "REGION": REGION,
        "ACCESS_KEY_ID": ACCESS_KEY,
        "SECRET_ACCESS_KEY": SECRET_KEY,
        "EC2_METADATA_DISABLED": "true",
        "SHARED_CREDENTIALS_FILE": nowhere,
        "CONFIG_FILE": nowhere,
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    yield proxy
    proxy.close()


@pytest.fixture
def store(minio_files, proxy):
    return Store(minio_files, [proxy])


@pytest.fixture(scope="session")
def s3_table(minio_files, table_folder):
    """The address of a copy of `table_folder`."""
    return Store(minio_files).upload(table_folder)


@pytest.fixture(scope="session")
def s3_photos(minio_files, photo_folder):
    return Store(minio_files).upload(photo_folder)
