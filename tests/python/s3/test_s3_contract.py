"""What must hold wherever the files are: each test runs on a local folder and on S3."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import read_all
from sample_files import write_idx

pytest_plugins = ["s3_fixtures"]


class Folder:
    """A local twin of `s3_fixtures.Store`."""

    def __init__(self, path):
        self.files = pyarrow.fs.LocalFileSystem()
        self.prefix = self.url = str(path)

    def put(self, name, content):
        path = Path(self.prefix, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def delete(self, name):
        Path(self.prefix, name).unlink()


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    return (
        Folder(tmp_path / "data") if request.param == "local" else request.getfixturevalue("store")
    )


def parquet(ids, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table({"id": ids}), sink, **options)
    return sink.getvalue()


def ids_in(paths):
    return read_all(hr.read_parquet(paths), batch_size=50_000)["id"].tolist()


def headrace(*arguments):
    program = Path(sys.executable).with_name("headrace")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def test_files_folders_globs_and_lists_are_found(place):
    for number, name in enumerate(["a/1.parquet", "a/2.pq", "b/1.parquet", "b/c/1.parquet"]):
        place.put(name, parquet([number]))
    for name in ["_SUCCESS", "a/.1.parquet.crc", "_temporary/1.parquet", "b_$folder$"]:
        place.put(name, b"")
    url = place.url
    assert ids_in(url) == ids_in(f"{url}/") == [0, 1, 2, 3]
    assert ids_in(f"{url}/a/2.pq") == [1]
    assert ids_in(f"{url}/*/1.parquet") == [0, 2]
    assert ids_in(f"{url}/**/*.parquet") == [0, 2, 3]
    assert ids_in(f"{url}/[ab]/?.pq") == [1]
    assert ids_in([f"{url}/b", f"{url}/a/1.parquet"]) == [0, 2, 3]


def test_a_folder_is_not_a_prefix_of_its_neighbours(place):
    place.put("day/1", parquet([1]))
    place.put("day2/1", parquet([2]))
    assert ids_in(f"{place.url}/day") == [1]


def test_names_may_hold_any_character(place):
    names = ["a b", "c+d", "e%20f", "g=h&i", "j#k", "l?m", "n@o:p", "é"]
    for number, name in enumerate(names):
        place.put(f"{name}/{name}", parquet([number]))
    assert ids_in(place.url) == list(range(len(names)))
    assert ids_in([f"{place.url}/{name}/{name}" for name in names]) == list(range(len(names)))


@pytest.mark.parametrize("name", ["nothing", "a/nothing", "*.csv"])
def test_a_path_without_files_is_named(place, name):
    place.put("a/1", parquet([1]))
    with pytest.raises(hr.NotFoundError) as caught:
        hr.read_parquet(f"{place.url}/{name}")
    assert f"{place.url}/{name}" in str(caught.value)


def test_files_of_any_length_and_last_byte_are_read_exactly(place):
    random = np.random.default_rng(0)
    contents = [random.bytes(size) for size in (0, 1, 4087, 4095, 4096, 4097, 300_000)]
    contents += [bytes([last]) * 5 for last in (0, 0xA7, 0x9B, 0xFF)]
    for number, content in enumerate(contents):
        place.put(f"{number:02}.jpg", content)
    assert [bytes(cell) for cell in read_all(hr.read_images(place.url))["image"]] == contents


@pytest.mark.parametrize("ending", ["idx", "idx.gz"])
def test_idx_files_are_read(place, tmp_path, ending):
    images = np.random.default_rng(0).integers(0, 256, (3000, 28, 28), dtype=np.uint8)
    labels = images[:, 0, 0]
    for name, array in (("images", images), ("labels", labels)):
        place.put(name, write_idx(tmp_path / f"{name}.{ending}", array).read_bytes())
    rows = read_all(hr.read_idx(f"{place.url}/images", f"{place.url}/labels"), batch_size=1000)
    np.testing.assert_array_equal(rows["image"], images)
    np.testing.assert_array_equal(rows["label"], labels)


@pytest.mark.parametrize("change", [-5000, -1, 1, 5000])
def test_a_remote_image_that_changed_size_is_an_error(store, change):
    store.put("a.jpg", b"x" * 5000)
    dataset = hr.read_images(store.url)
    store.put("a.jpg", b"x" * (5000 + change))
    with pytest.raises(hr.IoError, match="a.jpg' has changed"):
        read_all(dataset)


@pytest.mark.parametrize(("before", "after"), [(9, 10), (10, 9), (200_000, 300_000), (300_000, 9)])
def test_a_parquet_file_that_changed_size_gives_no_row(place, before, after):
    place.put("a", parquet(np.arange(before), row_group_size=100_000))
    dataset = hr.read_parquet(place.url)
    place.put("a", parquet(np.arange(after), row_group_size=100_000))
    with pytest.raises(hr.IoError, match="/a' has changed"):
        next(iter(hr.Loader(dataset, batch_size=1)))


def test_a_file_that_was_removed_is_named(place):
    place.put("a", parquet([1]))
    dataset = hr.read_parquet(place.url)
    place.delete("a")
    with pytest.raises(hr.IoError, match=f"{place.url}/a'"):
        read_all(dataset)


def test_a_pickled_dataset_works_in_another_process(place, run_python):
    place.put("a", parquet([4, 5]))
    program = """
        import pickle
        dataset = pickle.loads(bytes.fromhex(sys.argv[1]))
        print(next(iter(hr.Loader(dataset, batch_size=2)))["id"])
    """
    assert run_python(program, pickle.dumps(hr.read_parquet(place.url)).hex()) == "[4 5]"


def test_a_generated_table_replaces_the_one_before(place):
    for rows, files in ((300, 3), (250_000, 1)):  # The second is uploaded in parts.
        sizes = [f"--num-rows={rows}", f"--num-files={files}"]
        done = headrace("generate", "table", f"--data-dir={place.url}", *sizes)
        assert (done.returncode, done.stderr) == (0, "")
        keys = pq.read_table(place.prefix, filesystem=place.files, columns=["key"])["key"]
        np.testing.assert_array_equal(keys, np.arange(rows))


def test_generated_photos_are_read_back(place):
    command = ["generate", "photos", f"--data-dir={place.url}", "--num-photos=4", "--num-classes=2"]
    assert headrace(*command).returncode == 0
    assert read_all(hr.read_images(place.url))["label"].tolist() == [0, 0, 1, 1]
    assert "not an empty folder" in headrace(*command).stderr
