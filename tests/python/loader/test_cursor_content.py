"""A cursor over rows in memory fits only the same values."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr


def loader(dataset):
    return hr.Loader(dataset, batch_size=4, shuffle=True)


@pytest.mark.parametrize("make", [hr.from_numpy, lambda columns: hr.from_arrow(pa.table(columns))])
@pytest.mark.parametrize(
    "view",
    [
        lambda rows: rows,
        lambda rows: rows.cache().repeat(2).split(2)[1],
        lambda rows: hr.concat([hr.from_numpy(n=np.arange(3)), rows.limit(20)]),
    ],
)
def test_a_cursor_fits_equal_values_and_no_others(make, view):
    values = np.arange(50)
    state = loader(view(make({"n": values}))).state_dict()
    loader(pickle.loads(pickle.dumps(view(make({"n": values.copy()}))))).load_state_dict(state)
    with pytest.raises(hr.CursorError, match="other data"):
        loader(view(make({"n": values[::-1]}))).load_state_dict(state)


def test_a_cursor_without_the_hash_still_loads():
    state = loader(hr.from_numpy(n=np.arange(50))).state_dict()
    del state["content"]
    resumed = loader(hr.from_numpy(n=np.arange(50)))
    resumed.load_state_dict({**state, "epoch": 3})
    assert resumed.state_dict()["epoch"] == 3


def test_a_huge_mapped_array_is_sampled_to_its_end(tmp_path):
    tokens = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(2**16, 2**20))
    state = hr.Loader(hr.from_numpy(tokens), batch_size=1).state_dict()
    tokens[-1, -1] = 1
    with pytest.raises(hr.CursorError, match="other values"):
        hr.Loader(hr.from_numpy(tokens), batch_size=1).load_state_dict(state)


@pytest.mark.parametrize("view", [lambda rows: rows, lambda rows: hr.concat([rows.cache(), rows])])
def test_only_the_arrays_that_are_read_must_be_equal(view):
    def selected(noise, n):
        rows = hr.from_numpy(noise=np.full(8, noise), n=np.full(8, n))
        return loader(view(rows.scale("n", 2).rename({"n": "x"}).select("x")))

    state = selected(noise=0, n=0).state_dict()
    selected(noise=1, n=0).load_state_dict(state)
    with pytest.raises(hr.CursorError, match="hashed once.* remove its key 'content'"):
        selected(noise=0, n=1).load_state_dict(state)
