"""Google Cloud Storage, against an emulator. No test looks for default credentials."""

import base64
import json
import signal
import subprocess

import numpy as np
import pytest

import headrace as hr
from certificates import openssl
from command_line import headrace
from gcs_server import BUCKET, gcs_error, is_listing
from loopback import Answer, tokens_seen
from paths import PROGRAM
from processes import wait_until
from sample_files import parquet_of_ids
from stored_rows import ids_in

TOKEN = "ya29.made-up-for-the-tests"


@pytest.fixture
def rows(gcs):
    for number in range(3):
        gcs.put(f"rows/deep/{number}.parquet", parquet_of_ids([number]))
    return f"{gcs.url}/rows"


def test_arrows_own_client_works_with_the_emulator(gcs, run_python):
    gcs.page_size = 2
    program = """
        from pyarrow import fs
        files = fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=sys.argv[1])
        folder = sys.argv[2].removeprefix("gs://")
        for name, size in (("a", 0), ("b/c", 1), ("b/d", 9 << 12), ("e", 1)):
            with files.open_output_stream(f"{folder}/{name}") as stream:
                for _ in range(size):
                    stream.write(bytes(range(256)))
        files.delete_file(f"{folder}/e")
        print([it.size for it in files.get_file_info(fs.FileSelector(folder, recursive=True))])
        print(list(files.open_input_file(f"{folder}/b/c").read_at(2, 7)))
    """
    said = run_python(program, f"127.0.0.1:{gcs.port}", gcs.url)
    assert said.splitlines() == [f"[0, 256, {9 << 20}]", "[7, 8]"]
    assert gcs.contents()["b/d"] == bytes(range(256)) * (9 << 12)


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [
        ("STORAGE_EMULATOR_HOST", "http://"),
        ("STORAGE_EMULATOR_HOST", ""),
        ("CLOUD_STORAGE_EMULATOR_ENDPOINT", "http://"),
    ],
)
def test_an_emulator_variable_gives_the_endpoint_and_means_anonymous(
    gcs, rows, monkeypatch, variable, scheme
):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setenv(variable, f"{scheme}127.0.0.1:{gcs.port}")
    assert ids_in(rows, project="ignored") == [0, 1, 2]
    assert tokens_seen(gcs) == {None}


@pytest.mark.parametrize("options", [{"anonymous": True}, {"token": "anon"}, {}])
def test_the_endpoint_option_beats_the_variable(gcs, rows, web, monkeypatch, options):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", web.url)
    assert ids_in(rows, endpoint=gcs.endpoint, **options) == [0, 1, 2]
    assert tokens_seen(gcs) == {None}
    assert not web.requests


@pytest.mark.parametrize("key", ["token", "access_token"])
def test_a_token_is_sent_as_a_bearer(gcs, rows, key):
    gcs.token = TOKEN
    assert ids_in(rows, **{key: TOKEN}) == [0, 1, 2]
    with pytest.raises(hr.IoError, match="access is denied"):
        ids_in(rows, **{key: "ya29.wrong"})


@pytest.fixture
def no_way_out(monkeypatch, deaf_address):
    """With a service account, Google's client may ask Google where the account can be used."""
    monkeypatch.setenv("https_proxy", f"http://{deaf_address}")


@pytest.fixture(scope="module")
def private_key():
    return openssl("genpkey", "-algorithm", "RSA")


@pytest.mark.parametrize(
    ("key", "form"),
    [
        ("service_account", "path"),
        ("service_account", "json"),
        ("token", "path"),
        ("token", "dict"),
    ],
)
@pytest.mark.usefixtures("no_way_out")
def test_a_service_account_signs_its_own_token(gcs, rows, web, tmp_path, private_key, key, form):
    account = {
        "type": "service_account",
        "project_id": "tests",
        "private_key_id": "1",
        "private_key": private_key,
        "client_email": "reader@tests.invalid",
        "token_uri": f"{web.url}/token",
    }
    (path := tmp_path / "account.json").write_text(json.dumps(account))
    value = {"path": str(path), "json": json.dumps(account), "dict": account}[form]
    assert ids_in(rows, **{key: value}) == [0, 1, 2]
    for token in tokens_seen(gcs):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        assert claims["iss"] == account["client_email"]


def test_a_missing_key_file_is_an_error(gcs, rows, tmp_path):
    with pytest.raises(hr.Error, match="service account.*key file"):
        ids_in(rows, service_account=str(tmp_path / "absent.json"))
    assert not gcs.requests


