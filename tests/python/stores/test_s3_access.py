"""Credentials, `storage_options`, and the mistakes that people make with them."""

import json
import os
import pickle
import socket
import time
from pathlib import Path

import pytest

import headrace as hr
from s3_account import ACCESS_KEY, BUCKET, REGION, SECRET_KEY
from s3_proxy import FAULTS, Proxy, Refusal
from sample_files import ROWS

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.usefixtures("proxy")


def failure(kind, path, within_seconds=2, **options):
    start = time.monotonic()
    with pytest.raises(kind) as caught:
        hr.read_parquet(path, storage_options=options)
    assert time.monotonic() - start < within_seconds
    message = str(caught.value)
    assert ACCESS_KEY not in message
    assert SECRET_KEY not in message
    return message


@pytest.fixture
def no_keys(proxy, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def other_proxy(minio_port):
    other = Proxy(minio_port)
    yield other
    other.close()


@pytest.mark.usefixtures("no_keys")
@pytest.mark.parametrize("library", ["s3fs", "pyarrow", "polars"])
def test_the_options_of_other_libraries_work(proxy, other_proxy, s3_table, library):
    endpoint = other_proxy.endpoint
    options = {
        "s3fs": {
            "key": ACCESS_KEY,
            "secret": SECRET_KEY,
            "token": None,
            "anon": False,
            "client_kwargs": {"endpoint_url": endpoint, "region_name": REGION},
            "config_kwargs": {"read_timeout": 20, "s3": {"addressing_style": "path"}},
        },
        "pyarrow": {
            "access_key": ACCESS_KEY,
            "secret_key": SECRET_KEY,
            "endpoint_override": endpoint.removeprefix("http://"),
            "scheme": "http",
            "region": REGION,
            "connect_timeout": 2.5,
        },
        "polars": {
            "aws_access_key_id": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "aws_endpoint_url": f"{endpoint}/",
            "aws_region": REGION,
            "aws_allow_http": "true",
            "timeout": "20s",
        },
    }[library]
    dataset = hr.read_parquet(s3_table, storage_options=options)
    assert len(pickle.loads(pickle.dumps(dataset))) == ROWS
    assert not proxy.requests


def test_the_endpoint_for_s3_beats_the_general_one(proxy, other_proxy, s3_table, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", other_proxy.endpoint)
    assert len(hr.read_parquet(s3_table)) == ROWS
    assert not proxy.requests


def test_a_session_token_is_sent(proxy, s3_table, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "a-made-up-token")
    assert "a-made-up-token" not in failure(hr.IoError, s3_table)
    assert proxy.requests[0].headers["x-amz-security-token"] == "a-made-up-token"


@pytest.mark.usefixtures("no_keys")
def test_a_profile_gives_the_keys(s3_table, monkeypatch, tmp_path, run_python):
    keys = f"aws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n"
    (tmp_path / "credentials").write_text(f"[work]\n{keys}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert run_python("print(len(hr.read_parquet(sys.argv[1])))", s3_table) == str(ROWS)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"acess_key": SECRET_KEY}, "no key 'acess_key'; the keys are access_key, "),
        ({"client_kwargs": {"colour": 1}}, "no key 'colour'"),
        ({"profile": "work"}, "AWS_PROFILE"),
        ({"key": ACCESS_KEY}, "'secret_key'"),
        ({"key": ACCESS_KEY, "access_key": "other"}, "disagree"),
        ({"key": ACCESS_KEY, "secret": SECRET_KEY, "anon": True}, "anonymous"),
        ({"key": ACCESS_KEY, "secret": SECRET_KEY + "\n"}, "line end"),
        ({"secret": [SECRET_KEY]}, "must be a string"),
        ({"anon": SECRET_KEY}, "true or false"),
        ({"connect_timeout": "soon"}, "number of seconds"),
        ({"request_timeout": 0}, "over 0"),
        ({"retry_timeout": float("nan")}, "0 or more"),
        ({"endpoint": "ftp://127.0.0.1"}, "must look like"),
        (
            {"endpoint": f"http://{ACCESS_KEY}:{SECRET_KEY}@127.0.0.1:1"},
            "must not hold credentials",
        ),
    ],
)
def test_wrong_options_are_refused(s3_table, options, words):
    assert words in failure(hr.ArgumentError, s3_table, **options)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (f"s3://{ACCESS_KEY}:{SECRET_KEY}@{BUCKET}/a", "must not hold credentials"),
        (f"s3://{BUCKET}/a?access_key={ACCESS_KEY}&secret_key={SECRET_KEY}", "must not hold"),
        (f"s3://{BUCKET}/a?X-Amz-Credential={ACCESS_KEY}", "must not hold"),
        (Path(f"s3://{ACCESS_KEY}:{SECRET_KEY}@{BUCKET}/a"), "pathlib"),
        (f"az://{ACCESS_KEY}:{SECRET_KEY}@{BUCKET}/a", "cannot read 'az://'"),
        ("s3://", "bucket's name"),
        ("s3://head*/a", "without wildcards"),
        ([f"s3://{BUCKET}/a", "/a"], "cannot mix"),
    ],
)
def test_wrong_paths_are_refused_without_a_request(proxy, path, words):
    assert words in failure(hr.ArgumentError, path)
    assert not proxy.requests


