"""Servers whose certificates come from a private authority."""

import pytest

import headrace as hr
from certificates import Authority
from command_line import headrace
from hub_server import Hub
from passes import read_all
from s3_proxy import Proxy
from sample_files import parquet_of_ids
from stored_rows import files_in, ids_in, named_files
from web_server import Web, redirect

pytest_plugins = ["s3_fixtures"]

KINDS = ["s3", "https", "hf"]
WEB_VARIABLES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]


@pytest.fixture
def secure(request, serve, monkeypatch):
    """Puts a file on a store behind TLS, and gives its address and the server."""

    def secure(kind, tls):
        if kind == "s3":
            place = request.getfixturevalue("store")
            server = serve(Proxy(request.getfixturevalue("minio_port"), tls))
            monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        else:
            place = server = serve(Web(tls) if kind == "https" else Hub(tls))
            monkeypatch.setenv("HF_ENDPOINT", server.endpoint)
        place.put("a.parquet", parquet_of_ids([1, 2]))
        return f"{place.url}/a.parquet", server

    return secure


def assert_not_trusted(url, server, **options):
    before = server.connections
    with pytest.raises(hr.IoError, match="not trusted") as caught:
        ids_in(url, **options)
    assert "Gave up" not in str(caught.value)
    assert server.connections - before <= 3


@pytest.mark.parametrize("kind", KINDS)
def test_an_authority_is_trusted_only_by_the_dataset_that_names_it(secure, tls, authority, kind):
    url, server = secure(kind, tls)
    trusting = hr.read_parquet(url, storage_options={"ca_file": authority.file})
    assert_not_trusted(url, server)
    assert read_all(trusting)["id"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("kind", "variable"),
    [("s3", "AWS_CA_BUNDLE"), *((kind, it) for kind in ("https", "hf") for it in WEB_VARIABLES)],
)
def test_a_variable_names_the_authority(secure, tls, authority, monkeypatch, kind, variable):
    url, _ = secure(kind, tls)
    monkeypatch.setenv(variable, authority.file)
    assert ids_in(url) == [1, 2]


@pytest.mark.parametrize("kind", KINDS)
def test_another_authority_is_not_trusted(secure, tls, tmp_path, kind):
    assert_not_trusted(*secure(kind, tls), ca_file=Authority(tmp_path).file)


@pytest.mark.parametrize("kind", KINDS)
def test_a_certificate_for_another_host_is_not_trusted(secure, authority, kind):
    elsewhere = authority.server_context("DNS:elsewhere.invalid")
    assert_not_trusted(*secure(kind, elsewhere), ca_file=authority.file)


@pytest.mark.parametrize("kind", KINDS)
def test_the_check_can_be_turned_off_for_one_dataset(secure, authority, kind):
    url, server = secure(kind, authority.server_context("DNS:elsewhere.invalid"))
    careless = hr.read_parquet(url, storage_options={"verify_tls": False})
    assert_not_trusted(url, server)
    assert read_all(careless)["id"].tolist() == [1, 2]


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_authority_file_is_named(secure, tls, tmp_path, kind):
    with pytest.raises(hr.Error, match="absent.pem"):
        ids_in(secure(kind, tls)[0], ca_file=str(tmp_path / "absent.pem"))


@pytest.mark.parametrize("rows", [300, 250_000])
def test_uploads_trust_the_authority(secure, store, tls, authority, monkeypatch, rows):
    secure("s3", tls)
    command = ["generate", "table", f"--data-dir={store.url}/new", f"--num-rows={rows}"]
    assert "not trusted" in headrace(*command, "--num-files=1").stderr
    monkeypatch.setenv("AWS_CA_BUNDLE", authority.file)
    done = headrace(*command, "--num-files=1")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(hr.read_parquet(f"{store.url}/new")) == rows


def test_a_redirect_may_lead_to_https_but_not_back(serve, web, tls, authority):
    safe = serve(Web(tls))
    web.fault = lambda request: redirect(safe.put("a", b"content"))
    headers = {"X-Api-Key": "for-one-origin"}
    assert files_in(f"{web.url}/a", ca_file=authority.file, headers=headers) == [b"content"]
    assert not any("x-api-key" in request.headers for request in safe.requests)
    web.forget()
    safe.fault = lambda request: redirect(f"{web.url}/b")
    with pytest.raises(hr.IoError, match="redirect"):
        files_in(f"{safe.url}/b", ca_file=authority.file)
    assert not web.requests


def test_connections_are_kept(serve, tls, authority):
    safe = serve(Web(tls))
    dataset = named_files([safe.put(str(row), b"x") for row in range(20)], ca_file=authority.file)
    before = safe.connections
    assert [bytes(dataset[row]["bytes"]) for row in range(20)] == [b"x"] * 20
    assert safe.connections - before <= 5
