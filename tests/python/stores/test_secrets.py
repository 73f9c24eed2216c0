"""Keys, tokens, headers and signed queries reach their server, and are never shown or kept."""

import contextlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

import headrace as hr
from command_line import headrace
from gcs_server import gcs_error
from hub_server import hub_error
from loopback import Answer
from passes import read_all
from places import Place
from processes import cache_folder
from s3_proxy import Refusal
from sample_files import parquet_of_ids
from stored_rows import bytes_of, named_files
from told import warnings_of
from web_server import Web, redirect

MARK = "Hush4Now"
"""Every secret holds this."""


@dataclass
class Guarded:
    place: Place
    url: str
    options: dict
    refusal: object
    """Makes the store's kind of error from a text."""

    @property
    def complaint(self):
        """A pattern for the error after `echo`. A plain web server's answer is not quoted."""
        return "status 400" if isinstance(self.place, Web) else r"Bad.*\*\*\*"

    def open(self):
        return hr.read_parquet(self.url, storage_options=self.options)

    def echo(self, when=lambda request: True):
        """Has the servers quote each request in an error."""

        def quote(request):
            said = [value for value in request.headers.values() if MARK in value]
            said += [value.split()[-1] for value in said] + [request.target]
            return self.refusal(f"Bad {' '.join(said)}") if when(request) else None

        self.place.inject(quote)


@pytest.fixture(params=["s3", "gs", "http", "hf"])
def guarded(request):
    query = ""
    if request.param == "s3":
        place = request.getfixturevalue("s3_mock")
        options = {"key": f"AKID{MARK}", "secret": f"secret/{MARK}", "token": f"session+{MARK}"}
        refusal = lambda text: Refusal(400, "Odd", escape(f"{text} {options['secret']}"))  # noqa: E731
    elif request.param == "gs":
        place = request.getfixturevalue("gcs")
        place.token = f"ya29.{MARK}"
        options, refusal = {"token": place.token}, lambda text: gcs_error(400, text)
    elif request.param == "hf":
        place = request.getfixturevalue("hub")
        place.token, place.cdn.signature = f"hf_{MARK}", f"cdn{MARK}"
        options, refusal = {"token": place.token}, lambda text: hub_error(400, None, text)
    else:
        place = request.getfixturevalue("web")
        place.signature, query = f"link/{MARK}", f"?expires=1&sig=link%2F{MARK}"
        options = {"headers": {"Authorization": f"Bearer web{MARK}", "X-Api-Key": f"key{MARK}"}}
        refusal = plain_error
    place.put("a.parquet", parquet_of_ids(range(20)))
    return Guarded(
        place, f"{place.url}/a.parquet{query}", options | {"retry_timeout": 0.2}, refusal
    )


def plain_error(text):
    return Answer(400, {"Content-Type": "text/plain"}, text.encode())


def leaks(*texts, folders=()):
    """Those of the texts, and of the paths below the folders, that hold a secret."""
    paths = [path for folder in folders for path in folder.rglob("*")]
    found = [path for path in filter(Path.is_file, paths) if MARK.encode() in path.read_bytes()]
    return [text for text in map(str, (*texts, *paths)) if MARK in text] + found


def test_what_a_server_quotes_while_a_dataset_is_opened_is_masked(guarded):
    guarded.echo()
    with pytest.raises(hr.IoError, match=guarded.complaint) as caught:
        guarded.open()
    assert not leaks(caught.value)


def test_what_a_server_quotes_while_rows_are_read_is_masked(guarded):
    dataset = guarded.open()
    guarded.echo()
    with pytest.raises(hr.IoError, match=guarded.complaint) as caught:
        read_all(dataset)
    assert not leaks(caught.value)


def test_what_a_cdn_quotes_of_its_signed_link_is_masked(hub):
    hub.put("a.parquet", parquet_of_ids([1]))
    hub.cdn.signature = f"cdn{MARK}"
    hub.cdn.fault = lambda request: plain_error(f"Bad {request.target} {request.parameters['sig']}")
    with pytest.raises(hr.IoError) as caught:
        hr.read_parquet(hub.url)
    assert not leaks(caught.value)


@pytest.mark.parametrize("padding", range(150, 1100, 190))
def test_a_secret_is_masked_before_a_long_answer_is_cut(hub, s3_mock, padding):
    secret = MARK * 25
    hub.fault = lambda request: hub_error(400, None, "x" * padding + secret)
    s3_mock.fault = lambda request: Refusal(400, "Odd", "x" * padding + secret)
    for url, keys in ((hub.url, {}), (s3_mock.url, {"key": "AKID", "secret": "other"})):
        with pytest.raises(hr.IoError) as caught:
            hr.read_parquet(url, storage_options={"token": secret, **keys})
        assert not leaks(caught.value)


