"""What a function may return, and what the libraries that read the folder then see."""

from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import headrace as hr
from predictions import in_tasks_of, numbers, parts_of, read_by_all

ROWS = 60
PANDAS_TEXT = pa.array(pd.Series(["a"])).type
Pair = namedtuple("Pair", ["a", "b"])


@pytest.fixture
def predict(tmp_path):
    """Runs a function of each batch's ids, in ten tasks of two batches. Returns the table."""

    def run(function, rows=ROWS, batch_size=4, headrace=True):
        def make(_ctx):
            return lambda batch: function(batch.ids)

        hr.predict(make, numbers(rows), tmp_path / "out", batch_size=batch_size, workers=0)
        table = read_by_all(tmp_path / "out", headrace)
        assert table["id"].to_pylist() == list(range(rows))
        return table

    return run


def with_gradient(ids):
    with torch.enable_grad():
        return ids * torch.ones((), requires_grad=True)


def fixed(kind, *extents):
    return pa.list_(fixed(kind, *extents[1:]), extents[0]) if extents else kind


# Each has the column for some ids, its type, and the value of one id.
COLUMNS = {
    "tensor": (lambda ids: ids / 2, pa.float32(), lambda i: i / 2),
    "gradient": (with_gradient, pa.float32(), float),
    "bfloat16": (lambda ids: ids.bfloat16(), pa.float32(), float),
    "float16": (lambda ids: ids.half(), pa.float16(), float),
    "bool": (lambda ids: ids % 2 == 0, pa.bool_(), lambda i: i % 2 == 0),
    "embedding": (
        lambda ids: torch.stack([ids, -ids]).T.bfloat16(),
        fixed(pa.float32(), 2),
        lambda i: [i, -i],
    ),
    "cube": (
        lambda ids: (ids[:, None] + torch.arange(6)).reshape(-1, 2, 3).to(torch.uint8),
        fixed(pa.uint8(), 2, 3),
        lambda i: [[i, i + 1, i + 2], [i + 3, i + 4, i + 5]],
    ),
    "sparse": (lambda ids: ids.to_sparse(), pa.int64(), int),
    "array": (lambda ids: ids.numpy() * 0.5, pa.float64(), lambda i: i / 2),
    "no width": (lambda ids: np.zeros((len(ids), 0)), pa.list_(pa.float64()), lambda _: []),
    "array of strings": (lambda ids: ids.numpy().astype(str), pa.string(), str),
    "strings": (lambda ids: [f"é{i}" for i in ids.tolist()], pa.string(), lambda i: f"é{i}"),
    "bytes": (lambda ids: [bytes(i) for i in ids], pa.binary(), bytes),
    "tensors of one number": (list, pa.int64(), int),
    "lists": (
        lambda ids: [[i] * (i % 3) for i in ids.tolist()],
        pa.list_(pa.int64()),
        lambda i: [i] * (i % 3),
    ),
    "lists of strings": (
        lambda ids: [["a"] * (i % 3) for i in ids.tolist()],
        pa.list_(pa.string()),
        lambda i: ["a"] * (i % 3),
    ),
    "boxes": (
        lambda ids: [torch.full((i % 3, 4), float(i)) for i in ids.tolist()],
        pa.list_(fixed(pa.float32(), 4)),
        lambda i: [[i] * 4] * (i % 3),
    ),
    "Ragged": (
        lambda ids: hr.Ragged(ids.repeat_interleave(2), torch.arange(len(ids) + 1) * 2),
        pa.list_(pa.int64()),
        lambda i: [i, i],
    ),
    "Arrow": (lambda ids: pa.array(ids.numpy(), pa.int64()), pa.int64(), int),
    "pandas": (lambda ids: pd.Series(ids.numpy(), index=ids.numpy()), pa.int64(), int),
    "categories": (
        lambda ids: pd.Series(map(str, ids.tolist()), dtype="category"),
        PANDAS_TEXT,
        str,
    ),
    "iterator": (lambda ids: map(str, ids.tolist()), pa.string(), str),
    "Polars": (lambda ids: pl.Series(ids.numpy()).cast(pl.String), pa.large_string(), str),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_keeps_its_values_and_gets_a_type_that_all_libraries_read(predict, kind):
    make_column, expected_type, value_of = COLUMNS[kind]
    column = predict(lambda ids: {"y": make_column(ids)})["y"]
    assert column.type == expected_type
    assert column.to_pylist() == list(map(value_of, range(ROWS)))


def test_embeddings_come_back_to_a_loader_as_a_matrix(predict, tmp_path):
    predict(lambda ids: {"y": ids[:, None] * torch.ones(5)})
    batch = next(iter(hr.Loader(hr.read_parquet(tmp_path / "out"), batch_size=ROWS)))
    assert np.array_equal(batch["y"], np.arange(ROWS)[:, None] * np.ones(5, np.float32))


def test_arrays_that_differ_in_every_axis_and_nested_values_are_kept(predict):
    def function(ids):
        return {
            "mask": [np.full((1 + i % 2, 1 + i % 3), i) for i in ids.tolist()],
            "top": {"index": ids, "name": list(map(str, ids.tolist()))},
            "spans": [[{"at": i, "of": torch.ones(2)}] for i in ids],
        }

    assert predict(function, headrace=False).to_pylist() == [
        {
            "id": i,
            "mask": [[i] * (1 + i % 3)] * (1 + i % 2),
            "top": {"index": i, "name": str(i)},
            "spans": [{"at": i, "of": [1, 1]}],
        }
        for i in range(ROWS)
    ]


@pytest.mark.parametrize(
    "function",
    [
        lambda ids: Pair(ids, -ids),
        lambda ids: [{"a": i, "b": -i} for i in ids],
        lambda ids: pd.DataFrame({"a": ids, "b": -ids}, index=ids.numpy()),
        lambda ids: pl.DataFrame({"a": ids.numpy(), "b": -ids.numpy()}),
        lambda ids: pa.table({"a": ids.numpy(), "b": -ids.numpy()}),
        lambda ids: {"a": ids, "b": -ids} if ids[0] % 4 == 0 else {"b": -ids, "a": ids},
    ],
    ids=["named tuple", "list of dicts", "pandas", "Polars", "Arrow", "keys in any order"],
)
def test_columns_may_come_in_other_containers(predict, function):
    assert predict(function).to_pylist() == [{"id": i, "a": i, "b": -i} for i in range(ROWS)]


def test_the_result_of_topk_gives_two_columns_even_in_batches_of_two(predict):
    table = predict(lambda ids: torch.stack([ids, ids + 1], 1).topk(1), batch_size=2)
    assert table.to_pylist() == [{"id": i, "values": [i + 1], "indices": [1]} for i in range(ROWS)]


@pytest.mark.parametrize("bare", [lambda ids: ids, lambda ids: ids.tolist()])
def test_a_single_column_is_named_prediction(predict, bare):
    assert predict(bare)["prediction"].to_pylist() == list(range(ROWS))


def test_a_batch_of_one_row_may_have_lost_its_axis_to_squeeze(predict):
    table = predict(lambda ids: ids[:, None].squeeze(), batch_size=5)
    assert table["prediction"].to_pylist() == list(range(ROWS))


def test_a_function_may_fill_the_same_memory_again_and_change_its_batch(predict):
    memory = np.zeros((4, 2))

    def function(ids):
        memory[: len(ids)] = ids[:, None]
        ids.zero_()
        return {"y": memory[: len(ids)], "z": pa.array(memory.reshape(-1)[: len(ids)])}

    table = predict(function)
    assert table["y"].to_pylist() == [[i, i] for i in range(ROWS)]
    assert table["z"].to_pylist()[:6] == [0, 0, 1, 1, 4, 4]


# Each has a row's value before and after the type changes, and the type that holds both.
WIDENINGS = {
    "none, then strings": (None, "text", pa.string()),
    "strings, then none": ("text", None, pa.string()),
    "empty, then lists": ([], [1.5], pa.list_(pa.float64())),
    "ints, then floats": (1, 0.5, pa.float64()),
    "float32, then float64": (np.float32(0.5), np.float64(0.1), pa.float64()),
}


@pytest.mark.parametrize("change_at", [4, 54], ids=["within a task", "in the last task"])
@pytest.mark.parametrize("kind", WIDENINGS)
def test_all_parts_get_the_type_that_holds_all_rows(predict, kind, change_at):
    early, late, expected_type = WIDENINGS[kind]
    calls = []

    def function(ids):
        calls.extend(ids.tolist())
        return {"y": [early if i < change_at else late for i in ids]}

    column = predict(function)["y"]
    assert column.type == expected_type
    assert column.to_pylist() == [early] * change_at + [late] * (ROWS - change_at)
    assert calls == list(range(ROWS))


def test_a_matrix_whose_width_differs_between_batches_becomes_lists(predict):
    column = predict(lambda ids: torch.ones(len(ids), 2 + int(ids[0]) // 30))["prediction"]
    assert column.to_pylist() == [[1, 1]] * 30 + [[1, 1, 1]] * 30


def test_a_column_without_values_in_some_batches_may_be_a_matrix_in_others(predict):
    column = predict(lambda ids: [None] * len(ids) if ids[0] < 30 else torch.ones(len(ids), 2))
    assert column["prediction"].to_pylist() == [None] * 30 + [[1, 1]] * 30


def test_a_matrix_within_a_struct_that_other_batches_lack_can_be_read(predict):
    def function(ids):
        return {"y": [None] * len(ids) if ids[0] < 30 else {"e": torch.ones(len(ids), 2)}}

    column = predict(function, headrace=False)["y"]
    assert column.to_pylist() == [None] * 30 + [{"e": [1, 1]}] * 30


@pytest.mark.parametrize("in_lists", [False, True])
def test_a_list_of_fixed_length_with_nulls_can_be_read(predict, in_lists):
    kind = pa.list_(fixed(pa.int8(), 2)) if in_lists else fixed(pa.int8(), 2)
    values = [None if i == 31 else [i, i] for i in range(ROWS)]
    values = [[it] for it in values] if in_lists else values
    table = predict(lambda ids: pa.array([values[i] for i in ids], kind), headrace=False)
    assert table["prediction"].to_pylist() == values


def test_a_type_that_widens_after_a_row_group_was_written_loses_no_row(tmp_path):
    rows = 2**20 + 2**19

    def make(_ctx):
        return lambda batch: {"y": batch.ids if batch.ids[0] < 2**20 else batch.ids + 0.5}

    data = in_tasks_of(rows, tmp_path / "x.parquet")
    hr.predict(make, data, tmp_path / "out", batch_size=2**18, output="numpy", workers=0)
    table, ids = pq.read_table(parts_of(tmp_path / "out")[0]), np.arange(rows)
    assert np.array_equal(table["id"], ids)
    assert np.array_equal(table["y"], ids + 0.5 * (ids >= 2**20))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda ids: ids[1:], r"'prediction' has 3 values \(its shape is \[3\]\) .* of 4 rows"),
        (lambda ids: {"a": ids, "b": ["x"] * 5}, "'b' has 5 values for a batch of 4 rows"),
        (lambda ids: {"loss": ids.sum()}, "'loss' cannot be written: it is a single"),
        (lambda ids: {"name": "four"}, "'name' cannot be written: it is a single str"),
        (lambda ids: {"y": [object()] * 4}, "'y' cannot be written"),
        (lambda ids: {"y": [1, "a", 2, 3]}, "'y' cannot be written"),
        (lambda ids: {"y": ids * 1j}, "'y' cannot be written"),
        (lambda ids: (ids, ids), "returned a tuple; return a dict"),
        (lambda ids: None, "returned None; return a dict"),
        (lambda ids: {}, "returned no columns"),
        (lambda ids: {0: ids}, "must be named by strings"),
        (lambda ids: ids if ids[0] < 4 else ["a"] * len(ids), "is int64 in some rows, and string"),
        (lambda ids: ids if ids[0] < 30 else ["a"] * len(ids), "is int64 in some rows, and string"),
        (lambda ids: {"a" if ids[0] < 30 else "b": ids}, "give all rows the same columns"),
        (lambda ids: ids + 2**60 + 1 if ids[0] < 30 else ids / 2, "cannot give column .* the type"),
    ],
)
def test_what_cannot_be_written_is_named_and_the_folder_is_not_finished(
    predict, tmp_path, function, message
):
    with pytest.raises(hr.DataError, match=message):
        predict(function)
    assert set((tmp_path / "out").iterdir()) == set(parts_of(tmp_path / "out"))
