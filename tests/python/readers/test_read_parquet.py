"""`read_parquet`: values against pyarrow's, paths, and errors."""

import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import join, read_all
from sample_files import ROWS, parquet_dataset

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
CELLS = ["string", "large_string", "binary", "large_binary"]


def every_type(rows=700):
    random = np.random.default_rng(0)
    columns = {"bool": random.random(rows) < 0.5}
    for name in INTEGERS:
        limits = np.iinfo(name)
        columns[name] = random.integers(limits.min, limits.max, rows, name, endpoint=True)
        columns[name][:2] = limits.min, limits.max
    for name in FLOATS:
        columns[name] = random.normal(size=rows).astype(name)
        columns[name][:4] = np.nan, np.inf, -0.0, np.finfo(name).max
    texts = ["é水\0" * (row % 4) + "x" * (row % 11) for row in range(rows)]
    blobs = [random.bytes(row % 40) for row in range(rows)]
    for name in CELLS:
        columns[name] = pa.array(texts if "string" in name else blobs, name)
    columns["fixed"] = pa.array([random.bytes(5) for _ in range(rows)], pa.binary(5))
    columns["category"] = pa.array(texts).dictionary_encode()
    return pa.table(columns)


def assert_reads_as_pyarrow(path, shuffle="global", batch_size=97):
    batches = list(hr.Loader(hr.read_parquet(path), batch_size=batch_size, shuffle=shuffle))
    expected = pq.read_table(path).take(np.concatenate([batch.ids for batch in batches]))
    columns = join(batches)
    assert list(columns) == expected.column_names
    for name, values in columns.items():
        if isinstance(values, list):
            assert values == expected[name].to_pylist(), name
        else:
            np.testing.assert_array_equal(values, expected[name].to_numpy(), name, strict=True)


def test_every_type_equals_pyarrows_in_every_shuffle(tmp_path, shuffle):
    pq.write_table(every_type(), tmp_path / "t", row_group_size=150)
    assert_reads_as_pyarrow(tmp_path / "t", shuffle)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_every_codec_and_page_version_equals_pyarrows(tmp_path, codec, version):
    pages = {"data_page_size": 100, "write_batch_size": 33, "dictionary_pagesize_limit": 500}
    path = tmp_path / "t"
    pq.write_table(every_type(), path, compression=codec, data_page_version=version, **pages)
    assert_reads_as_pyarrow(path)


@pytest.mark.parametrize("nullable", [True, False])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("PLAIN", ["bool", *INTEGERS, *FLOATS, *CELLS, "fixed"]),
        ("RLE", ["bool"]),
        ("DELTA_BINARY_PACKED", INTEGERS),
        ("DELTA_LENGTH_BYTE_ARRAY", CELLS),
        ("DELTA_BYTE_ARRAY", [*CELLS, "fixed"]),
        ("BYTE_STREAM_SPLIT", [*INTEGERS, *FLOATS, "fixed"]),
    ],
)
def test_every_encoding_equals_pyarrows(tmp_path, encoding, names, nullable):
    table = every_type().select(names)
    table = table.cast(pa.schema(field.with_nullable(nullable) for field in table.schema))
    pages = {"data_page_size": 100, "write_batch_size": 33}
    pq.write_table(table, tmp_path / "t", use_dictionary=False, column_encoding=encoding, **pages)
    assert_reads_as_pyarrow(tmp_path / "t")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_one_large_row_group_is_shared_among_threads_without_a_slip(tmp_path, version):
    values = np.arange(2_500_001)
    options = {"row_group_size": len(values), "data_page_version": version}
    dataset = parquet_dataset(tmp_path, {"a": values, "b": -values}, **options)
    columns = read_all(dataset, 500_000, threads=3)
    assert np.array_equal(columns["a"], values)
    assert np.array_equal(columns["b"], -values)


@pytest.mark.parametrize(
    ("spell", "expected"),
    [
        pytest.param(lambda folder: folder / "part-1.parquet", range(40, 47), id="file"),
        pytest.param(lambda folder: f"{folder}/", range(ROWS), id="folder"),
        pytest.param(os.fsencode, range(ROWS), id="bytes"),
        pytest.param(lambda folder: folder / "part-[01].*", range(47), id="glob"),
        pytest.param(lambda folder: folder / "**" / "*.parquet", range(ROWS), id="deep glob"),
        pytest.param(lambda folder: sorted(folder.iterdir())[::-1], range(ROWS), id="list"),
        pytest.param(lambda folder: folder.glob("*"), range(ROWS), id="generator"),
    ],
)
def test_files_are_read_in_sorted_order_however_they_are_named(table_folder, spell, expected):
    assert read_all(hr.read_parquet(spell(table_folder)))["id"].tolist() == list(expected)


def test_a_folder_may_hold_any_ending_subfolders_markers_and_empty_files(tmp_path):
    folder = tmp_path / "run [1]"
    (folder / "deeper").mkdir(parents=True)
    pq.write_table(pa.table({"other": pa.array([], "int8")}), folder / "a.parquet")
    pq.write_table(pa.table({"a": [1], "b": [2]}), folder / "b.parquet.snappy")
    pq.write_table(pa.table({"b": [4], "a": [3]}), folder / "deeper" / "000000_0")
    (folder / "_SUCCESS").touch()
    (folder / ".b.parquet.snappy.crc").write_text("checksum")
    np.testing.assert_equal(read_all(hr.read_parquet(folder)), {"a": [1, 3], "b": [2, 4]})


