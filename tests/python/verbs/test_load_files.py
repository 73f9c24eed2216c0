"""`load_files`: the bytes of the file that each row names."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from headrace import image
from passes import by_id, ids, read_all
from s3_account import ACCESS_KEY, SECRET_KEY
from s3_proxy import FAULTS

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.filterwarnings("ignore:skipped row")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "data/sub").mkdir(parents=True)
    for name in ("data/a.jpg", "data/sub/b.jpg", "outside.jpg"):
        (tmp_path / name).write_text(name.split("/")[-1][0])
    (tmp_path / "data/empty").touch()
    return tmp_path / "data"


def named(*names):
    return hr.from_arrow(pa.table({"file": pa.array(names, pa.string())}))


def loaded(dataset, **options):
    return read_all(dataset, **options)["file"]


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": "window"}, {"shuffle": True}, {"shuffle": True, "buckets": 2}]
)
def test_a_table_of_names_gives_the_images_of_read_images(photo_folder, tmp_path, options):
    files = sorted(photo_folder.glob("*/*"))
    names = [str(path.relative_to(photo_folder)) for path in files]
    pq.write_table(pa.table({"file": names}), tmp_path / "t.parquet", row_group_size=5)
    table = hr.read_parquet(tmp_path / "t.parquet").load_files(
        "file", root=photo_folder, into="image"
    )
    rows = by_id(table, **options).values()
    assert list(rows) == [
        {"file": name, "image": path.read_bytes()} for name, path in zip(names, files, strict=True)
    ]
    crop = image.RandomResizedCrop(4)
    expected = by_id(hr.read_images(photo_folder).select("image").decode_image("image", crop))
    assert by_id(table.select("image").decode_image("image", crop), **options) == expected


def test_the_bytes_replace_the_names_and_are_read_when_they_are_needed(root):
    dataset = named("a.jpg", "./sub/../sub//b.jpg", "empty").load_files("file", root=root)
    assert read_all(dataset, shuffle=False) == {"file": [b"a", b"b", b""]}
    by_id(dataset, shuffle=True)
    (root / "a.jpg").write_text("new")
    assert by_id(dataset, shuffle=True)[0] == dataset[0] == {"file": b"new"}


@pytest.mark.parametrize(("given", "name"), [("data", "a.jpg"), (None, "data/a.jpg")])
def test_relative_names_stay_where_they_were_after_a_chdir(root, monkeypatch, given, name):
    monkeypatch.chdir(root.parent)
    dataset = named(name).load_files("file", root=given)
    monkeypatch.chdir(root / "sub")
    assert loaded(dataset) == loaded(pickle.loads(pickle.dumps(dataset))) == [b"a"]


def test_names_may_leave_the_folder_only_without_a_root(root, monkeypatch):
    monkeypatch.chdir(root)
    outside = [
        "../outside.jpg",
        "sub/../../outside.jpg",
        f"{root.parent}/outside.jpg",
        f"{root}/../outside.jpg",
    ]
    table = named(f"{root}/a.jpg", *outside)
    assert loaded(table.load_files("file")) == [b"a", *[b"o"] * 4]
    (root.parent / "link").symlink_to(root)
    for spelling in (".", "../data", "../link"):
        assert loaded(table.load_files("file", root=spelling), on_error="skip") == [b"a"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("c.jpg", "data/c.jpg' does not exist; the names start from root"),
        ("a", "it does with '.jpg'"),
        ("data/a.jpg", "the folder above it as root"),
        ("sub\\b.jpg", "backslashes"),
        ("a.jpg/b.jpg", "does not exist"),
        ("../outside.jpg", "outside root"),
        ("sub", "is a folder"),
        ("", "is empty"),
        ("a.jpg\0", "NUL"),
        ("pipe://a.jpg", "cannot read 'pipe://'"),
        (None, "is null"),
    ],
)
def test_a_name_without_a_file_is_a_bad_row(root, name, message):
    dataset = named("a.jpg", name, "sub/b.jpg").load_files("file", root=root)
    with pytest.raises(hr.DataError, match=message) as raised:
        loaded(dataset)
    assert "'file'" in str(raised.value)
    assert "row 1" in str(raised.value)
    for rows in (dataset, dataset.cache()):
        assert ids(hr.Loader(rows, batch_size=2, on_error="skip")) == [0, 2]


def test_a_failure_of_the_storage_is_never_skipped(root):
    dataset = named("loop").load_files("file", root=root)
    (root / "loop").symlink_to("loop")
    with pytest.raises(hr.IoError, match="loop"):
        loaded(dataset, on_error="skip")


@pytest.mark.parametrize(
    "extend", [lambda rows: rows, lambda rows: hr.concat([rows]), hr.Dataset.cache]
)
def test_a_cache_follows_files_that_change_or_appear(root, extend):
    dataset = extend(named("a.jpg", "late.jpg").load_files("file", root=root)).cache()
    assert loaded(dataset, on_error="skip") == [b"a"]
    (root / "late.jpg").write_text("late")
    assert loaded(dataset, on_error="skip") == [b"a", b"late"]
    (root / "a.jpg").write_text("new")
    assert loaded(dataset) == [b"new", b"late"]
    with hr.Loader(dataset, batch_size=2) as loader:
        list(loader)
        assert loader.stats()["rows_read"] == 0


def test_a_kept_filter_follows_the_files(root):
    def count():
        rows = named_on_disk.load_files("file", root=root)
        return len(rows.filter([("file", "==", b"a")]))

    pq.write_table(pa.table({"file": ["a.jpg", "sub/b.jpg"]}), root / "t.parquet")
    named_on_disk = hr.read_parquet(root / "t.parquet")
    assert count() == 1
    (root / "a.jpg").write_text("another")
    assert count() == 0


def test_names_can_come_from_a_function(root):
    rows = named("a", "sub/b").map(lambda row: {"file": row["file"] + ".jpg"}, processes=1)
    assert loaded(rows.load_files("file", root=root)) == [b"a", b"b"]


def test_the_budget_counts_the_files(root):
    with open(root / "large", "wb") as file:
        file.truncate(8 << 20)
    dataset = named(*["large"] * 64).load_files("file", root=root)
    with pytest.raises(hr.BudgetError, match="batches take"):
        next(iter(hr.Loader(dataset, batch_size=64, memory="256MiB")))


def test_files_on_s3_are_fetched_many_at_once(store, proxy):
    names = [f"{row}.bin" for row in range(24)]
    for name in names:
        store.put(name, name.encode())
    dataset = named(*names, "absent.bin").load_files("file", root=store.url)
    proxy.forget()
    proxy.delay_seconds = 0.1
    assert loaded(dataset, on_error="skip", epochs=1) == [name.encode() for name in names]
    assert proxy.max_in_flight > 4
    proxy.delay_seconds = 0
    assert loaded(dataset.limit(2).cache()) == [b"0.bin", b"1.bin"]
    store.put("1.bin", b"changed")
    assert loaded(dataset.limit(2).cache()) == [b"0.bin", b"changed"]


def test_s3_names_use_the_storage_options(root, store, proxy, monkeypatch):
    store.put("x", b"remote")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    options = {"key": ACCESS_KEY, "secret": SECRET_KEY, "retry_timeout": 0}
    dataset = named(f"{store.url}/x", f"{root}/a.jpg").load_files("file", storage_options=options)
    assert loaded(pickle.loads(pickle.dumps(dataset))) == [b"remote", b"a"]
    proxy.fault = lambda _request: FAULTS["403"]
    with pytest.raises(hr.IoError):
        loaded(dataset, on_error="skip")


def test_wrong_arguments_are_refused_at_once(root):
    table = hr.from_arrow(pa.table({"file": ["a.jpg"], "label": np.arange(1)}))
    with pytest.raises(hr.ArgumentError, match="'label' is int64"):
        table.load_files("label")
    with pytest.raises(hr.ArgumentError, match="'label' already"):
        table.load_files("file", into="label")
    with pytest.raises(hr.NotFoundError, match="absent' does not exist"):
        table.load_files("file", root=root / "absent")


def test_a_name_that_is_too_long_is_a_bad_row(root):
    dataset = named("a.jpg", "x" * 300, "y" * 254).load_files("file", root=root)
    assert loaded(dataset, on_error="skip") == [b"a"]
    with pytest.raises(hr.DataError, match="row 1.* too long"):
        dataset[1]
