"""Hive partitions, and filters on them and on the files' columns."""

import datetime
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import ids, read_all, rows_of

DAY = datetime.date(2024, 1, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    row = np.arange(600)
    table = pa.table(
        {
            "row": row,
            "big": pa.array(row.astype(np.uint64) + np.uint64(2**63 - 300)),
            "score": pa.array(np.where(row % 50 == 0, np.nan, row / 4), mask=row % 7 == 0),
            "word": [None if i % 11 == 0 else "abc"[i % 3] for i in row],
            "day": [DAY + datetime.timedelta(int(i) // 10) for i in row],
            "moment": np.datetime64("2024-01-01", "ms") + row * 1000,
            "tokens": [[int(i)] * (i % 3) for i in row],
            "year": 2022 + row // 200,
            "city": [("São Paulo", "a/b=c")[i % 2] for i in row],
        }
    )
    folder = tmp_path_factory.mktemp("lr=0.1") / "events"
    pq.write_to_dataset(
        table, folder, ["year", "city"], row_group_size=16, basename_template="{i}.parquet"
    )
    return folder


def test_partitions_are_columns(folder, shuffle):
    columns = ["row", "city", "year"]
    assert list(hr.read_parquet(folder).schema)[-3:] == ["tokens", "year", "city"]
    expected = pq.read_table(folder, columns=columns).to_pylist()
    assert rows_of(hr.read_parquet(folder, columns=columns), 50, shuffle=shuffle) == expected


@pytest.mark.parametrize(
    "pattern", ["year=2023/city=a%2Fb%3Dc", "*2023/city=a*/*", "year=2023/city=a%2Fb%3Dc/0.parquet"]
)
def test_partitions_are_columns_also_when_one_file_matches(folder, pattern):
    rows = rows_of(hr.read_parquet(folder / pattern).select(["year", "city"]), 100)
    assert rows == [{"year": 2023, "city": "a/b=c"}] * 100


def test_the_default_partition_is_null(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "k": [5, None]}), tmp_path, ["k"])
    assert read_all(hr.read_parquet(tmp_path).fill_null("k", -1))["k"].tolist() == [5, -1]
    assert len(hr.read_parquet(tmp_path, filters=[("k", "!=", None)])) == 1


@pytest.mark.parametrize(
    "filters",
    [
        [("year", "=", 2023)],
        [("year", ">", 2030)],
        [("row", ">=", 123), ("row", "<", 457), ("city", "!=", "São Paulo")],
        [("row", "in", [5, 77, 599, 1000])],
        [("row", "not in", {1, 2})],
        [("row", "<", 10.5)],
        [("big", ">", np.uint64(2**63 + 1))],
        [("score", "!=", 2.0)],
        [("score", "<=", 30)],
        [("score", "in", [np.nan, 1.0])],
        [("word", "not in", ["a"])],
        [("word", ">", "a")],
        [("day", "==", datetime.date(2024, 1, 31))],
        [("moment", "<", datetime.datetime(2024, 1, 1, 0, 1, 0, 500))],
        [[("year", "=", 2022), ("word", "=", "b")], [("row", ">", 590)]],
    ],
    ids=str,
)
def test_filters_keep_the_rows_that_pyarrow_keeps(folder, shuffle, filters):
    columns = ["row", "tokens", "city"]
    expected = pq.read_table(folder, columns=columns, filters=filters).to_pylist()
    dataset = pickle.loads(pickle.dumps(hr.read_parquet(folder, columns=columns, filters=filters)))
    assert (len(dataset), list(dataset.schema)) == (len(expected), columns)
    if expected:
        assert rows_of(dataset, 50, shuffle=shuffle) == expected


def test_a_filter_can_drop_nulls_and_errors_name_the_row_in_its_file(folder):
    words = hr.read_parquet(folder, columns=["word"], filters=("word", "!=", None))
    assert len(read_all(words)["word"]) == 600 - 55
    later = hr.read_parquet(folder, columns=["word"], filters=[("row", ">", 0)])
    with pytest.raises(hr.DataError, match="'word' is null in row 11 of .*2022"):
        read_all(later)


def test_partitions_that_are_filtered_out_are_never_opened(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1], "k": [1]}), tmp_path, ["k"])
    (tmp_path / "k=0").mkdir()
    (tmp_path / "k=0" / "torn.parquet").write_bytes(b"PAR1")
    assert rows_of(hr.read_parquet(tmp_path, filters=[("k", "=", 1)])) == [{"x": 1, "k": 1}]


def test_other_filters_are_other_data_to_the_cache_and_to_a_cursor(folder):
    first, second = (
        hr.read_parquet(folder, columns=["row"], filters=[("row", "=", i)]) for i in (3, 5)
    )
    assert (rows_of(first.cache()), rows_of(second.cache())) == ([{"row": 3}], [{"row": 5}])
    loader = hr.Loader(first, batch_size=1)
    assert ids(loader) == [0]
    with pytest.raises(hr.CursorError):
        hr.Loader(second, batch_size=1).load_state_dict(loader.state_dict())


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ([("nope", "=", 1)], "no column 'nope'"),
        ([("row", "~", 1)], "'~' is no comparison"),
        ([("row", "=", "1")], "'1' does not suit column 'row'"),
        ([("year", "=", "2023")], "'2023' does not suit column 'year'"),
        ([("day", ">=", "2020-06-01")], "does not suit column 'day'.* give a datetime.date"),
        ([("row", "<", None)], "None does not suit"),
        ([("row", "in", 3)], "must be a list"),
        ([("tokens", "=", 1)], "one value in each row"),
        ([("row", 1)], "is no .column, comparison, value."),
        ([[]], "is no .column, comparison, value."),
        ("row > 1", "must be a list such as"),
    ],
)
def test_a_wrong_filter_is_named(folder, filters, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.read_parquet(folder, filters=filters)


def test_a_filter_goes_by_the_files_column_where_folders_have_its_name(tmp_path):
    for folder, value in ("y=1", 5), ("y=2", 6):
        (tmp_path / folder).mkdir()
        pq.write_table(pa.table({"y": [value]}), tmp_path / folder / "a.parquet")
    assert rows_of(hr.read_parquet(tmp_path, filters=[("y", "==", 6)])) == [{"y": 6}]
