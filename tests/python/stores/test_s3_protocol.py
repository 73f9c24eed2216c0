"""What S3 may answer and MinIO does not: other regions, odd keys, expired keys, another clock."""

import calendar
import os
import time
from email.utils import formatdate

import pytest

import headrace as hr
from passes import read_all
from processes import started
from s3_account import BUCKET
from s3_mock import signer
from s3_proxy import FAULTS, Refusal
from sample_files import parquet_of_ids
from stored_rows import files_in, ids_in

MOVED = {"x-amz-bucket-region": "eu-west-3"}
WRONG_REGION = {
    "301": Refusal(301, "PermanentRedirect", headers=MOVED),
    "400": Refusal(400, "IllegalLocationConstraintException", headers=MOVED),
    "body": Refusal(400, "AuthorizationHeaderMalformed", details="<Region>eu-west-3</Region>"),
}


@pytest.fixture
def rows(s3_mock):
    for number in range(3):
        s3_mock.put(f"rows/{number}", parquet_of_ids([number]))
    return f"{s3_mock.url}/rows"


@pytest.fixture
def no_keys(s3_mock, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.mark.parametrize("answer", WRONG_REGION)
@pytest.mark.parametrize("region", ["ambient", "given", "none"])
def test_a_buckets_region_is_followed_and_remembered(s3_mock, rows, monkeypatch, answer, region):
    if region != "ambient":
        monkeypatch.delenv("AWS_REGION")
    options = {"region": "us-west-2"} if region == "given" else {}
    s3_mock.fault = lambda it: None if signer(it)[1] == "eu-west-3" else WRONG_REGION[answer]
    dataset = hr.read_parquet(rows, storage_options=options)
    assert read_all(dataset)["id"].tolist() == [0, 1, 2]
    assert 1 <= s3_mock.faults <= 3
    # The bucket is asked only if the answer to a HEAD request, which has no body, leaves it open.
    asked = any(it.method == "HEAD" and it.path.strip("/") == BUCKET for it in s3_mock.requests)
    assert asked == (answer == "body")
    faults = s3_mock.faults
    assert ids_in(rows, **options) == [0, 1, 2]
    assert s3_mock.faults == faults


def test_a_server_that_always_names_another_region_is_given_up(s3_mock, rows):
    def send_away(request):
        other = "eu-west-1" if signer(request)[1] == "eu-west-3" else "eu-west-3"
        return Refusal(301, "PermanentRedirect", headers={"x-amz-bucket-region": other})

    s3_mock.fault = send_away
    with pytest.raises(hr.IoError):
        ids_in(rows)
    assert len(s3_mock.requests) < 30


def test_keys_with_a_double_slash_are_read_like_any_other(s3_mock):
    for name in ("ant//1.jpg", "ant/2.jpg", "bee//deep//3.jpg"):
        s3_mock.put(name, name[-5].encode())
    url = s3_mock.url
    assert files_in(url) == files_in(f"{url}/**/*.jpg") == [b"1", b"2", b"3"]
    assert files_in(f"{url}/ant/*.jpg") == files_in(f"{url}/*/*.jpg") == [b"1", b"2"]
    assert files_in(f"{url}/ant//1.jpg") == [b"1"]
    photos = hr.read_images(url)
    assert (photos.classes, read_all(photos)["label"].tolist()) == (["ant", "bee"], [0, 0, 1])


def test_keys_with_dots_and_markup_are_asked_for_as_they_are_listed(s3_mock):
    names = ["<a>&amp;", "b+c d", "e/f.", "g%2F", "h\tline"]
    for name in names:
        s3_mock.put(name, name.encode())
    assert files_in(s3_mock.url) == [name.encode() for name in names]


@pytest.mark.parametrize("word", ["SlowDown", "AccessDenied", "NoSuchBucket", "ExpiredToken"])
def test_words_in_a_key_or_a_message_do_not_sort_an_error(s3_mock, word):
    s3_mock.put(f"{word}/a", b"content")
    with pytest.raises(hr.NotFoundError, match=f"{word}/b"):
        files_in(f"{s3_mock.url}/{word}/b")
    dataset = hr.read_files(f"{s3_mock.url}/{word}/a")
    s3_mock.fault = lambda request: Refusal(400, "InvalidRequest", f"Not {word}")
    with pytest.raises(hr.IoError) as caught:
        dataset[0]
    assert s3_mock.faults == 1
    assert not isinstance(caught.value, hr.NotFoundError)
    assert "access is denied" not in str(caught.value)
    s3_mock.fault = lambda it: Refusal(503, "Odd", f"Not {word}") if s3_mock.faults < 3 else None
    assert bytes(dataset[0]["bytes"]) == b"content"


@pytest.mark.parametrize("name", ["", "/0"])
def test_a_clock_that_is_wrong_is_corrected_by_the_servers(s3_mock, rows, name):
    def two_hours_ahead(request):
        now = time.time() + 7200
        signed = calendar.timegm(time.strptime(request.headers["x-amz-date"], "%Y%m%dT%H%M%SZ"))
        date = {"Date": formatdate(now, usegmt=True)}
        return (
            Refusal(403, "RequestTimeTooSkewed", headers=date) if abs(now - signed) > 900 else None
        )

    s3_mock.fault = two_hours_ahead
    assert ids_in(rows + name)[0] == 0
    assert s3_mock.faults <= 2


READ_TWICE = """
    dataset = hr.read_parquet(sys.argv[1], storage_options={"retry_timeout": 30})
    for _ in range(2):
        print(*next(iter(hr.Loader(dataset, batch_size=3, epochs=1)))["id"], flush=True)
        sys.stdin.readline()
"""

KEY_PROGRAM = """
expiry=$(date -u -d '+2 seconds' +%Y-%m-%dT%H:%M:%SZ)
printf '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "secret", ' "$(cat "$1")"
printf '"SessionToken": "token", "Expiration": "%s"}' "$expiry"
"""


@pytest.mark.usefixtures("no_keys")
@pytest.mark.parametrize("source", ["process", "file"])
def test_credentials_are_renewed_when_they_expire(s3_mock, rows, monkeypatch, tmp_path, source):
    def issue(key):
        profile = f"[work]\naws_access_key_id={key}\naws_secret_access_key=secret\n"
        (tmp_path / "next").write_text(key if source == "process" else profile)
        os.replace(tmp_path / "next", tmp_path / "keys")
        s3_mock.fault = lambda request: None if signer(request)[0] == key else FAULTS["expired"]

    monkeypatch.setenv("AWS_PROFILE", "work")
    if source == "process":
        (tmp_path / "issue.sh").write_text(KEY_PROGRAM)
        command = f"sh {tmp_path}/issue.sh {tmp_path}/keys"
        (tmp_path / "config").write_text(f"[profile work]\ncredential_process = {command}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    else:
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    issue("AKIDFIRST")
    with started(READ_TWICE, rows) as reader:
        assert reader.stdout.readline() == "0 1 2\n", reader.stderr.read()
        issue("AKIDSECOND")
        assert reader.communicate("\n\n", timeout=60) == ("0 1 2\n", "")
    assert signer(s3_mock.requests[-1])[0] == "AKIDSECOND"


@pytest.mark.parametrize(("variable", "expected"), [(None, "eu-north-1"), ("us-west-2",) * 2])
def test_a_profile_gives_the_region_and_the_endpoint(
    s3_mock, rows, monkeypatch, tmp_path, run_python, deaf_address, variable, expected
):
    endpoint = f"http://{deaf_address}" if variable else s3_mock.endpoint
    config = f"[profile work]\nregion = eu-north-1\nendpoint_url = {endpoint}\n"
    (tmp_path / "config").write_text(f"[default]\nregion = sa-east-1\n{config}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    if variable:
        monkeypatch.setenv("AWS_REGION", variable)
    else:
        monkeypatch.delenv("AWS_REGION")
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        # If the profile were passed over, this would keep the request from reaching AWS.
        monkeypatch.setenv("https_proxy", f"http://{deaf_address}")
    assert run_python("print(len(hr.read_parquet(sys.argv[1])))", rows) == "3"
    assert {signer(request)[1] for request in s3_mock.requests} == {expected}


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_config_file_is_read_as_people_save_it(
    s3_mock, rows, monkeypatch, tmp_path, deaf_address, start, line_end
):
    lines = [
        "[default]",
        "# region = sa-east-1",
        "Region=eu.north  # Of another store",
        "services = mine",
        "",
        "[services mine]",
        "sts =",
        f"  endpoint_url = http://{deaf_address}",
        "s3 =",
        f"\tendpoint_url = {s3_mock.endpoint}",
    ]
    (tmp_path / "config").write_bytes((start + line_end.join(lines)).encode())
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("https_proxy", f"http://{deaf_address}")  # So nothing can reach AWS.
    assert ids_in(rows) == [0, 1, 2]
    assert {signer(request)[1] for request in s3_mock.requests} == {"eu.north"}