def test_columns_chooses_and_orders_the_schema(table_folder):
    dataset = hr.read_parquet(table_folder, columns=["name", "id"])
    assert len(dataset) == ROWS
    assert list(dataset.schema.items()) == [
        ("name", hr.Field("string", ())),
        ("id", hr.Field("int64", ())),
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "absent' does not exist"), ("*.pq", r"no file matches.*\*.pq"), ("", "is empty")],
)
def test_a_path_without_files_is_named(tmp_path, name, message):
    with pytest.raises(hr.NotFoundError, match=message) as caught:
        hr.read_parquet(tmp_path / name)
    assert str(tmp_path) in str(caught.value)


def test_a_file_named_twice_is_an_error(table_folder):
    with pytest.raises(hr.ArgumentError, match="part-0.parquet' twice"):
        hr.read_parquet([table_folder, table_folder / "part-0.parquet"])


def test_an_unknown_column_is_named_with_the_known_ones(table_folder):
    with pytest.raises(hr.ArgumentError, match="no column 'halve'.*'half'"):
        hr.read_parquet(table_folder, columns=["halve"])


@pytest.mark.parametrize("keep", [0, 4, 500, -1])
def test_a_truncated_file_is_named(table_folder, tmp_path, keep):
    path = shutil.copytree(table_folder, tmp_path / "copy") / "part-2.parquet"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(hr.DataError, match="part-2.parquet' is truncated"):
        hr.read_parquet(path.parent)


def test_a_page_that_fails_its_checksum_names_its_file_and_column(tmp_path):
    path = tmp_path / "table.parquet"
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"a": np.arange(1000)}), path, **options)
    content = path.read_bytes()
    path.write_bytes(content[:2000] + b"damage" + content[2006:])
    with pytest.raises(hr.DataError, match="table.parquet' is damaged in column 'a'"):
        read_all(hr.read_parquet(path))


@pytest.mark.parametrize(
    ("second", "message"),
    [({"a": [1]}, "lacks the column 'b'"), ({"a": [1], "b": ["x"]}, "'b' is string.*but int64")],
)
def test_files_that_disagree_are_named_unless_the_column_is_left_out(tmp_path, second, message):
    pq.write_table(pa.table({"a": [0], "b": [0]}), tmp_path / "first")
    pq.write_table(pa.table(second), tmp_path / "second")
    with pytest.raises(hr.DataError, match=message):
        hr.read_parquet(tmp_path)
    assert read_all(hr.read_parquet(tmp_path, columns=["a"]))["a"].tolist() == [0, 1]


def test_a_null_names_its_column_and_row_unless_the_column_is_left_out(tmp_path):
    dataset = parquet_dataset(tmp_path, {"a": range(5), "b": [0, 1, 2, None, 4]}, row_group_size=2)
    with pytest.raises(hr.DataError, match="'b' is null in row 3 of .*table.parquet"):
        read_all(dataset)
    assert read_all(dataset.select("a"))["a"].tolist() == list(range(5))


def test_a_column_of_an_unsupported_type_is_an_error_only_if_selected(tmp_path):
    turned = pa.fixed_shape_tensor(pa.int8(), [1, 2], permutation=[1, 0])
    tags = pa.ExtensionArray.from_storage(turned, pa.array([[1, 2]], turned.storage_type))
    dataset = parquet_dataset(tmp_path, {"tags": tags, "a": [7]})
    with pytest.raises(hr.ArgumentError, match="'tags'.*permuted.*select"):
        read_all(dataset)
    assert read_all(dataset.select("a"))["a"].tolist() == [7]


def test_a_file_that_changes_after_it_was_opened_is_named(tmp_path):
    dataset = parquet_dataset(tmp_path, {"a": [1, 2]})
    parquet_dataset(tmp_path, {"a": [1, 2, 3]})
    with pytest.raises(hr.Error, match="table.parquet.*changed"):
        read_all(dataset)


def test_a_table_without_rows_gives_no_step(tmp_path):
    dataset = parquet_dataset(tmp_path, {"a": pa.array([], "int64")})
    assert (len(dataset), list(hr.Loader(dataset, batch_size=4, shuffle=True))) == (0, [])


@pytest.mark.parametrize("reader", ["csv", "json", "arrow"])
def test_a_file_of_another_format_names_its_reader(tmp_path, reader):
    path = tmp_path / f"data.{reader}"
    path.write_text('{"x": 1}' if reader == "json" else "x\n1\n")
    if reader == "arrow":
        with pa.ipc.new_stream(path, pa.schema({"x": pa.int8()})) as writer:
            writer.write(pa.record_batch({"x": pa.array([1], pa.int8())}))
        (tmp_path / "dataset_info.json").write_text(f'{{"description": "{"long " * 999}"}}')
    for given in path, tmp_path:
        with pytest.raises(hr.DataError, match=f"read it with read_{reader}"):
            hr.read_parquet(given)


def test_a_file_named_twice_through_two_dots_is_an_error(table_folder):
    again = table_folder / ".." / table_folder.name / "part-0.parquet"
    with pytest.raises(hr.ArgumentError, match="part-0.parquet' twice"):
        hr.read_parquet([table_folder, again])
