"""Datasets on the Hugging Face Hub, against a mock that the Hub's own client accepts."""

import pickle
from urllib.parse import quote

import pytest

import headrace as hr
from hub_server import REPOSITORY, hub_error
from loopback import Answer, ranged, tokens_seen
from passes import read_all
from sample_files import parquet_of_ids
from stored_rows import files_in, ids_in
from web_server import Web

TOKEN = "hf_MadeUpForTheTests"
FILES = {
    ".gitattributes": b"*.parquet filter=lfs diff=lfs merge=lfs -text\n",
    "README.md": b"---\nlicense: mit\n---\n# Rows\n",
    "data/extra-0.parquet": parquet_of_ids([0]),
    "data/train-0.parquet": parquet_of_ids([1, 2]),
    "data/train-1.parquet": parquet_of_ids([3]),
}


@pytest.fixture
def hub(hub):
    hub.commit(FILES)
    return hub


def test_the_hubs_own_client_reads_the_same_from_the_mock(hub, run_python, tmp_path, monkeypatch):
    pytest.importorskip("huggingface_hub")
    hub.token, hub.page_size = TOKEN, 2
    sha = hub.commit({"default/train/0.parquet": parquet_of_ids([9])}, "refs/convert/parquet")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    program = """
        from pathlib import Path
        from huggingface_hub import HfApi, HfFileSystem, errors, hf_hub_download

        repository, sha = sys.argv[1:]
        api, system, root = HfApi(), HfFileSystem(), f"hf://datasets/{repository}"
        assert api.dataset_info(repository, revision="refs/convert/parquet").sha == sha
        tree = api.list_repo_tree(repository, recursive=True, repo_type="dataset")
        names = [entry.path for entry in tree if hasattr(entry, "size")]
        for name in names:
            ours = bytes(hr.read_files(f"{root}/{name}")[0]["bytes"])
            assert ours == Path(hf_hub_download(repository, name, repo_type="dataset")).read_bytes()
            with system.open(f"{root}/{name}") as file:
                file.seek(3)
                assert file.read(9) == ours[3:12]
        for pattern in (f"{root}/data/train-*", f"{root}@refs/convert/parquet/**/*.parquet"):
            theirs = [system.cat_file(path) for path in system.glob(pattern)]
            assert [bytes(row["bytes"]) for row in hr.read_files(pattern)] == theirs != []
        assert not api.repo_exists("acme/absent", repo_type="dataset")
        assert not api.revision_exists(repository, "absent", repo_type="dataset")
        assert not api.file_exists(repository, "absent", repo_type="dataset")
        print(*names)
    """
    assert run_python(program, REPOSITORY, sha).split() == list(FILES)


def test_a_repositorys_root_is_read_past_its_card(hub):
    assert ids_in(hub.url) == ids_in(f"{hub.url}/") == [0, 1, 2, 3]
    assert ids_in(f"{hub.url}/data/train-*.parquet") == [1, 2, 3]
    assert {request.method for request in hub.requests} == {"GET"}


@pytest.mark.parametrize(
    ("ref", "spelling"),
    [
        ("v1.0", "v1.0"),
        ("v1.0", "{sha}"),
        ("refs/convert/parquet", "refs/convert/parquet"),
        ("refs/convert/parquet", "refs%2Fconvert%2Fparquet"),
        ("refs/convert/parquet", "~parquet"),
        ("refs/pr/3", "refs/pr/3"),
        ("refs/pr/3", "refs%2Fpr%2F3"),
        ("fix/labels", "fix%2Flabels"),
    ],
)
def test_a_revision_is_resolved_and_then_only_its_commit_is_named(hub, ref, spelling):
    sha = hub.commit({"data/a.parquet": parquet_of_ids([7])}, ref)
    url = f"{hub.url}@{spelling.format(sha=sha)}"
    assert ids_in(url) == ids_in(f"{url}/data") == ids_in(f"{url}/data/a.parquet") == [7]
    lookup = f"/api/datasets/{REPOSITORY}/revision/{quote(ref, safe='')}"
    assert all(sha in it.path or it.target.partition("?")[0] == lookup for it in hub.requests)


