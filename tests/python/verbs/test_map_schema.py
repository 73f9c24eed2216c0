"""What a mapped function may return, `schema=`, and functions that open files."""

import pickle
import sqlite3

import numpy as np
import pytest
import torch

import headrace as hr
from passes import read_all

ROWS = 40


@pytest.fixture
def numbers():
    return hr.from_numpy(i=np.arange(ROWS))


def column_of(numbers, make, **options):
    return numbers.map(lambda row: {"x": make(int(row["i"]))}, processes=0, **options)


VARYING = {
    "uint8[?, ?]": lambda i: np.full((2 + i, 3 + i), i, np.uint8),
    "float32[80, ?]": lambda i: torch.full((80, 1 + i), i / 2),
    "bool[?, ?, 5]": lambda i: np.ones((i % 4, 2 + i, 5), bool),
    "list<int16[4]>": lambda i: np.ones((i % 3, 4), np.int16),
    "nested": lambda i: [{"id": 2**63 + k, "tag": [None, "é", b"\0", 0.5, True]} for k in range(i)],
    "nested arrays": lambda i: {"boxes": np.ones((i % 3, 4)).T, 7: [np.arange(i)]},
}


@pytest.mark.parametrize("name", VARYING)
def test_values_that_vary_come_back_as_they_were_returned(numbers, name):
    dataset = column_of(numbers, VARYING[name], random=False)
    assert str(dataset.schema["x"]) == name
    for rows in (dataset, dataset.cache()):
        for batch in hr.Loader(rows, batch_size=9, shuffle=True):
            values = batch["x"].to_list() if name.startswith("list") else batch["x"]
            for value, i in zip(values, batch.ids.tolist(), strict=True):
                expected = VARYING[name](i)
                np.testing.assert_equal(value, np.asarray(expected) if "[" in name else expected)
                assert "[" not in name or value.dtype == np.asarray(expected).dtype


def test_tuples_become_lists_and_their_arrays_tensors(numbers):
    dataset = column_of(numbers, lambda i: ("name", np.arange(i), np.float32(0.5)))
    name, array, half = next(iter(hr.Loader(dataset, batch_size=4, output="torch")))["x"][3]
    assert (name, half) == ("name", 0.5)
    assert torch.equal(array, torch.arange(3))


def test_a_nested_value_is_copied_before_the_next_row_changes_it(numbers):
    shared = {"seen": []}
    dataset = column_of(numbers, lambda i: shared.update(seen=[i]) or shared)
    assert read_all(dataset)["x"] == [{"seen": [i]} for i in range(ROWS)]


def test_map_batches_returns_a_list_of_masks(numbers):
    dataset = numbers.map_batches(
        lambda batch: {"x": [np.ones((i + 1, i + 2)) for i in batch["i"]]}, processes=0
    )
    assert [x.shape for x in read_all(dataset)["x"]] == [(i + 1, i + 2) for i in range(ROWS)]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        (("uint8", (None, None)), "uint8[?, ?]"),
        ((np.float32, [-1, 4]), "list<float32[4]>"),
        ((torch.int16, 3), "int16[3]"),
        ("float32[?, 4]", "list<float32[4]>"),
        (np.dtype("int32"), "int32"),
        (float, "float64"),
        (str, "string"),
        (bytes, "bytes"),
        (list[int], "list<int64>"),
        (list[str], "list<string>"),
        (list[dict], "nested"),
        (dict, "nested"),
        (hr.Field("float32", (2, 3)), "float32[2, 3]"),
        (hr.Field("list<string>", ()), "list<string>"),
    ],
)
def test_a_full_schema_is_taken_without_a_call(numbers, spelling, name):
    calls = []

    def function(row):
        calls.append(row)
        return {"x": 1}

    assert str(numbers.map(function, schema={"x": spelling}, processes=0).schema["x"]) == name
    assert calls == []