def test_folders_need_no_markers_and_markers_are_no_files(gcs, rows):
    assert ids_in(f"gs://{BUCKET}") == ids_in(f"{gcs.url}/*/deep/*.parquet") == [0, 1, 2]
    for marker in ("rows/", "rows/deep/", "rows/empty/"):
        gcs.put(marker, b"")
    assert ids_in(rows) == [0, 1, 2]


def test_a_listing_is_followed_through_its_pages(gcs, rows):
    gcs.page_size = 1
    assert ids_in(rows) == [0, 1, 2]


@pytest.mark.parametrize("page", ["first", "later"])
def test_a_denied_listing_is_not_taken_for_a_missing_or_short_folder(gcs, rows, page):
    def deny(request):
        due = page == "first" or request.parameters.get("pageToken")
        return gcs_error(403) if is_listing(request) and due else None

    gcs.page_size, gcs.fault = 2, deny
    with pytest.raises(hr.IoError, match="access is denied") as caught:
        ids_in(rows, retry_timeout=0.2)
    assert not isinstance(caught.value, hr.NotFoundError)


def test_a_listing_that_fails_is_repeated(gcs, rows):
    gcs.fault = lambda request: gcs_error(503) if is_listing(request) and not gcs.faults else None
    assert ids_in(rows) == [0, 1, 2]
    assert gcs.faults == 1


def test_a_listing_that_keeps_failing_is_not_taken_for_a_missing_folder(gcs, rows):
    gcs.fault = lambda request: gcs_error(503) if is_listing(request) else None
    with pytest.raises(hr.IoError, match="Gave up") as caught:
        ids_in(rows, retry_timeout=0.2)
    assert not isinstance(caught.value, hr.NotFoundError)


@pytest.mark.parametrize("key", ["", "/a", "/a/*.parquet"])
def test_a_missing_bucket_is_named(gcs, key):
    with pytest.raises(hr.NotFoundError, match="absent"):
        ids_in(f"gs://absent{key}")


def test_after_the_first_read_no_more_than_the_wanted_range_is_asked_for(gcs):
    tokens = np.arange(2**20, dtype=np.uint32)
    gcs.put("a.bin", tokens.tobytes())
    dataset = hr.read_tokens(f"{gcs.url}/a.bin", dtype="uint32", length=1024)
    dataset[3]
    gcs.forget()
    np.testing.assert_array_equal(dataset[700]["input_ids"], tokens.reshape(-1, 1024)[700])
    reads = [(it.headers.get("range"), len(it.sent)) for it in gcs.requests if it.is_read]
    assert reads == [(f"bytes={700 * 4096}-{701 * 4096 - 1}", 4096)]


def generate(gcs, rows):
    return headrace(
        "generate", "table", f"--data-dir={gcs.url}", f"--num-rows={rows}", "--num-files=1"
    )


def test_an_upload_that_is_refused_midway_leaves_no_object(gcs):
    def refuse_the_second_piece(request):
        pieces = sum(it.method == "PUT" for it in gcs.requests)
        return gcs_error(403) if request.method == "PUT" and pieces == 2 else None

    gcs.fault = refuse_the_second_piece
    done = generate(gcs, 250_000)
    assert done.returncode == 1
    assert "cannot write" in done.stderr
    assert gcs.contents() == {}


def test_an_upload_rides_out_a_refusal(gcs):
    gcs.fault = lambda it: gcs_error(503) if it.method == "PUT" and not gcs.faults else None
    assert generate(gcs, 300).returncode == 0
    assert (len(hr.read_parquet(gcs.url)), gcs.faults) == (300, 1)


def test_an_upload_that_is_interrupted_leaves_no_object(gcs):
    sizes = ["--num-rows=1000000", "--num-files=1"]
    command = [PROGRAM, "generate", "table", f"--data-dir={gcs.url}", *sizes]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as writer:
        wait_until(lambda: gcs.uploads)
        writer.send_signal(signal.SIGINT)
    assert writer.returncode != 0
    assert gcs.contents() == {}


@pytest.mark.parametrize("size", [1000, 2**21])
def test_an_object_that_google_would_unpack_is_refused(gcs, size):
    def respond(request, body):
        if "alt=media" in request.query:
            return Answer(
                200, {"x-goog-stored-content-encoding": "gzip"}, bytes(3 * size), "chunks"
            )
        answer = plain(request, body)
        if request.path.endswith("a.bin"):
            answer.body = json.dumps(
                {**json.loads(answer.body), "contentEncoding": "gzip"}
            ).encode()
        return answer

    gcs.put("a.bin", bytes(size))
    plain, gcs.respond = gcs.respond, respond
    with pytest.raises(hr.IoError, match="Content-Encoding gzip"):
        hr.read_tokens(f"{gcs.url}/a.bin", dtype="uint32", length=4)[7]
