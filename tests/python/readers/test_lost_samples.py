"""Shards and samples that are passed over or merged are named, and sound ones give no warning."""

import pickle
import shutil
import tarfile

import pytest

import headrace as hr
from shard_files import write_mds, write_tar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def shard(path, names, mode="w"):
    return write_tar(path, [(name, b"1") for name in names], mode)


def test_a_shard_of_another_compression_is_named(tmp_path):
    shard(tmp_path / "b.tar.xz", ["1.jpg"], "w:xz")
    with pytest.raises(hr.DataError, match="b.tar.xz' is compressed with xz"):
        hr.read_webdataset(tmp_path)
    shard(tmp_path / "a.tar", ["0.jpg"])
    (tmp_path / "a.tar.idx").touch()
    with pytest.warns(UserWarning, match="passes over '.*b.tar.xz':"):
        assert len(hr.read_webdataset(tmp_path)) == 1
    assert len(hr.read_webdataset(tmp_path / "*.tar")) == 1
    shard(tmp_path / "b.tar", ["1.jpg"])
    assert len(hr.read_webdataset(tmp_path)) == 2


def test_a_shard_beside_its_compressed_copy_is_named(tmp_path):
    both = [shard(tmp_path / "a.tar", ["0.jpg"]), shard(tmp_path / "a.tar.gz", ["0.jpg"], "w:gz")]
    with pytest.warns(UserWarning, match="a.tar.gz' beside .* twice"):
        hr.read_webdataset(tmp_path)
    assert len(hr.read_webdataset(both)) == 2


@pytest.mark.parametrize(
    "names",
    [
        ["cat.0.jpg", "cat.1.jpg"],
        [f"{pet}.{n}.{end}" for pet in ("cat", "dog") for n in range(9) for end in ("jpg", "cls")],
        [f"v1/{pet}.{n}.jpg" for pet in ("cat", "dog") for n in range(9)],
        [f"scan{n}.{n}{side}.jpg" for n in range(4) for side in "01"],
        [f"{first}.{first}{last}.jpg" for first in "abcdefgh" for last in "xy"],
    ],
)
def test_files_that_merge_at_a_dot_are_named(tmp_path, names):
    path = shard(tmp_path / "a.tar", names)
    with pytest.warns(UserWarning, match=f"'{names[0]}' and .* merged into the one sample"):
        dataset = hr.read_webdataset(path)
    assert len(pickle.loads(pickle.dumps(dataset))) == len(dataset)
    assert len(hr.read_webdataset(path, columns=[names[0].split(".", 1)[1]])) == len(dataset)


@pytest.mark.parametrize(
    ("samples", "fields"),
    [
        (1, ["left.jpg", "right.jpg"]),
        (9, ["0.jpg", "1.jpg", "2.jpg"]),
        (2, ["json", *[f"{frame}.jpg" for frame in range(16)]]),
        (20, [f"{frame:03}.jpg" for frame in range(32)]),
        (1, ["txt.gz", "npy.gz"]),
    ],
)
def test_fields_with_dots_are_no_merge(tmp_path, samples, fields):
    names = [f"{row}.{field}" for row in range(samples) for field in fields]
    assert len(hr.read_webdataset(shard(tmp_path / "a.tar", [*names, "README"]))) == samples


def test_links_and_names_without_an_ending_are_named(tmp_path):
    link = tarfile.TarInfo("1.jpg")
    link.type, link.linkname = tarfile.SYMTYPE, "../blobs/1"
    with pytest.warns(UserWarning, match="passed over: '1.jpg'.*--dereference"):
        hr.read_webdataset(write_tar(tmp_path / "a.tar", [("0.jpg", b"0"), link]))
    with pytest.warns(UserWarning, match="no ending are passed over: 'x' and 2 more"):
        hr.read_webdataset(shard(tmp_path / "b.tar", ["0.jpg", "x", "y", "z"]))


def test_mds_shards_that_no_index_lists_are_named(tmp_path):
    write_mds(tmp_path / "data", {"x": "int"}, [{"x": 0}], compression="zstd")
    write_mds(tmp_path / "data/validation", {"x": "int"}, [{"x": 1}])
    assert len(hr.read_mds(tmp_path / "data")) == 1
    shutil.copy(tmp_path / "data/shard.00000.mds.zstd", tmp_path / "data/shard.00001.mds.zstd")
    with pytest.warns(UserWarning, match="no index.json lists: '.*shard.00001.mds'"):
        dataset = hr.read_mds(tmp_path / "data")
    assert len(pickle.loads(pickle.dumps(dataset))) == 1


def test_a_part_that_a_merged_mds_index_lacks_is_named(tmp_path):
    for part in "01":
        write_mds(tmp_path / part, {"x": "int"}, [{"x": 0}])
    index = (tmp_path / "0/index.json").read_text()
    (tmp_path / "index.json").write_text(index.replace('"shard.', '"0/shard.'))
    with pytest.warns(UserWarning, match="1/shard.00000.mds'"):
        hr.read_mds(tmp_path)
