"""The stores, each on loopback, and an environment that names no other."""

import contextlib
import os
import socket

import pytest

from certificates import Authority
from gcs_server import Gcs
from hub_server import Hub
from places import Folder
from s3_account import ACCESS_KEY, REGION, SECRET_KEY
from s3_mock import S3Mock
from web_server import Web

HIDDEN_STARTS = ("AWS_", "HF_", "HUGGING", "GOOGLE_", "GCE_", "CLOUD_STORAGE_", "STORAGE_EMULATOR")
HIDDEN_ENDS = ("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
PLACE_FIXTURES = {"s3": "store", "s3 mock": "s3_mock", "gs": "gcs", "http": "web", "hf": "hub"}


@pytest.fixture(scope="session")
def deaf_address():
    """A host and port that refuse every connection."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{deaf.getsockname()[1]}"


@pytest.fixture(autouse=True)
def only_loopback(private_environment, monkeypatch, tmp_path_factory, deaf_address):
    """A request that strays from a test's own server is refused, and so reaches no real store."""
    for name in list(os.environ):
        if name.startswith(HIDDEN_STARTS) or name.upper().endswith(HIDDEN_ENDS):
            monkeypatch.delenv(name)
    nowhere = tmp_path_factory.getbasetemp() / "no-such-file"
    variables = {
        "AWS_ENDPOINT_URL": f"http://{deaf_address}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": nowhere,
        "AWS_SHARED_CREDENTIALS_FILE": nowhere,
        "HF_ENDPOINT": f"http://{deaf_address}",
        "HF_HOME": nowhere,
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "STORAGE_EMULATOR_HOST": f"http://{deaf_address}",
        "GCE_METADATA_ROOT": deaf_address,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def serve():
    """Takes a server and gives it back, to close it after the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def web(serve):
    return serve(Web())


@pytest.fixture
def hub(serve, monkeypatch):
    hub = serve(Hub())
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
    return hub


@pytest.fixture
def gcs(serve, monkeypatch):
    gcs = serve(Gcs())
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs.endpoint)
    return gcs


@pytest.fixture
def s3_mock(serve, monkeypatch):
    mock = serve(S3Mock())
    monkeypatch.setenv("AWS_ENDPOINT_URL", mock.endpoint)
    monkeypatch.setenv("AWS_REGION", REGION)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    return mock


@pytest.fixture
def place(request, tmp_path):
    """The `Place` of the kind that `places.on` names."""
    if request.param == "local":
        return Folder(tmp_path / "data")
    return request.getfixturevalue(PLACE_FIXTURES[request.param])


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def tls(authority):
    return authority.server_context()
