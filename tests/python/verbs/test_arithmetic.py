"""`scale` and `log1p`, against NumPy."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from passes import read_all, rows_of
from told import warnings_of


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "float64"]
)
def test_both_give_numpys_values_as_floats(dtype):
    values = np.random.default_rng(0).uniform(0, 120, (37, 3)).astype(dtype)
    dataset = hr.from_numpy(a=values, b=values[:, 0])
    wide, result = values.astype("float64"), "float64" if dtype == "float64" else "float32"
    scaled = read_all(pickle.loads(pickle.dumps(dataset.scale(["a", "b"], 1 / 255, -0.5))))
    np.testing.assert_array_equal(scaled["a"], (wide * (1 / 255) - 0.5).astype(result), strict=True)
    logs = read_all(dataset.log1p(["a", "b"]))
    np.testing.assert_array_max_ulp(logs["a"], np.log1p(wide).astype(result), 3)
    np.testing.assert_array_equal(logs["b"], logs["a"][:, 0], strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log1p_is_accurate_over_the_whole_range(dtype):
    limits = np.finfo(dtype)
    sizes = (2 ** np.linspace(limits.minexp - 9, limits.maxexp - 0.01, 20_000)).astype(dtype)
    near_pole = -1 + sizes[(sizes > limits.eps) & (sizes < 1)]
    values = np.concatenate([sizes, -sizes[sizes < 1], near_pole, dtype([0, limits.max])])
    logs = read_all(hr.from_numpy(x=values).log1p("x"), 10_000)["x"]
    np.testing.assert_array_max_ulp(logs, np.log1p(values.astype(np.longdouble)).astype(dtype), 3)


def test_a_value_without_a_finite_result_is_named_once():
    dataset = hr.from_numpy(x=np.float32([np.nan, np.inf, 1e30, -1, -2, -np.inf]))
    assert warnings_of(read_all, dataset.limit(3).log1p("x"))[1] == []
    logs, said = warnings_of(read_all, dataset.log1p("x"))
    np.testing.assert_array_equal(
        logs["x"][[0, 1, 3, 4, 5]], [np.nan, np.inf, -np.inf, np.nan, np.nan]
    )
    assert ["column 'x' holds -1 in row 3" in text for text in said] == [True]
    assert "in row 2" in warnings_of(read_all, dataset.scale("x", 1e30))[1][0]


def test_nulls_and_lists_pass_through(shuffle):
    table = pa.table({"n": [7, None, 6, 6], "list": [[6, None], None, [], [7, 7, 7]]})
    names = ["n", "list"]
    dataset = hr.from_arrow(table).scale(names, 1, -6).log1p(names).scale(names, 1 / np.log(2))
    rows, said = warnings_of(rows_of, dataset.fill_null(names, -9).cache(), shuffle=shuffle)
    assert [row["n"] for row in rows] == pytest.approx([1, -9, 0, 0])
    assert [np.round(row["list"], 5).tolist() for row in rows] == [[0, -9], [], [], [1, 1, 1]]
    assert said == []
    with pytest.raises(hr.DataError, match="is null in row"):
        read_all(dataset)


def test_each_column_can_have_its_own_numbers_and_each_its_own_cache():
    dataset = hr.from_numpy(a=np.array([10**12 + 1]), b=np.array([2]))
    scaled = dataset.scale({"a": 1, "b": 3}, offset={"a": -(10**12), "b": 1})
    assert rows_of(scaled.cache()) == [{"a": 1, "b": 7}]
    assert [rows_of(dataset.scale("b", k).cache())[0]["b"] for k in (2, 2.5)] == [4, 5]


@pytest.mark.parametrize(
    ("verb", "cause"),
    [
        (lambda rows: rows.log1p("text"), "log1p needs numbers, but column 'text' is string"),
        (lambda rows: rows.scale("day", 2), r"cast\(\) it first"),
        (lambda rows: rows.scale("n"), "takes columns and a factor"),
        (lambda rows: rows.scale("n", float("inf")), "finite factor"),
        (lambda rows: rows.scale("n", 2, {"m": 1}), "offset has the columns"),
    ],
)
def test_wrong_arguments_are_refused(verb, cause):
    with pytest.raises(hr.ArgumentError, match=cause):
        verb(hr.from_arrow(pa.table({"n": [1], "text": ["a"], "day": pa.array([1], pa.date32())})))


@pytest.mark.parametrize(
    "verb", [lambda d: d.scale("x", 2), lambda d: d.log1p("x"), lambda d: d.pad("x", 3)]
)
def test_a_nested_column_gets_advice_that_works(verb):
    boxes = hr.from_arrow(pa.table({"x": [[[0.0] * 4], []]}))
    with pytest.raises(hr.ArgumentError, match=r"cast\('x', 'float32\[\?, 4\]'\)"):
        verb(boxes)
    assert not verb(boxes.cast("x", "float32[?, 4]"))[0]["x"].any()
    sounds = hr.from_numpy(n=np.arange(2)).map(
        lambda row: {"x": np.zeros((8, 1 + row["n"]), "f4")},
        schema={"x": "float32[8, ?]"},
        processes=0,
    )
    with pytest.raises(hr.ArgumentError, match=r"is float32\[8, \?\]. Only .* transpose"):
        verb(sounds)
    turned = sounds.map(lambda row: {"x": row["x"].T}, schema={"x": "float32[?, 8]"}, processes=0)
    assert verb(turned)[1]["x"].shape[1] == 8
