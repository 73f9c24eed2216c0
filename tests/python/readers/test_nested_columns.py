"""Lists of lists, maps and `nested=True`. Expected values are pyarrow's."""

import datetime
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from nested_tables import expected_rows, loaded_rows, nested_table, plain
from sample_files import parquet_dataset

TABLE = nested_table(150)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    file = tmp_path_factory.mktemp("nested") / "table.parquet"
    pq.write_table(TABLE, file, row_group_size=64, data_page_size=64, write_batch_size=8)
    return file


def test_nested_gives_plain_values_in_every_order(path, shuffle):
    dataset = pickle.loads(pickle.dumps(hr.read_parquet(path, nested=True)))
    assert {name: str(field) for name, field in dataset.schema.items()} == dict.fromkeys(
        TABLE.column_names, "nested"
    )
    assert loaded_rows(dataset, shuffle=shuffle) == expected_rows(TABLE)


def test_a_scan_can_start_at_any_row(path):
    dataset = hr.read_parquet(path, nested=True)
    assert [dataset[row] for row in range(0, 150, 7)] == expected_rows(TABLE)[::7]


def test_by_default_each_leaf_is_a_column_and_a_map_is_a_dict(path):
    dataset = hr.read_parquet(path)
    assert {name: str(field) for name, field in dataset.schema.items()} == {
        "boxes": "float32[?, ?]",
        "cubes": "int16[?, ?, ?]",
        "words": "nested",
        "blobs": "nested",
        "tags": "nested",
        "turns.role": "list<string>",
        "turns.scores": "float32[?, ?]",
        "deep.id": "int32",
        "deep.by": "nested",
    }
    for row, whole in zip(dataset, expected_rows(TABLE), strict=True):
        turns, deep = whole.pop("turns"), whole.pop("deep")
        for name in ("role", "scores"):
            whole[f"turns.{name}"] = turns and [turn and turn[name] for turn in turns]
        assert plain(row) == whole | {f"deep.{name}": deep and deep[name] for name in ("id", "by")}


def test_a_rectangle_is_one_array_and_other_rows_are_lists_of_arrays(tmp_path):
    rows = [[[1, 2], [3, 4], [5, 6]], [[1], [2, 3]], [], [[], []], [[1, None], None]]
    dataset = parquet_dataset(tmp_path, {"x": pa.array(rows, pa.list_(pa.list_(pa.uint8())))})
    square, ragged, empty, hollow, holed = dataset.head()["x"]
    assert [(it.dtype, it.shape) for it in (square, *ragged, empty, hollow)] == [
        (np.uint8, shape) for shape in [(3, 2), (1,), (2,), (0, 0), (2, 0)]
    ]
    assert holed == rows[-1]
    batch = next(iter(hr.Loader(dataset, batch_size=2, output="torch")))
    assert batch["x"][0].sum().item() == 21
    assert batch["x"][1][1].numel() == 2


def test_a_null_row_of_numbers_is_bad_until_it_is_filled(tmp_path):
    dataset = parquet_dataset(tmp_path, {"x": [[[1, None], [3, 4]], None, [None, [5]]]})
    with pytest.raises(hr.DataError, match="'x' is null in row 1 of .*fill_null"):
        loaded_rows(dataset)
    filled = loaded_rows(dataset.fill_null("x", 9))
    assert [row["x"] for row in filled] == [[[1, 9], [3, 4]], [], [[], [5]]]


def test_text_that_is_not_utf8_is_a_bad_row(tmp_path):
    texts = pa.array([b"a", b"\xff", b"c"]).view(pa.string())
    lists = pa.ListArray.from_arrays([0, 1, 2, 3], pa.ListArray.from_arrays([0, 1, 2, 3], texts))
    with pytest.raises(hr.DataError, match="'x' in row 1 .*not UTF-8"):
        loaded_rows(parquet_dataset(tmp_path, {"x": lists}))


