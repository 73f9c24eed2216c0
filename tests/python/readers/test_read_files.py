"""`read_files`, and `read_images` on lists, globs and flat folders."""

import glob
import os
import pickle
from pathlib import Path

import pytest
from torchvision.datasets import ImageFolder

import headrace as hr
from passes import by_id, ids, read_all

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = ["_DSC1.jpg", "a.jpg", "b.wav", "sub/c.PNG", "sub/deep/d.jpg", "é.jpg"]


@pytest.fixture
def folder(tmp_path):
    """Each file holds its own name."""
    for name in [*NAMES, ".DS_Store", ".git/x.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path


def contents(dataset, column="bytes"):
    return [cell.decode() for cell in read_all(dataset)[column]]


def test_each_file_is_a_row_under_every_shuffle(folder, shuffle):
    rows = by_id(hr.read_files(folder), shuffle=shuffle).values()
    assert list(rows) == [{"path": f"{folder}/{name}", "bytes": name.encode()} for name in NAMES]


@pytest.mark.parametrize("pattern", ["*.jpg", "**/*.jpg", "s*/*.PNG"])
def test_a_glob_gives_what_pythons_does(folder, pattern):
    expected = sorted(glob.glob(f"{folder}/{pattern}", recursive=True))
    assert read_all(hr.read_files(folder / pattern))["path"] == expected
    assert read_all(hr.read_images(folder / pattern, paths=True))["path"] == expected


def test_a_list_keeps_its_order_and_a_set_is_sorted(folder, monkeypatch):
    monkeypatch.chdir(folder)
    given = ["é.jpg", Path("sub"), "b.*", "a.jpg"]
    expected = ["é.jpg", "sub/c.PNG", "sub/deep/d.jpg", "b.wav", "a.jpg"]
    assert contents(hr.read_files(iter(given))) == expected
    assert contents(hr.read_files(set(NAMES))) == NAMES
    images = hr.read_images(given)
    assert (list(images.schema), images.classes) == (["image"], [])
    assert contents(images, "image") == [name for name in expected if name != "b.wav"]


@pytest.mark.parametrize(
    "read",
    [
        hr.read_files,
        lambda folder: hr.read_images(folder / "**", paths=True),
        lambda folder: hr.read_images([folder / "sub", folder / "a.jpg"], paths=True),
    ],
)
def test_a_pickle_keeps_its_files_and_its_place(folder, read):
    loader = hr.Loader(read(folder), batch_size=1, shuffle=True)
    paths, order = read_all(loader.dataset)["path"], ids(loader)
    loader.set_epoch(0)
    next(iter(loader))
    state, stored = loader.state_dict(), pickle.dumps(loader.dataset)
    (folder / "sub/0.jpg").write_text("added")
    again = hr.Loader(pickle.loads(stored), batch_size=1, shuffle=True)
    again.load_state_dict(state)
    assert [batch["path"][0] for batch in again] == [paths[row] for row in order[1:]]


def test_a_cache_follows_a_changed_file(folder):
    dataset = hr.read_files(folder / "*.wav").cache()
    assert contents(dataset) == ["b.wav"]
    (folder / "b.wav").write_text("changed")
    assert contents(dataset) == ["changed"]


def test_files_on_s3_are_those_of_the_folder(folder, store):
    url = store.upload(folder)
    assert contents(hr.read_files(url)) == NAMES
    assert read_all(hr.read_files(f"{url}/*.wav"))["path"] == [f"{url}/b.wav"]
    images = pickle.loads(pickle.dumps(hr.read_images([f"{url}/sub", f"{url}/a.jpg"])))
    assert contents(images, "image") == ["sub/c.PNG", "sub/deep/d.jpg", "a.jpg"]


def test_paths_are_those_of_image_folder_and_leave_the_cursor_as_it_is(photo_folder):
    dataset = hr.read_images(photo_folder, paths=True)
    columns = read_all(dataset)
    assert (
        list(zip(columns["path"], columns["label"], strict=True))
        == ImageFolder(photo_folder).samples
    )
    states = [
        hr.Loader(it, batch_size=2, shuffle="window").state_dict()
        for it in (dataset, hr.read_images(photo_folder))
    ]
    assert states[0] == states[1]


def test_a_flat_folder_may_have_folders_without_images(tmp_path):
    (tmp_path / "annotations").mkdir()
    for name in ("1.jpg", "annotations/1.xml"):
        (tmp_path / name).write_text(name)
    assert read_all(hr.read_images(tmp_path)) == {"image": [b"1.jpg"]}


def test_images_of_other_formats_are_named(tmp_path):
    for name in ("a/1.jpg", "a/2.HEIC", "a/3.gif", "a/4.jpg", "b/5.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    for root in (tmp_path, tmp_path / "*/*"):
        with pytest.warns(UserWarning, match="passes over .*2.HEIC' and 1 more"):
            dataset = hr.read_images(root)
        assert contents(pickle.loads(pickle.dumps(dataset)), "image") == [
            "a/1.jpg",
            "a/4.jpg",
            "b/5.jpg",
        ]
    assert contents(hr.read_images(tmp_path / "a/*.gif"), "image") == ["a/3.gif"]


def test_a_path_that_is_no_utf8_is_a_bad_row_only_where_it_is_read(tmp_path):
    (tmp_path / os.fsdecode(b"\xff")).write_text("content")
    dataset = hr.read_files(tmp_path)
    assert contents(dataset.select("bytes")) == ["content"]
    with pytest.raises(hr.DataError, match="'path'.*UTF-8"):
        read_all(dataset)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(hr.DataError, match="huge' has .* over the limit"):
        hr.read_files(tmp_path)[0]


@pytest.mark.parametrize(
    ("read", "error", "message"),
    [
        (lambda: hr.read_files([]), hr.ArgumentError, "empty"),
        (lambda: hr.read_files(["a.jpg", "absent"]), hr.NotFoundError, "absent' does not exist"),
        (lambda: hr.read_files(["a.jpg", "*.jpg"]), hr.ArgumentError, "a.jpg' twice"),
        (lambda: hr.read_files(["a.jpg", "sub/../a.jpg"]), hr.ArgumentError, "a.jpg' twice"),
        (lambda: hr.read_images("*.webp"), hr.NotFoundError, "no file matches"),
        (lambda: hr.read_images("b*"), hr.NotFoundError, "gives no images"),
        (lambda: hr.read_images("*.jpg", classes=["sub"]), hr.ArgumentError, "no labels"),
    ],
)
def test_wrong_paths_are_named(folder, monkeypatch, read, error, message):
    monkeypatch.chdir(folder)
    with pytest.raises(error, match=message):
        read()