def test_reprs_cursors_and_the_cache_hold_no_secret(guarded, capfd):
    dataset = guarded.open().cache()
    loader = hr.Loader(dataset, batch_size=10, shuffle="global")
    _, warnings = warnings_of(list, loader)
    texts = [repr(dataset), repr(loader), json.dumps(loader.state_dict()), loader.stats()]
    assert any(cache_folder().iterdir())
    assert not leaks(*texts, *warnings, *capfd.readouterr(), folders=[cache_folder()])


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_keeps_and_prints_no_secret(guarded, tmp_path, capfd, fails):
    def train(ctx):
        ctx.attach(state={})
        for _ in ctx.epochs(1):
            for _ in ctx.data["train"]:
                ctx.step()
            ctx.report(loss=1.0)

    def fit():
        with contextlib.ExitStack() as stack:
            caught = stack.enter_context(pytest.raises(hr.Error)) if fails else None
            return hr.fit(train, data=data, storage=tmp_path / "run", max_failures=0).status
        return caught.value

    data = {"train": hr.Loader(guarded.open(), global_batch_size=5)}
    guarded.echo(lambda request: fails and request.is_read)
    outcome, warnings = warnings_of(fit)
    done = headrace("report", tmp_path / "run", "-o", tmp_path / "page.html")
    assert done.returncode == 0
    assert not leaks(outcome, *warnings, *capfd.readouterr(), folders=[tmp_path, cache_folder()])
    assert bool(re.search(guarded.complaint, str(outcome))) == fails, str(outcome)


def test_a_query_is_in_no_path_column_and_no_inspection(web):
    web.put("a.jpg", b"x")
    web.put("a.parquet", parquet_of_ids([1]))
    url = f"{web.url}/a.jpg?sig={MARK}"
    for dataset in (hr.read_files(url), hr.read_images([url], paths=True)):
        (path,) = read_all(dataset)["path"]
        assert path.endswith("a.jpg")
    for name, status in (("a.parquet", 0), ("absent.parquet", 1)):
        done = headrace("inspect", f"{web.url}/{name}?sig={MARK}", "--verify")
        assert done.returncode == status
        assert not leaks(done.stdout, done.stderr)


@pytest.mark.parametrize(
    "read",
    [hr.read_parquet, hr.read_json, hr.read_arrow, hr.read_webdataset, hr.read_mds, hr.read_idx],
)
@pytest.mark.parametrize("name", ["damaged", "absent", "*", "{0..", "{0..1}"])
def test_a_query_is_in_no_readers_error(web, read, name):
    web.put("damaged", b"\xff" * 2000)
    web.put("damaged/index.json", b"\xff" * 2000)
    with pytest.raises(hr.Error) as caught:
        read_all(read(f"{web.url}/{name}?sig={MARK}"))
    assert not leaks(caught.value, folders=[cache_folder()])


def test_a_query_is_in_no_word_about_a_bad_row(web):
    dataset = named_files([web.put("a", b"x"), f"{web.url}/absent?sig={MARK}"])
    rows, warnings = warnings_of(bytes_of, dataset, on_error="skip")
    assert (rows, len(warnings)) == ([b"x"], 1)
    with pytest.raises(hr.DataError) as caught:
        dataset[1]
    assert not leaks(caught.value, *warnings, repr(named_files(["a"], f"{web.url}?sig={MARK}")))


def test_a_query_is_in_no_download_or_index(web):
    web.ranges = False
    url = web.put("a.txt", b"a line of some length\n" * 600_000)
    assert len(hr.read_text(f"{url}?sig={MARK}")) == 600_000
    assert any(cache_folder().iterdir())
    assert not leaks(folders=[cache_folder()])


@pytest.mark.parametrize(
    "target", ["{other}/absent", "{web}/a", "ftp://{deaf}/a", "http://{deaf}/a"]
)
def test_the_query_of_a_redirect_is_in_no_error(web, serve, deaf_address, target):
    location = target.format(other=serve(Web()).url, web=web.url, deaf=deaf_address)
    web.fault = lambda request: redirect(f"{location}?sig={MARK}")
    with pytest.raises(hr.IoError) as caught:
        hr.read_parquet(f"{web.url}/a", storage_options={"retry_timeout": 0.1})
    assert not leaks(caught.value)


def test_a_link_in_a_tracebacks_source_line_is_masked(web, tmp_path):
    def train(ctx):
        hr.read_csv(ctx.config["url"].replace("/a", "/b") or "https://me:Hush@host/a?sig=Hush")

    with pytest.raises(hr.TrainingError, match=r'https://\*\*\*@host/a\?\*\*\*"') as caught:
        hr.fit(train, config={"url": f"{web.url}/a"}, storage=tmp_path / "run", max_failures=0)
    stored = [path.read_text() for path in (tmp_path / "run").rglob("*.jsonl")]
    assert stored
    assert "Hush" not in "".join([str(caught.value), *stored])


def test_a_password_beside_braces_is_not_quoted():
    with pytest.raises(hr.ArgumentError, match="password") as caught:
        hr.read_parquet(["/a", "http://me:Hush@127.0.0.1/{a,b}"])
    assert "Hush" not in str(caught.value)


def test_one_stores_token_is_not_sent_to_another(hub, gcs):
    for place in hub, gcs:
        place.put("a", b"x")
    for url, token in (hub.url, {"private_key": "Hush"}), (gcs.url, "hf_Hush"):
        with pytest.raises(hr.ArgumentError, match="'token' in storage_options is for"):
            hr.read_files(f"{url}/a", storage_options={"token": token})
    with pytest.raises(hr.ArgumentError, match="several stores"):
        named_files([f"{gcs.url}/a", f"{hub.url}/a"], token="Hush")
    assert not hub.requests or not gcs.requests
