"""`select`, `stack` and `cast`, against NumPy."""

import numpy as np
import pytest
import torch

import headrace as hr
from passes import read_all
from sample_files import parquet_dataset

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def test_select_orders_columns_and_leaves_the_original_alone(table):
    assert list(read_all(table.select(["name", "id"]))) == ["name", "id"]
    assert list(table.schema) == ["id", "half", "name"]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("width", [1, 3, 8, 21])
def test_stack_equals_numpys(tmp_path, width, dtype):
    matrix = np.random.default_rng(0).uniform(0, 127, (3001, width))
    columns = {f"c{i}": matrix[:, i].astype(DTYPES[i % len(DTYPES)]) for i in range(width)}
    names = list(columns)[::-1]
    dataset = parquet_dataset(tmp_path, columns).stack("x", names, dtype)
    assert dataset.schema == {"x": hr.Field(dtype, (width,))}
    expected = np.stack([columns[name].astype(dtype) for name in names], axis=1)
    np.testing.assert_array_equal(read_all(dataset, 999)["x"], expected, strict=True)


def test_a_stacked_column_can_still_be_selected_or_stacked(table):
    dataset = table.stack("x", ["id", "half"], "float32").stack("y", ["half", "x"], "float64")
    columns = read_all(dataset.select(["y", "id"]))
    assert (columns["y"][3].tolist(), columns["id"][3]) == ([1.5, 3, 1.5], 3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_cast_from_every_dtype_equals_numpys(tmp_path, dtype):
    values = np.r_[0, np.random.default_rng(0).uniform(0, 127, 99)]
    columns = {name: values.astype(name) for name in DTYPES}
    cast = read_all(parquet_dataset(tmp_path, columns).cast(DTYPES, dtype))
    for name in DTYPES:
        np.testing.assert_array_equal(cast[name], columns[name].astype(dtype), name, strict=True)


@pytest.mark.parametrize("dtype", ["float32", np.float32, np.dtype("f4"), torch.float32], ids=repr)
def test_a_dtype_may_be_a_name_numpys_or_torchs(table, dtype):
    assert table.cast({"id": dtype}).schema["id"].dtype == "float32"


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(128, "int8"), (-1, "uint64"), (np.nan, "int32"), (2.0**63, "int64"), (70_000, "float16")],
)
def test_a_value_that_does_not_fit_names_its_column_and_row(tmp_path, value, dtype):
    dataset = parquet_dataset(tmp_path, {"a": [0, 0, value]}).cast("a", dtype)
    with pytest.raises(hr.DataError, match=f"'a' holds .* row 2 of .*table.parquet.*fit {dtype}"):
        read_all(dataset)


@pytest.mark.parametrize(
    ("verb", "arguments", "message"),
    [
        ("select", ["idd"], "no column 'idd'.*'id'"),
        ("select", [[]], "at least one column"),
        ("select", [["id", "id"]], "'id' twice"),
        ("select", [{"id", "half"}], "list of names"),
        ("stack", ["x", ["id", "absent"]], "no column 'absent'"),
        ("stack", ["x", []], "at least one column"),
        ("stack", ["x", ["id", "half"]], "'id'.*'half'.*pass a dtype"),
        ("stack", ["x", ["name"]], "'name' is string"),
        ("stack", ["half", ["id"]], "'half' already"),
        ("cast", ["absent", "int8"], "no column 'absent'"),
        ("cast", ["name", "int8"], "'name' is string"),
        ("cast", ["id", "complex64"], "unknown dtype 'complex64'"),
        ("cast", ["id"], "and a dtype"),
    ],
)
def test_a_wrong_argument_is_named_at_once(table, verb, arguments, message):
    with pytest.raises(hr.ArgumentError, match=message):
        getattr(table, verb)(*arguments)
