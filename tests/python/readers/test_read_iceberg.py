"""Iceberg tables: their live rows, current metadata, schemas over time and row-level deletes."""

import datetime
import json
import pickle
import shutil
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import transforms, types

import headrace as hr
from command_line import headrace
from lake_tables import (
    commit_iceberg_deletes,
    folder_of,
    iceberg_catalog,
    ids_in,
    position_deletes,
    puffin_deletes,
    sorted_rows,
)
from passes import rows_of
from told import warnings_of


def numbered(first, end):
    return pa.table({"id": np.arange(first, end)})


@pytest.fixture
def create(tmp_path):
    catalog = iceberg_catalog(tmp_path)

    def create(*parts, **properties):
        table = catalog.create_table("db.t", parts[0].schema, properties=properties)
        for part in filter(len, parts):
            table.append(part)
        return table

    return create


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Ids 0 to 29, tagged "first", overwritten by 100 to 159, and deleted from 150 on."""
    catalog = iceberg_catalog(tmp_path_factory.mktemp("iceberg"))
    table = catalog.create_table("db.t", numbered(0, 1).schema)
    table.append(numbered(0, 30))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    table.overwrite(numbered(100, 160))
    table.delete("id >= 150")
    return table


def newest_metadata(table):
    return folder_of(table) / "metadata" / table.metadata_location.rpartition("/")[2]


def test_only_live_rows_are_read(history, shuffle):
    for table in history, history.location(), folder_of(history), history.metadata_location:
        assert ids_in(hr.read_iceberg(table), shuffle=shuffle) == list(range(100, 150))


def test_a_snapshot_is_chosen_by_id_or_name(history):
    for snapshot in "first", history.snapshots()[0].snapshot_id:
        assert ids_in(hr.read_iceberg(history, snapshot=snapshot)) == list(range(30))
    assert len(hr.read_iceberg(history, snapshot="main")) == 50
    for snapshot in 0, "second":
        with pytest.raises(hr.ArgumentError, match="has no snapshot .*'first', 'main'"):
            hr.read_iceberg(history, snapshot=snapshot)


def test_a_pickle_needs_no_package(history, monkeypatch):
    stored = pickle.dumps(hr.read_iceberg(history, filters=[("id", "<", 103)]))
    monkeypatch.setitem(sys.modules, "pyiceberg", None)
    assert ids_in(pickle.loads(stored)) == [100, 101, 102]
    with pytest.raises(ImportError, match=r"headrace\[iceberg\]"):
        hr.read_iceberg(history)


def test_an_empty_table_has_the_types_of_its_files(create):
    schema = pa.schema(
        {
            "id": pa.int32(),
            "at": pa.timestamp("us", "UTC"),
            "price": pa.decimal128(9, 2),
            "key": pa.uuid(),
            "tags": pa.list_(pa.string()),
            "point": pa.struct({"x": pa.float32()}),
        }
    )
    rows = pa.table([pa.nulls(1, field.type) for field in schema], schema=schema)
    dataset = hr.read_iceberg(create(rows[:0]))
    assert (len(dataset), dataset.schema) == (0, hr.from_arrow(rows).schema)


def test_columns_are_found_by_field_id(create):
    old = {"id": 0, "a": 1, "b": 2, "c": 3, "s": {"x": 4, "y": 5}, "l": [{"u": 6}]}
    narrow = pa.Table.from_pylist([old]).set_column(0, "id", pa.array([0], pa.int32()))
    table = create(narrow)
    first = table.current_snapshot().snapshot_id
    table.update_schema().rename_column("a", "z").delete_column("c").delete_column("s.y").commit()
    with table.update_schema() as update:
        update.rename_column("b", "a").rename_column("s.x", "w").rename_column("l.element.u", "v")
        update.add_column("c", types.StringType()).update_column("id", types.LongType())
    assert hr.read_iceberg(table).schema["id"].dtype == "int64"
    new = {"id": 2**40, "z": 7, "a": 8, "s": {"w": 9}, "l": [{"v": 10}], "c": "new"}
    table.append(pa.Table.from_pylist([new]))
    rows = rows_of(hr.read_iceberg(table).fill_null("c", "none"))
    assert sorted_rows(rows) == [
        {"id": 0, "z": 1, "a": 2, "s.w": 4, "l.v": [6], "c": "none"},
        {"id": 2**40, "z": 7, "a": 8, "s.w": 9, "l.v": [10], "c": "new"},
    ]
    assert rows_of(hr.read_iceberg(table, snapshot=first)) == rows_of(hr.from_arrow(narrow))


def test_partitions_may_change_over_time(create):
    def part(first):
        days = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2), None]
        return pa.table(
            {"id": range(first, first + 3), "city": ["a/b %20", "007", None], "day": days}
        )

    table = create(part(0)[:0])
    table.update_spec().add_identity("day").commit()
    table.append(part(0))
    table.update_spec().add_field("city", transforms.IdentityTransform()).commit()
    table.append(part(3))
    expected = hr.from_arrow(table.scan().to_arrow())
    assert sorted_rows(hr.read_iceberg(table)) == sorted_rows(expected)
    assert ids_in(hr.read_iceberg(table, filters=[("city", "==", "007")])) == [1, 4]
    for path in folder_of(table).glob("data/day=2020-01-02/**/*.parquet"):
        path.write_bytes(b"damaged")
    filters = [("day", "==", datetime.date(2020, 1, 1))]
    assert ids_in(hr.read_iceberg(table, filters=filters)) == [0, 3]


def test_files_without_field_ids_need_the_name_mapping(create, tmp_path):
    pq.write_table(numbered(0, 3), tmp_path / "plain.parquet")
    table = create(numbered(0, 0))
    table.add_files([str(tmp_path / "plain.parquet")])
    table.update_schema().rename_column("id", "n").commit()
    assert [row["n"] for row in hr.read_iceberg(table)] == [0, 1, 2]
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    with pytest.raises(hr.DataError, match="plain.parquet' has no field ids"):
        hr.read_iceberg(table)


def test_older_files_get_a_columns_initial_default(create):
    table = create(numbered(0, 1))
    table.update_schema().add_column("level", types.IntegerType()).commit()
    table.append(pa.table({"id": [1, 2], "level": pa.array([5, None], pa.int32())}))
    metadata = json.loads(newest_metadata(table).read_text())
    metadata["schemas"][-1]["fields"][-1]["initial-default"] = 7
    newest_metadata(table).write_text(json.dumps(metadata))
    assert [row["level"] for row in sorted_rows(hr.read_iceberg(table.location()))] == [7, 5, None]
    assert ids_in(hr.read_iceberg(table.location(), filters=[("level", "==", 5)])) == [1]
    assert ids_in(hr.read_iceberg(table.location(), filters=[("level", "==", 7)])) == [0]


@pytest.mark.parametrize("write", [position_deletes, puffin_deletes])
def test_deletes_by_position_are_applied(create, write):
    table = create(numbered(0, 100), numbered(100, 200), **{"write.parquet.row-group-limit": "13"})
    second, first = (task.file.file_path for task in table.scan().plan_files())
    commit_iceberg_deletes(table, write(table, {first: [0, 12, 13, 99], second: [5]}))
    commit_iceberg_deletes(table, write(table, {first: [1, 13, 64]}))
    live = sorted(table.scan().to_arrow()["id"].to_pylist())
    assert len(live) == 193
    assert ids_in(hr.read_iceberg(table), shuffle=True) == live
    assert ids_in(hr.read_iceberg(table, filters=[("id", ">", 60)])) == [i for i in live if i > 60]
    commit_iceberg_deletes(table, write(table, {first: [100]}))
    with pytest.raises(hr.DataError, match="deletes a row that .* does not have"):
        hr.read_iceberg(table)


def test_equality_deletes_are_refused(create, tmp_path):
    table = create(numbered(0, 3))
    pq.write_table(numbered(0, 1), tmp_path / "deletes.parquet")
    commit_iceberg_deletes(table, tmp_path / "deletes.parquet", "EQUALITY_DELETES")
    with pytest.raises(hr.DataError, match="has equality deletes.*compact"):
        hr.read_iceberg(table)


def test_the_current_metadata_is_not_guessed(create):
    table = create(numbered(0, 3), numbered(3, 5))
    folder = folder_of(table) / "metadata"
    (earlier,) = folder.glob("00001-*.json")
    shutil.copy(earlier, folder / "00002-failed.metadata.json")
    with pytest.raises(hr.ArgumentError, match="cannot tell which of .*00002-failed"):
        hr.read_iceberg(table.location())
    (folder / "version-hint.text").write_text(newest_metadata(table).name)
    assert len(hr.read_iceberg(table.location())) == 5
    table.append(numbered(5, 6))
    assert len(hr.read_iceberg(table.location())) == 6
    table.catalog.drop_table("db.t")
    create(numbered(0, 1))
    with pytest.raises(hr.ArgumentError, match="cannot tell which"):
        hr.read_iceberg(table.location())
    with pytest.raises(hr.NotFoundError, match="is no Iceberg table"):
        hr.read_iceberg(folder)


def test_read_parquet_says_that_it_is_a_table(history):
    folder = folder_of(history)
    with pytest.raises(hr.DataError, match="is an Iceberg table"):
        hr.read_parquet(folder)
    for path in folder / "data", folder / "**/*.parquet", next(folder.glob("data/*")):
        said = warnings_of(hr.read_parquet, path)[1]
        assert [f"read_iceberg('{folder}')" in text for text in said] == [True]


def test_inspect_shows_the_live_rows(history):
    for path in folder_of(history), newest_metadata(history):
        assert headrace("inspect", path).stdout.startswith("Format   iceberg\nRows     50\n")


def test_a_struct_whose_members_changed_names_the_option_that_reads_it(create):
    table = create(pa.table({"user": [{"old": 1}]}))
    table.update_schema().rename_column("user.old", "new").commit()
    with pytest.raises(hr.ArgumentError, match="nested=False .* other members than the table's in"):
        rows_of(hr.read_iceberg(table, nested=True))
    assert rows_of(hr.read_iceberg(table)) == [{"user.new": 1}]
