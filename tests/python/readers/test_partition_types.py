"""The types of "key=value" folders, found or stated."""

import datetime
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr


def write(folder, *values):
    for i, value in enumerate(values):
        (folder / f"at={i}" / f"key={value}").mkdir(parents=True)
        pq.write_table(pa.table({"id": [i]}), folder / f"at={i}" / f"key={value}" / "a.parquet")
    return folder


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["01", "02", "01"], [1, 2, 1]), (["007", "7"], ["007", "7"]), (["0", "-0"], ["0", "-0"])],
)
def test_a_key_is_text_where_two_spellings_give_one_number(tmp_path, names, expected):
    assert [row["key"] for row in hr.read_parquet(write(tmp_path, *names))] == expected


@pytest.mark.parametrize(
    ("types", "names", "expected"),
    [
        (["string", str, pa.string()], ["007", "8"], pa.array(["007", "8"])),
        (["int16", np.int16, pa.int16()], ["007", "8"], pa.array([7, 8], pa.int16())),
        (["float32", pa.float32()], ["0.1", "2"], pa.array([0.1, 2], pa.float32())),
        ([bool], ["false", "True"], pa.array([False, True])),
        (
            ["date", datetime.date, pa.date32()],
            ["1970-01-02", "1970-01-03"],
            pa.array([1, 2], pa.date32()),
        ),
        (
            ["datetime64[ms]", pa.timestamp("ms")],
            ["1970-01-01 00%3A00%3A01", "1970-01-01T01:00:02+01:00"],
            pa.array([1000, 2000], pa.timestamp("ms")),
        ),
    ],
)
def test_a_stated_type_gives_the_values_and_serves_filters(tmp_path, types, names, expected):
    write(tmp_path, *names, "__HIVE_DEFAULT_PARTITION__")
    wanted = hr.from_arrow(pa.table({"key": expected}))
    for kind in types:
        dataset = hr.read_parquet(tmp_path, columns=["key"], partition_types={"key": kind})
        assert dataset.schema == wanted.schema
        assert list(pickle.loads(pickle.dumps(dataset))) == [*wanted, {"key": None}]
    filters = [("key", ">", expected[0].as_py())]
    kept = hr.read_parquet(tmp_path, filters=filters, partition_types={"key": types[0]})
    assert [row["id"] for row in kept] == [1]


@pytest.mark.parametrize(
    ("types", "error", "cause"),
    [
        (
            {"key": "int8"},
            hr.DataError,
            "a.parquet' lies in the partition key=300, which is no int8",
        ),
        ({"key": "date"}, hr.DataError, "which is no datetime64"),
        ({"zip": "string"}, hr.ArgumentError, "lies in a folder 'zip=...'"),
        ({"key": "list<int8>"}, hr.ArgumentError, "cannot be list<int8>"),
        ({"id": "string"}, hr.ArgumentError, "the files hold that column themselves"),
        (["key"], hr.ArgumentError, "must be a dict"),
    ],
)
def test_a_type_that_cannot_apply_is_refused(tmp_path, types, error, cause):
    with pytest.raises(error, match=cause):
        hr.read_parquet(write(tmp_path / "id=1", 300), partition_types=types)
