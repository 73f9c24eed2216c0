"""Delta tables: their live rows, partitions, schemas over time and deletion vectors."""

import datetime
import decimal
import json
import pickle
import shutil
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake

import headrace as hr
from command_line import assert_fails, headrace
from lake_tables import commit_to_delta, delete_from_delta_file, delta_actions, ids_in, sorted_rows
from passes import rows_of, steps
from told import warnings_of


def numbered(first, end):
    ids = np.arange(first, end)
    return pa.table({"id": ids, "part": ids % 3})


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Ids 0 to 29, overwritten by 100 to 159, of which those from 150 on are deleted."""
    folder = tmp_path_factory.mktemp("delta") / "a table"
    write_deltalake(folder, numbered(0, 30), partition_by=["part"])
    write_deltalake(folder, numbered(100, 160), partition_by=["part"], mode="overwrite")
    DeltaTable(folder).delete("id >= 150")
    return folder


def test_only_live_rows_are_read(history, shuffle):
    expected = numbered(100, 150).to_pylist()
    assert sorted_rows(rows_of(hr.read_delta(history), shuffle=shuffle)) == expected


def test_a_version_is_chosen_by_number_time_or_table(history):
    loaded = DeltaTable(history, version=1)
    assert ids_in(hr.read_delta(history.as_uri(), version=0)) == list(range(30))
    assert ids_in(hr.read_delta(loaded)) == list(range(100, 160))
    assert len(hr.read_delta(loaded, version=2)) == 50
    assert loaded.version() == 1
    assert len(hr.read_delta(history, version=datetime.datetime(2200, 1, 1))) == 50
    with pytest.raises(hr.ArgumentError, match="no version 3; its latest is 2"):
        hr.read_delta(history, version=3)
    with pytest.raises(hr.ArgumentError, match="did not exist yet"):
        hr.read_delta(history, version=datetime.datetime(2000, 1, 1))


def test_a_pickle_needs_no_package_and_ignores_later_commits(history, tmp_path, monkeypatch):
    folder = shutil.copytree(history, tmp_path / "a copy")
    stored = pickle.dumps(hr.read_delta(folder, columns=["id"], filters=[("part", "==", 0)]))
    shutil.rmtree(folder / "_delta_log")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert ids_in(pickle.loads(stored)) == list(range(102, 150, 3))
    with pytest.raises(ImportError, match=r"headrace\[delta\]"):
        hr.read_delta(history)


def test_partitions_have_the_logs_values_and_types(tmp_path):
    columns = {
        "zip": ["007", "a/b %20c=é", None],
        "id": [0, 1, 2],
        "small": pa.array([1, None, -3], pa.int8()),
        "flag": [True, False, True],
        "share": pa.array([0.1, 2.5, 3], pa.float32()),
        "price": [decimal.Decimal("1.25")] * 3,
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        "at": pa.array([1, 2, 3], pa.timestamp("us", "UTC")),
    }
    write_deltalake(tmp_path, pa.table(columns), partition_by=[it for it in columns if it != "id"])
    dataset, expected = hr.read_delta(tmp_path), hr.from_arrow(pa.table(columns))
    assert list(dataset.schema.items()) == list(expected.schema.items())
    assert sorted_rows(dataset) == list(expected)
    # A file that is passed over is never opened.
    for path in tmp_path.glob("zip=007/**/*.parquet"):
        path.write_bytes(b"damaged")
    for test in (
        ("day", ">", datetime.date(2020, 1, 1)),
        ("share", ">", 1),
        ("zip", "not in", ["007"]),
    ):
        assert ids_in(hr.read_delta(tmp_path, filters=[test])) == [1, 2]


def test_an_added_column_is_null_in_older_files(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [0]}))
    later = {"id": 1, "tags": ["a"], "point": {"x": 1.5}}
    write_deltalake(tmp_path, pa.Table.from_pylist([later]), mode="append", schema_mode="merge")
    assert sorted_rows(hr.read_delta(tmp_path)) == [
        {"id": 0, "tags": None, "point.x": None},
        {"id": 1, "tags": ["a"], "point.x": 1.5},
    ]
    assert list(hr.read_delta(tmp_path, version=0).schema) == ["id"]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_found_after_renames_and_drops(tmp_path, mode):
    rows = pa.table({"a": [1], "b": [2], "c": [3], "s": [{"x": 4}], "p": ["q"]})
    write_deltalake(
        tmp_path, rows, partition_by=["p"], configuration={"delta.columnMapping.mode": mode}
    )
    assert rows_of(hr.read_delta(tmp_path).select(["a", "b"]).cache()) == [{"a": 1, "b": 2}]
    (metadata,) = delta_actions(tmp_path, "metaData")
    schema = json.loads(metadata["schemaString"])
    a, b, c, s, p = schema["fields"]
    a["name"], b["name"], p["name"], s["type"]["fields"][0]["name"] = "b", "a", "key", "y"
    c["metadata"] = {"delta.columnMapping.id": 9, "delta.columnMapping.physicalName": "col-new"}
    metadata["configuration"]["delta.columnMapping.maxColumnId"] = "9"
    metadata.update(schemaString=json.dumps(schema), partitionColumns=["key"])
    commit_to_delta(tmp_path, {"metaData": metadata})
    assert list(hr.read_delta(tmp_path)) == [{"b": 1, "a": 2, "c": None, "s.y": 4, "key": "q"}]
    assert rows_of(hr.read_delta(tmp_path).select(["a", "b"]).cache()) == [{"a": 2, "b": 1}]


def test_an_empty_table_has_its_columns(tmp_path):
    DeltaTable.create(tmp_path, numbered(0, 1).schema, partition_by=["part"])
    dataset = pickle.loads(pickle.dumps(hr.read_delta(tmp_path, filters=[("id", ">", 0)])))
    assert (len(dataset), dataset.schema) == (0, hr.from_arrow(numbered(0, 1)).schema)
    with pytest.raises(hr.NotFoundError, match="is a Delta table"):
        hr.read_parquet(tmp_path)


def test_deletion_vectors_are_applied(tmp_path, shuffle):
    folder = tmp_path / "a table"
    rows = pa.table({"id": np.arange(400), "part": ["a %b"] * 200 + ["c"] * 200})
    write_deltalake(
        folder,
        rows,
        partition_by=["part"],
        configuration={"delta.enableDeletionVectors": "true"},
        writer_properties=WriterProperties(max_row_group_size=37),
    )
    first, second = sorted(delta_actions(folder, "add"), key=lambda it: it["path"])
    dead = [0, 36, 37, *range(70, 120)]
    delete_from_delta_file(folder, first, dead)
    before = hr.Loader(hr.read_delta(folder), batch_size=8).state_dict()
    delete_from_delta_file(folder, second, [199])
    live = sorted(set(range(399)) - set(dead))
    dataset = pickle.loads(pickle.dumps(hr.read_delta(folder)))
    assert ids_in(dataset, shuffle=shuffle) == live
    assert ids_in(hr.read_delta(folder, filters=[("id", ">", 112)])) == list(range(120, 399))
    assert len(hr.read_delta(folder, version=0)) == 400

    loader, resumed = (hr.Loader(dataset, batch_size=8, shuffle=shuffle) for _ in range(2))
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert steps(resumed) == steps(batches)
    with pytest.raises(hr.CursorError, match="other data"):
        resumed.load_state_dict(before)


def test_a_shallow_clone_reads_files_elsewhere(history, tmp_path):
    (tmp_path / "_delta_log").mkdir()
    head = [{kind: delta_actions(history, kind)[0]} for kind in ("protocol", "metaData")]
    added = delta_actions(history, "add")[:3]
    commit_to_delta(
        tmp_path,
        *head,
        *({"add": {**it, "path": f"{history.as_uri()}/{it['path']}"}} for it in added),
    )
    assert ids_in(hr.read_delta(tmp_path)) == list(range(30))


def test_what_cannot_be_read_is_named(history, tmp_path):
    with pytest.raises(hr.NotFoundError, match="is no Delta table"):
        hr.read_delta(tmp_path)
    with pytest.raises(hr.ArgumentError, match="cannot read.* 'az:"):
        hr.read_delta("az://bucket/table")
    folder = shutil.copytree(history, tmp_path / "copy")
    shutil.rmtree(folder / "part=1")
    with pytest.raises(hr.NotFoundError, match="version 0 of .* needs '.*part=1"):
        hr.read_delta(folder, version=0)
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    features = {"readerFeatures": ["future"], "writerFeatures": ["future"]}
    commit_to_delta(folder, {"protocol": protocol | features})
    with pytest.raises(hr.DataError, match="future"):
        hr.read_delta(folder)


@pytest.mark.parametrize("path", ["a table", "a table/part=1", "a table/*/*.parquet", "."])
def test_read_parquet_says_that_it_is_in_a_table(history, path):
    dataset, said = warnings_of(hr.read_parquet, history.parent / path)
    assert [f"read_delta('{history}')" in text for text in said] == [True]
    assert warnings_of(pickle.loads, pickle.dumps(dataset))[1] == []


def test_inspect_shows_the_live_rows(history):
    shown = headrace("inspect", history, "--verify")
    assert " ".join(shown.stdout.split()).startswith("Format delta Rows 50 ")
    assert ("All 50 rows are good" in shown.stdout, shown.stderr) == (True, "")
    assert "is a Delta table" in headrace("inspect", history, "--format=parquet").stderr
    assert_fails(headrace("inspect", history.parent, "--format=delta"), 1, "is no Delta table")


def test_plain_files_beside_a_table_get_no_warning(history, tmp_path):
    shutil.copytree(history, tmp_path / "table")
    for name in "data", "metadata":
        (tmp_path / name).mkdir()
    (tmp_path / "metadata" / "1.metadata.json").write_text("{}")
    pq.write_table(numbered(0, 3), tmp_path / "data" / "a.parquet")
    assert warnings_of(hr.read_parquet, tmp_path / "data")[1] == []