@pytest.mark.parametrize("name", ["", "/part-0.parquet", "/*.parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"key": ACCESS_KEY, "secret": "wrong"},
        {"key": "WRONG", "secret": SECRET_KEY},
        {"anon": True},
    ],
)
def test_wrong_keys_fail_at_once(s3_table, name, options):
    hr.read_parquet(s3_table)
    message = failure(hr.IoError, s3_table + name, **options)
    assert "access is denied" in message
    assert "AWS_SECRET_ACCESS_KEY" in message


def test_leave_to_list_but_not_to_read_fails_within_seconds(proxy, s3_table):
    proxy.fault = lambda request: FAULTS["403"] if request.is_read else None
    assert "policy" in failure(hr.IoError, s3_table, within_seconds=6)


def test_a_policy_that_allows_listing_only_one_prefix_is_enough(proxy, s3_table):
    proxy.fault = lambda request: FAULTS["403"] if request.method == "HEAD" else None
    assert len(hr.read_parquet(s3_table)) == len(hr.read_parquet(f"{s3_table}/*.parquet")) == ROWS


@pytest.mark.usefixtures("no_keys")
def test_no_credentials_names_the_ways_to_give_them(s3_table):
    message = failure(hr.IoError, s3_table, within_seconds=6)
    assert "no credentials were found" in message
    assert "anonymous" in message


@pytest.mark.parametrize("key", ["", "/a", "/a/*.parquet"])
def test_a_missing_bucket_is_named(key):
    assert "bucket 'absent' does not exist" in failure(hr.NotFoundError, f"s3://absent{key}")


def test_an_unreachable_endpoint_fails_within_seconds(s3_table):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        message = failure(hr.IoError, s3_table, within_seconds=6, endpoint=endpoint)
    assert endpoint in message
    assert "AWS_ENDPOINT_URL" in message


def test_credentials_that_a_server_quotes_are_masked(proxy, s3_table):
    proxy.fault = lambda request: Refusal(400, "Odd", f"{ACCESS_KEY} and {SECRET_KEY} are odd")
    assert "*** and *** are odd" in failure(hr.IoError, s3_table)


def test_a_profiles_credentials_are_masked_too(proxy, s3_table, tmp_path, monkeypatch, run_python):
    file = tmp_path / "credentials"
    file.write_text(f"[work]\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    proxy.fault = lambda request: Refusal(400, "Odd", f"{ACCESS_KEY} and {SECRET_KEY} are odd")
    program = """
        try:
            hr.read_parquet(sys.argv[1])
        except hr.IoError as error:
            print(error)
    """
    assert "*** and *** are odd" in run_python(program, s3_table)


def test_credentials_stay_out_of_reprs_cursors_and_the_cache(s3_table, capfd):
    options = {"key": ACCESS_KEY, "secret": SECRET_KEY}
    dataset = hr.read_parquet(s3_table, storage_options=options).cache()
    loader = hr.Loader(dataset, batch_size=10, shuffle="global")
    list(loader)
    texts = [repr(dataset), repr(loader), json.dumps(loader.state_dict()), str(loader.stats())]
    traces = [text.encode() for text in (*texts, *capfd.readouterr())]
    stored = [path for path in Path(os.environ["HEADRACE_CACHE_DIR"]).rglob("*") if path.is_file()]
    assert stored
    traces += [bytes(path) + path.read_bytes() for path in stored]
    traces.append(pickle.dumps(hr.read_parquet(s3_table)))  # Its keys come from the environment.
    assert not [key for key in options.values() for trace in traces if key.encode() in trace]


def test_the_cache_tells_endpoints_apart_but_a_cursor_does_not(proxy, other_proxy, s3_table):
    def reads_and_cursor(through):
        dataset = hr.read_parquet(s3_table, storage_options={"endpoint": through.endpoint}).cache()
        through.forget()
        loader = hr.Loader(dataset, batch_size=10)
        list(loader)
        return bool(through.requests), loader.state_dict()

    first, again, other = map(reads_and_cursor, (proxy, proxy, other_proxy))
    assert (first[0], again[0], other[0]) == (True, False, True)
    assert first[1] == other[1]
