"""from_numpy and from_arrow."""

import gc
import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch

import headrace as hr
from passes import ids, read_all, rows_of


def test_arrays_of_any_layout_come_back_by_id(shuffle):
    arrays = {
        "x": np.arange(600, dtype=np.float32).reshape(100, 2, 3),
        "strided": np.arange(300).reshape(3, 100).T,
        "big_endian": np.arange(100, dtype=">i2"),
        "day": np.arange(100).astype("datetime64[D]"),
        "tensor": torch.arange(100.0, requires_grad=True) / 2,
    }
    dataset = pickle.loads(pickle.dumps(hr.from_numpy(arrays)))
    arrays["tensor"] = arrays["tensor"].detach().numpy()
    for batch in hr.Loader(dataset, batch_size=30, shuffle=shuffle):
        for name, array in arrays.items():
            np.testing.assert_array_equal(batch[name], array[batch.ids])
            assert batch[name].dtype.name == array.dtype.name


def test_a_read_only_mapping_is_read_in_place_and_kept_alive(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(5))
    dataset = hr.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="r"))
    gc.collect()
    [batch] = hr.Loader(dataset, batch_size=5)
    batch["data"] += 1
    assert read_all(dataset)["data"].tolist() == [0, 1, 2, 3, 4]


def test_strings_and_masked_arrays_become_a_table():
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])
    dataset = hr.from_numpy(name=np.array(["a\0b", "é"]), x=masked)
    assert rows_of(dataset.fill_null("x", -1)) == [
        {"name": "a\0b", "x": [1, -1]},
        {"name": "é", "x": [3, 4]},
    ]


@pytest.mark.parametrize("make", [hr.from_numpy, lambda columns: hr.from_arrow(pa.table(columns))])
def test_other_values_do_not_share_a_cache_entry(make):
    assert [rows_of(make({"x": np.array([i])}).cache()) for i in (1, 2)] == [[{"x": 1}], [{"x": 2}]]


def test_the_order_does_not_depend_on_how_a_stream_is_cut(shuffle):
    table = pa.table({"x": np.arange(150_000)})
    streams = table, table.to_reader(max_chunksize=999)
    one, other = (
        ids(hr.Loader(hr.from_arrow(s), batch_size=50_000, shuffle=shuffle)) for s in streams
    )
    assert one == other
    assert sorted(one) == list(range(150_000))


def test_a_column_that_parquet_cannot_hold_matters_only_if_selected():
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    dataset = hr.from_arrow(pa.table({"u": union, "x": pa.array(["a"]).dictionary_encode()}))
    assert rows_of(pickle.loads(pickle.dumps(dataset)).select("x")) == [{"x": "a"}]
    with pytest.raises(hr.ArgumentError, match="column 'u' .*sparse_union"):
        read_all(dataset)


def test_empty_input_has_its_columns():
    for dataset in (
        hr.from_numpy(x=np.zeros((0, 2))),
        hr.from_arrow(pa.table({"x": pa.array([], pa.list_(pa.float64(), 2))})),
    ):
        assert (len(dataset), str(dataset.schema["x"])) == (0, "float64[2]")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hr.from_numpy(a=[1], b=[1, 2]), "'b' has 2 rows, but 'a' has 1"),
        (lambda: hr.from_numpy(a=3), "'a' must be an array of rows"),
        (lambda: hr.from_numpy(a=[1j]), "unknown dtype 'complex128'"),
        (lambda: hr.from_numpy(a=np.zeros((2, 0))), "at least one number"),
        (hr.from_numpy, "at least one"),
        (lambda: hr.from_arrow({"a": [1]}), "not a dict"),
    ],
)
def test_wrong_input_is_named(make, message):
    with pytest.raises(hr.ArgumentError, match=message):
        make()