def test_a_dataset_and_its_pickle_stay_at_the_commit_that_was_opened(hub, run_python):
    dataset = hr.read_parquet(f"{hub.url}/data")
    hub.commit({"data/train-0.parquet": parquet_of_ids([8, 9]), "data/new.parquet": b"damaged"})
    assert read_all(dataset)["id"].tolist() == [0, 1, 2, 3]
    program = """
        import pickle
        dataset = pickle.loads(bytes.fromhex(sys.argv[1]))
        print(next(iter(hr.Loader(dataset, batch_size=9)))["id"])
    """
    assert run_python(program, pickle.dumps(dataset).hex()) == "[0 1 2 3]"
    assert ids_in(f"{hub.url}/data/train-0.parquet") == [8, 9]


def test_the_files_of_one_list_come_from_one_commit(hub):
    def commit_after_the_first_lookup(request):
        if "/revision/" not in request.path:
            hub.commit({name: parquet_of_ids([9]) for name in FILES})

    hub.fault = commit_after_the_first_lookup
    assert ids_in([f"{hub.url}/data/train-{part}.parquet" for part in (0, 1)]) == [1, 2, 3]


def test_a_listing_is_followed_through_its_pages(hub):
    hub.page_size = 1
    hub.fault = lambda it: Answer(503) if "cursor=2" in it.query and not hub.faults else None
    assert ids_in(hub.url) == [0, 1, 2, 3]
    assert hub.faults == 1


def test_an_expired_link_to_the_cdn_is_asked_for_again(hub):
    dataset = hr.read_parquet(hub.url)
    hub.cdn.signature = "renewed"
    assert read_all(dataset)["id"].tolist() == [0, 1, 2, 3]


def test_a_file_of_another_size_than_the_listed_one_is_an_error(hub):
    dataset = hr.read_files(f"{hub.url}/data")
    hub.cdn.fault = lambda request: ranged(request, bytes(5000))
    with pytest.raises(hr.IoError, match="has changed"):
        read_all(dataset)