def test_nested_leaves_scalars_tensors_and_images_as_they_are():
    day = datetime.datetime(2024, 5, 6, 7)
    table = pa.table(
        {
            "ids": [[1, 2], []],
            "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
            "image": [{"bytes": b"a", "path": "a.png"}] * 2,
            "seen": pa.array([[day], []], pa.list_(pa.timestamp("ns"))),
            "meta": [{"language": "de"}, {"language": "fr"}],
        }
    )
    dataset = hr.from_arrow(table, nested=True)
    batch = dataset.head()
    assert list(batch) == table.column_names
    assert (batch["ids"], batch["image"]) == ([[1, 2], []], [b"a", b"a"])
    assert (batch["vector"].shape, plain(batch["seen"])) == ((2, 2), [[day], []])
    assert dataset.filter([("meta.language", "==", "fr")])[0]["meta"] == {"language": "fr"}
    assert dataset.pad("ids", 3).head()["ids"].tolist() == [[1, 2, 0], [0, 0, 0]]
    assert isinstance(dataset.cast("ids", "int64").head()["ids"], hr.Ragged)


def test_a_map_whose_keys_are_no_single_values_is_a_list_of_entries():
    table = pa.table({"m": pa.array([[([1, 2], "a")]], pa.map_(pa.list_(pa.int8()), pa.string()))})
    assert hr.from_arrow(table)[0] == {"m": [{"key": [1, 2], "value": "a"}]}


@pytest.mark.parametrize("nested", [False, True])
def test_files_with_other_numbers_or_only_empty_lists_are_read_together(tmp_path, nested):
    parts = [[[]], [[[1, 2]]], [[[0.5], [1.5]]], [[[]]]]
    for index, rows in enumerate(parts):
        pq.write_table(pa.table({"x": rows}), tmp_path / f"{index}.parquet")
    dataset = hr.read_parquet(tmp_path, nested=nested)
    assert str(dataset.schema["x"]) == ("nested" if nested else "float64[?, ?]")
    assert loaded_rows(dataset) == [{"x": rows[0]} for rows in parts]


def test_concat_widens_nested_numbers():
    both = hr.concat([hr.from_arrow(pa.table({"x": [[[value]]]})) for value in (1, 0.5)])
    assert [(row.dtype, row.item()) for row in both.head()["x"]] == [(float, 1), (float, 0.5)]


@pytest.mark.parametrize("other", [{}, {"x": [[1]]}])
def test_a_nested_column_that_differs_between_files_is_an_error_only_if_read(tmp_path, other):
    pq.write_table(pa.table({"id": [0], "x": [[[1]]]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"id": [1], **other}), tmp_path / "b.parquet")
    assert loaded_rows(hr.read_parquet(tmp_path).select("id")) == [{"id": 0}, {"id": 1}]
    with pytest.raises(hr.ArgumentError, match="'x'.*b.parquet"):
        loaded_rows(hr.read_parquet(tmp_path))


@pytest.mark.parametrize("writer", ["pandas", "duckdb", "polars", "datasets"])
def test_files_of_other_writers_equal_pyarrows_reading(tmp_path, writer):
    library = pytest.importorskip(writer)
    table, file = TABLE.select(["boxes", "cubes", "words", "turns"]), tmp_path / "t.parquet"
    if writer == "pandas":
        library.DataFrame(table.to_pylist()).to_parquet(file)
    elif writer == "duckdb":
        library.from_arrow(TABLE).write_parquet(str(file))
    elif writer == "polars":
        library.from_arrow(table).write_parquet(file)
    else:
        library.Dataset(table).to_parquet(file)
    expected = expected_rows(pq.read_table(file))
    assert loaded_rows(hr.read_parquet(file, nested=True)) == expected
    assert [plain(row["cubes"]) for row in hr.read_parquet(file)] == [r["cubes"] for r in expected]


@pytest.mark.parametrize("rows", [3, 2500])
def test_polars_structs_of_strings_come_from_memory(rows):
    polars = pytest.importorskip("polars")
    turns = [{"role": f"a role with a long name, {i}"} for i in range(rows)]
    frame = polars.DataFrame({"one": turns, "many": [[turn] * 2 for turn in turns]})
    assert loaded_rows(hr.from_arrow(frame, nested=True), 512) == frame.to_dicts()


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ([[[1, 2], [3, 4]], [[5, 6], [7, 8]]], "float32[2, 2]"),
        ([[1, 2, 3, 4], [5, 6, 7, 8]], "float32[2, 2]"),
        ([[[1, 2], [3, 4], [5, 6]], [], [[7, 8]]], "float32[?, 2]"),
        ([[1, 2, 3, 4, 5, 6], [], [7, 8]], "list<float32[2]>"),
    ],
)
def test_cast_makes_tensors_of_lists(rows, kind, nested):
    column = hr.from_arrow(pa.table({"x": rows}), nested=nested).cast("x", kind).cache()
    values = next(iter(hr.Loader(column, batch_size=3)))["x"]
    if kind != "float32[2, 2]":
        assert values.offsets.tolist() == [0, 3, 3, 4]
        values = values.values[None].reshape(2, 2, 2)
    np.testing.assert_array_equal(values, np.arange(1, 9, dtype="f4").reshape(2, 2, 2), strict=True)


