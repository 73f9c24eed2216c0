"""`http_proxy` and its kin."""

import base64

import pytest

import headrace as hr
from command_line import headrace
from forward_proxy import ForwardProxy
from hub_server import Hub
from loopback import Answer
from places import on
from s3_proxy import Proxy
from sample_files import parquet_of_ids
from stored_rows import ids_in
from web_server import Web

pytest_plugins = ["s3_fixtures"]

on_all = on("s3", "http", "hf")
LOGIN = "proxy-user:proxy-password"


@pytest.fixture
def gateway(serve):
    return serve(ForwardProxy())


def one_file(place):
    place.put("a.parquet", parquet_of_ids([1, 2]))
    return f"{place.url}/a.parquet"


@on_all
@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "all_proxy"])
def test_every_request_goes_through_the_proxy(place, gateway, monkeypatch, variable):
    url = one_file(place)
    monkeypatch.setenv(variable, gateway.endpoint)
    assert ids_in(url) == [1, 2]
    received = [request for server in place.servers for request in server.requests]
    assert len(gateway.requests) >= len(received) > 0


@pytest.mark.parametrize("kind", ["s3", "https", "hf"])
@pytest.mark.parametrize("variable", ["https_proxy", "HTTPS_PROXY", "all_proxy"])
def test_tls_is_tunnelled(request, serve, gateway, tls, authority, monkeypatch, kind, variable):
    if kind == "s3":
        place = request.getfixturevalue("store")
        server = serve(Proxy(request.getfixturevalue("minio_port"), tls))
    else:
        place = server = serve(Web(tls) if kind == "https" else Hub(tls))
    options = {} if kind == "https" else {"endpoint": server.endpoint}
    gateway.login = LOGIN
    monkeypatch.setenv(variable, f"http://{LOGIN}@127.0.0.1:{gateway.port}")
    assert ids_in(one_file(place), ca_file=authority.file, **options) == [1, 2]
    assert {it.method for it in gateway.requests} == {"CONNECT"}
    assert f"127.0.0.1:{server.port}" in {it.target for it in gateway.requests}
    assert not any("proxy-authorization" in it.headers for it in server.requests)


@on_all
@pytest.mark.parametrize(
    "variables",
    [
        {"no_proxy": "example.invalid, 127.0.0.1"},
        {"NO_PROXY": "127.0.0.1"},
        {"no_proxy": "*"},
        {"http_proxy": ""},
    ],
    ids=str,
)
def test_a_host_can_be_exempt(place, gateway, monkeypatch, variables):
    url = one_file(place)
    proxies = dict.fromkeys(["http_proxy", "https_proxy"], gateway.endpoint)
    for name, value in (proxies | variables).items():
        monkeypatch.setenv(name, value)
    assert ids_in(url) == [1, 2]
    assert gateway.connections == 0


def test_uploads_go_through_the_proxy(store, proxy, gateway, monkeypatch):
    monkeypatch.setenv("http_proxy", gateway.endpoint)
    done = headrace("generate", "table", f"--data-dir={store.url}", "--num-rows=300")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(gateway.requests) >= len(proxy.requests)
    assert "PUT" in {request.method for request in gateway.requests}


@on_all
@pytest.mark.parametrize("trouble", ["wrong password", "echo"])
def test_a_proxys_password_is_in_no_message(place, gateway, monkeypatch, trouble):
    url = one_file(place)
    gateway.login = "someone:else"
    if trouble == "echo":
        gateway.fault = lambda it: Answer(400, body=f"{LOGIN} {it.headers}".encode())
    monkeypatch.setenv("http_proxy", f"http://{LOGIN}@127.0.0.1:{gateway.port}")
    with pytest.raises(hr.IoError) as caught:
        ids_in(url, retry_timeout=0.1)
    assert gateway.requests
    for secret in ("proxy-password", base64.b64encode(LOGIN.encode()).decode()):
        assert secret not in str(caught.value)


def test_an_unreachable_proxy_is_blamed_without_its_password(web, deaf_address, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{LOGIN}@{deaf_address}")
    with pytest.raises(hr.IoError, match="proxy") as caught:
        ids_in(one_file(web), retry_timeout=0.1)
    assert "proxy-password" not in str(caught.value)
    assert not web.requests