SOURCES = ["option", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HOME"]


def give_tokens(sources, monkeypatch, folder):
    """Each source gets a token that is named for it. Returns the `storage_options`."""
    for source in sources:
        if source == "HF_HOME":
            (folder / "token").write_text(f"hf_{source}\n")
            monkeypatch.setenv(source, str(folder))
        elif source == "HF_TOKEN_PATH":
            (folder / "elsewhere").write_text(f"hf_{source}\n")
            monkeypatch.setenv(source, str(folder / "elsewhere"))
        elif source != "option":
            monkeypatch.setenv(source, f"hf_{source}")
    return {"token": "hf_option"} if "option" in sources else {}


@pytest.mark.parametrize("source", SOURCES)
def test_a_token_beats_those_of_the_later_sources(hub, monkeypatch, tmp_path, source):
    options = give_tokens(SOURCES[SOURCES.index(source) :], monkeypatch, tmp_path)
    hub.token = f"hf_{source}"
    assert ids_in(hub.url, **options) == [0, 1, 2, 3]
    assert files_in(f"{hub.url}/README.md", **options) == [FILES["README.md"]]
    assert tokens_seen(hub) == {f"Bearer hf_{source}"}
    assert tokens_seen(hub.cdn) == {None}


@pytest.mark.parametrize("options", [{"token": False}, {"anonymous": True}])
def test_no_token_is_sent_if_the_options_say_so(hub, monkeypatch, tmp_path, options):
    give_tokens(SOURCES, monkeypatch, tmp_path)
    assert ids_in(hub.url, **options) == [0, 1, 2, 3]
    assert tokens_seen(hub) == {None}


def test_implicit_tokens_can_be_turned_off(hub, monkeypatch, tmp_path):
    options = give_tokens(SOURCES, monkeypatch, tmp_path)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    ids_in(hub.url)
    assert tokens_seen(hub) == {None}
    hub.token = "hf_option"
    assert ids_in(hub.url, **options) == [0, 1, 2, 3]


def test_the_token_does_not_follow_a_link_to_another_origin(hub, serve):
    mirror = serve(Web())
    mirror.fault = lambda request: hub.respond(request, b"")
    hub.page_size, hub.pages_at = 2, mirror.url
    assert ids_in(hub.url, token=TOKEN) == [0, 1, 2, 3]
    assert tokens_seen(mirror) == {None}


def test_the_endpoint_option_beats_the_variable(hub, web, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    assert ids_in(hub.url, endpoint=f"{hub.endpoint}/") == [0, 1, 2, 3]
    assert not web.requests


@pytest.mark.parametrize("options", [{}, {"token": "hf_wrong"}])
@pytest.mark.parametrize("repository", [REPOSITORY, "acme/absent"])
def test_a_missing_or_private_dataset_points_to_the_token(hub, repository, options):
    hub.token = TOKEN
    with pytest.raises(hr.NotFoundError, match="HF_TOKEN") as caught:
        ids_in(f"hf://datasets/{repository}", **options)
    assert repository in str(caught.value)


@pytest.mark.parametrize("options", [{}, {"token": "hf_wrong"}])
def test_a_gated_dataset_says_so(hub, options):
    hub.token, hub.gated = TOKEN, True
    with pytest.raises(hr.IoError, match="gated") as caught:
        ids_in(hub.url, retry_timeout=0.2, **options)
    assert not isinstance(caught.value, hr.NotFoundError)


def test_a_missing_revision_is_named(hub):
    with pytest.raises(hr.NotFoundError, match="revision.*v9|v9.*revision"):
        ids_in(f"{hub.url}@v9/data")


def test_a_rate_limit_is_waited_out(hub):
    limited = hub_error(429, None, "Too many requests")
    limited.headers["RateLimit"] = '"api";r=0;t=1'
    hub.fault = lambda request: limited if len(hub.requests) == 1 else None
    assert ids_in(hub.url) == [0, 1, 2, 3]
    assert hub.requests[1].arrival - hub.requests[0].arrival > 0.99


@pytest.mark.parametrize("route", ["/revision/", "/tree/"])
@pytest.mark.parametrize("body", [b"", b"<html>Sign in</html>", b'{"sha": 5}', b'[{"type": "file"'])
def test_an_answer_that_is_not_the_hubs_is_an_error(hub, route, body):
    hub.fault = lambda request: Answer(200, body=body) if route in request.path else None
    with pytest.raises(hr.IoError) as caught:
        ids_in(hub.url, retry_timeout=0.1)
    assert not isinstance(caught.value, hr.NotFoundError)


def test_offline_mode_sends_no_request(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(hr.IoError, match="HF_HUB_OFFLINE"):
        ids_in(hub.url)
    assert not hub.requests


@pytest.mark.parametrize(
    "url", ["hf://acme/model", "hf://spaces/acme/demo", "hf://datasets/", "hf://"]
)
def test_only_datasets_are_read(hub, url):
    with pytest.raises(hr.ArgumentError, match="hf://datasets/"):
        ids_in(url)
    assert not hub.requests


def test_many_folders_take_few_listings(hub):
    hub.commit({f"data/{n % 10}/part={n}/a.parquet": parquet_of_ids([n]) for n in range(100)})
    dataset = hr.read_parquet(f"{hub.url}/data/*/*/*.parquet")
    assert sorted(read_all(pickle.loads(pickle.dumps(dataset)))["id"]) == list(range(100))
    assert sum("/tree/" in request.path for request in hub.requests) < 40


@pytest.mark.parametrize("later", [b"X\nY\nZ\n", b"longer\nthan\nit\nwas\n"])
def test_a_resumed_run_goes_on_with_its_commit(hub, tmp_path, later):
    def train(ctx):
        state = {"lines": []}
        ctx.attach(state=state)
        for _ in ctx.epochs(1):
            for batch in ctx.data["train"]:
                if ctx.steps == 1 and not (tmp_path / "go on").exists():
                    raise KeyError("stop")
                state["lines"] += batch["text"]
                ctx.step()
        return state["lines"]

    def fit():
        data = {"train": hr.Loader(hr.read_text(f"{hub.url}/*.txt"), global_batch_size=1)}
        return hr.fit(train, data=data, storage=tmp_path / "run", max_failures=0).value

    hub.put("a.txt", b"a\nb\nc\n")
    with pytest.raises(hr.TrainingError, match="stop"):
        fit()
    hub.put("a.txt", later)
    (tmp_path / "go on").touch()
    assert fit() == ["a", "b", "c"]