@pytest.mark.parametrize("nested", [False, True])
def test_a_plain_cast_keeps_each_rows_shape(nested):
    dataset = hr.from_arrow(pa.table({"x": [[[1, 2]], [[3], [4, 300]]]}), nested=nested)
    first, second = dataset.cast("x", "float16").head()["x"]
    assert [(it.dtype, it.tolist()) for it in (first, *second)] == [
        (np.float16, values) for values in ([[1, 2]], [3], [4, 300])
    ]
    with pytest.raises(hr.DataError, match="300 in row 1 .*uint8"):
        loaded_rows(dataset.cast("x", "uint8"))


@pytest.mark.parametrize(
    ("good", "bad", "why"),
    [
        ([[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4], [5, 6]], "3 items along axis 0"),
        ([[1, 2, 3], [4, 5, 6]], [[1, 2, 3, 4], [5, 6]], "4 items along axis 1"),
        ([[1, 2, 3], [4, 5, 6]], [[1, 2, 3], None], "lists is null"),
        ([1, 2, 3, 4, 5, 6], [1, 2, 3], "3 numbers"),
    ],
)
def test_a_row_that_does_not_fit_the_cast_is_bad(good, bad, why):
    dataset = hr.from_arrow(pa.table({"x": [good, bad, good]})).cast("x", "int8[2, 3]")
    with pytest.raises(hr.DataError, match=f"cast column 'x' .* row 1 of .*{why}"):
        loaded_rows(dataset)
    with pytest.warns(UserWarning, match=why):
        rows = loaded_rows(dataset, on_error="skip", shuffle=True)
    assert rows == [{"x": [[1, 2, 3], [4, 5, 6]]}] * 2


def test_nulls_pass_through_a_cast_and_pad_names_the_cast():
    dataset = hr.from_arrow(pa.table({"x": [[[1, None]], None]}))
    with pytest.raises(hr.ArgumentError, match=r"cast\('x', 'float32\[\?, 4\]'\)"):
        dataset.pad("x", 2)
    with pytest.raises(hr.ArgumentError, match=r"int64\[\?, \?\], to int8\[2\]"):
        dataset.cast("x", "int8[2]")
    padded = dataset.cast("x", "int8[?, 2]").fill_null("x", 7).pad("x", 2, -1)
    assert padded.head()["x"].tolist() == [[[1, 7], [-1, -1]], [[-1, -1], [-1, -1]]]


def test_notes_in_a_folder_are_passed_over_but_no_data_file_is(tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "a.parquet")
    for name in ("README.md", "LICENSE", "notes.txt", "info.json"):
        (tmp_path / name).write_text("words")
    assert len(hr.read_parquet(tmp_path)) == 1
    with pytest.raises(hr.DataError, match="README.md"):
        hr.read_parquet([tmp_path / "a.parquet", tmp_path / "README.md"])
    whole = (tmp_path / "a.parquet").read_bytes()
    for name, content in [
        ("b.parquet", b""),
        ("b", b"\0" * 9),
        ("b.log", whole[:-9]),
        ("b.csv", b"x"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(hr.DataError, match=f"/{name}' is truncated"):
            hr.read_parquet(tmp_path)
        (tmp_path / name).unlink()


def test_pandas_unnamed_index_is_a_column_only_if_every_file_has_it(tmp_path):
    pq.write_table(pa.table({"x": [1], "__index_level_0__": [5]}), tmp_path / "a.parquet")
    assert list(hr.read_parquet(tmp_path).schema) == ["x", "__index_level_0__"]
    pq.write_table(pa.table({"x": [2]}), tmp_path / "b.parquet")
    assert loaded_rows(hr.read_parquet(tmp_path)) == [{"x": 1}, {"x": 2}]


def test_list_views_in_memory_keep_their_order():
    views = pa.ListViewArray.from_arrays(
        [4, 0, 1], [2, 3, 1], pa.array(list("abcdef"), pa.string_view())
    )
    table = pa.table({"x": pa.concat_arrays([views] * 400)})
    assert list(hr.from_arrow(table, nested=True)) == table.to_pylist()
