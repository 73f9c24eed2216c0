"""Arrays in shards that differ in more than their first axis, as spectrograms do."""

import gzip
import io

import numpy as np
import pytest

import headrace as hr
from cells import types
from shard_files import write_mds, write_tar


def arrays_of(shapes):
    return [np.random.default_rng(row).random(shape, "f4") for row, shape in enumerate(shapes)]


def npy(array):
    sink = io.BytesIO()
    np.save(sink, array)
    return sink.getvalue()


def assert_gives(dataset, column, arrays, **options):
    (batch,) = hr.Loader(dataset, batch_size=len(arrays), **options)
    assert isinstance(batch[column], list)
    assert sorted(batch.ids.tolist()) == list(range(len(arrays)))
    for row, array in zip(batch.ids.tolist(), batch[column], strict=True):
        np.testing.assert_array_equal(array, arrays[row], strict=True)


@pytest.mark.parametrize(("field", "mode"), [("npy", "w"), ("npy", "w:gz"), ("npy.gz", "w")])
@pytest.mark.parametrize(
    ("shapes", "name"),
    [
        ([(80, 100), (80, 101), (80, 900)], "float32[80, ?]"),
        ([(4, 2)] * 99 + [(4, 4)], "float32[4, ?]"),
        ([(3, 4), (4, 3)], "float32[?, ?]"),
        ([(2, 0, 3), (2, 5, 3)], "float32[2, ?, 3]"),
    ],
    ids=["spectrograms", "only the last", "one size", "the first empty"],
)
def test_npy_members_come_as_a_list_of_arrays(tmp_path, field, mode, shapes, name):
    arrays = arrays_of(shapes)
    pack = gzip.compress if field == "npy.gz" else bytes
    members = [(f"{row}.{field}", pack(npy(array))) for row, array in enumerate(arrays)]
    write_tar(tmp_path / "a.tar", members[:-1], mode)
    write_tar(tmp_path / "b.tar", members[-1:], mode)
    dataset = hr.read_webdataset(tmp_path)
    assert types(dataset)[field] == name
    assert_gives(dataset, field, arrays)
    assert_gives(dataset.cache(), field, arrays, shuffle=True)


@pytest.mark.parametrize(
    "bad",
    [npy(np.ones((2, 2))), npy(np.ones(2, "f4")), npy(np.ones((9, 9), "f4"))[:-1]],
    ids=["dtype", "rank", "cut"],
)
def test_another_dtype_or_rank_is_a_bad_row(tmp_path, bad):
    members = [(f"{row}.npy", npy(array)) for row, array in enumerate(arrays_of([(2, 2), (2, 3)]))]
    dataset = hr.read_webdataset(write_tar(tmp_path / "a.tar", [*members, ("bad.npy", bad)]))
    assert types(dataset)["npy"] == "float32[2, ?]"
    with pytest.raises(hr.DataError, match="sample 'bad'"):
        list(hr.Loader(dataset, batch_size=3))


@pytest.mark.parametrize(
    ("encoding", "compression"), [("ndarray", None), ("ndarray:float32", "zstd")]
)
def test_mds_arrays_come_as_a_list_even_if_only_a_late_one_differs(tmp_path, encoding, compression):
    arrays = arrays_of([(4, 9)] * 30 + [(4, 5), (4, 9)])
    write_mds(
        tmp_path, {"x": encoding}, [{"x": array} for array in arrays], compression=compression
    )
    dataset = hr.read_mds(tmp_path)
    assert types(dataset) == {"x": "float32[?, ?]"}
    assert_gives(dataset, "x", arrays, shuffle=True)