def test_a_schema_may_name_only_the_columns_that_need_it(numbers):
    def add_mask(row):
        return {**row, "mask": np.ones((2, 2 + row["i"] // 30))}

    with pytest.raises(hr.DataError, match=r"column 'mask'.*\[2, 2\], and now \[2, 3\].*schema="):
        read_all(numbers.map(add_mask, processes=0))
    rows = read_all(numbers.map(add_mask, schema={"mask": ("uint8", (2, None))}, processes=0))
    assert rows["i"].tolist() == list(range(ROWS))
    assert (rows["mask"][-1].dtype, rows["mask"][-1].shape) == (np.uint8, (2, 3))


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (["x"], "schema must be a dict"),
        ({"x": "flaot32"}, "schema= for column 'x'.*flaot32"),
        ({"x": ("uint8", (0, None))}, "schema= for column 'x'.*positive"),
        ({"x": {"boxes": "float32"}}, "'nested' for lists and dicts"),
        ({"x": "int64", "y": "int64"}, "declares 'y', but the function returns"),
    ],
)
def test_a_wrong_schema_is_refused(numbers, schema, message):
    with pytest.raises(hr.ArgumentError, match=message):
        column_of(numbers, int, schema=schema)


def holding_itself(_i):
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("make", "schema", "message"),
    [
        (holding_itself, None, "limit of 128 levels"),
        (lambda i: {"n": 2**70}, None, "over 64 bits"),
        (lambda i: {"set": {i}}, None, "is no number"),
        (lambda i: np.ones((2, i)), {"x": "float32[3, ?]"}, r"\[3, \?\], and now \[2, 0\]"),
        (lambda i: np.full((1, 1), 0.5), {"x": "uint8[?, ?]"}, "it is uint8, and now"),
    ],
)
def test_what_fits_no_column_names_the_schema(numbers, make, schema, message):
    with pytest.raises(hr.DataError, match=f"column 'x'.*{message}.*schema="):
        read_all(column_of(numbers, make, schema=schema))


@pytest.mark.parametrize("verb", ["map", "map_batches"])
def test_nested_columns_pass_through_whatever_the_first_rows_hold(numbers, verb):
    def make(i):
        late = i >= 30
        return {
            "none": {"a": i} if late else None,
            "number": "text" if late else i,
            "mask": np.ones((2, 3 if late else 2), np.uint8),
        }

    schema = {"none": "nested", "number": "nested", "mask": "uint8[?, ?]"}
    first = numbers.map(lambda row: make(int(row["i"])), schema=schema, processes=0)
    second = getattr(first, verb)(lambda row: {**row}, processes=0)
    assert second.schema == first.schema
    np.testing.assert_equal(list(second), [make(i) for i in range(ROWS)])


@pytest.mark.parametrize("processes", [0, 1])
def test_a_function_may_open_a_handle_when_it_is_first_called(numbers, processes):
    class Lazy:
        connection = None

        def __call__(self, row):
            self.connection = self.connection or sqlite3.connect(":memory:")
            return {"x": self.connection.execute("select 2 * ?", [int(row["i"])]).fetchone()[0]}

    lazy = Lazy()
    first, second = (numbers.map(lazy, processes=processes) for _ in range(2))
    assert read_all(second)["x"].tolist() == list(range(0, 2 * ROWS, 2))
    assert pickle.loads(pickle.dumps(first)).schema == first.schema


def test_a_trial_leaves_the_classes_and_globals_of_the_main_script_alone(run_python):
    program = """
        import sqlite3
        handle, factor = None, 1
        class Lazy:
            def __call__(self, row):
                global handle
                handle = handle or sqlite3.connect(":memory:")
                return {"x": factor}
        for _ in range(2):
            hr.from_numpy(i=range(3)).map(Lazy())
        factor = 2
        print(handle, Lazy()({}))
    """
    assert run_python(program) == "None {'x': 2}"
