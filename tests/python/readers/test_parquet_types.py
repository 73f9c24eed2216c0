"""Parquet's nested, temporal and decimal columns, and columns whose type differs among files."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import read_all, rows_of
from sample_files import parquet_dataset


def files(folder, *tables, **options):
    for number, columns in enumerate(tables):
        pq.write_table(pa.table(columns), folder / f"{number}.parquet")
    return hr.read_parquet(folder, **options)


def nested_table(rows):
    random = np.random.default_rng(0)
    lengths = random.integers(0, 40, rows)
    lengths[rows // 2] = 10_000
    points = pa.list_(pa.list_(pa.int16(), 2))
    return {
        "tokens": [random.integers(0, 1000, n).tolist() for n in lengths],
        "vector": pa.FixedSizeListArray.from_arrays(random.random(rows * 5, np.float32), 5),
        "points": pa.array([[[i, n]] * (n % 3) for i, n in enumerate(lengths)], points),
        "tags": [[f"é{i}"] * (n % 4) for i, n in enumerate(lengths)],
        "flags": [[i % 2 == 0] * (n % 3) for i, n in enumerate(lengths)],
    }


@pytest.mark.parametrize(
    "options",
    [
        {"data_page_size": 200, "write_batch_size": 7},
        {
            "data_page_version": "2.0",
            "data_page_size": 200,
            "use_dictionary": False,
            "compression": "zstd",
        },
        {"use_compliant_nested_type": False, "row_group_size": 33},
    ],
)
def test_lists_and_fixed_lists_equal_pyarrows_under_every_shuffle(tmp_path, shuffle, options):
    columns = nested_table(300)
    dataset = parquet_dataset(tmp_path, columns, **options)
    assert {name: str(field) for name, field in dataset.schema.items()} == {
        "tokens": "list<int64>",
        "vector": "float32[5]",
        "points": "list<int16[2]>",
        "tags": "list<string>",
        "flags": "list<bool>",
    }
    assert rows_of(dataset, shuffle=shuffle) == pa.table(columns).to_pylist()


def test_a_large_row_group_of_lists_is_entered_in_the_middle_again_and_again(tmp_path):
    lengths = np.random.default_rng(1).integers(0, 200, 5000)
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    lists = pa.ListArray.from_arrays(offsets, np.arange(offsets[-1]))
    dataset = parquet_dataset(tmp_path, {"x": lists}, use_dictionary=False, compression="none")
    loader = hr.Loader(dataset, batch_size=500, shuffle="window", window_rows=50)
    for batch in (*loader, *loader):
        expected = lists.take(batch.ids)
        np.testing.assert_array_equal(batch["x"].values, expected.values)
        np.testing.assert_array_equal(batch["x"].offsets, expected.offsets)


def test_lists_are_ragged_tensors_and_times_are_counts_for_torch(tmp_path):
    columns = {
        "x": [[1, 2], [], [3]],
        "t": np.array([1, 2, 3], "datetime64[ms]"),
        "s": [["a"], [], []],
    }
    [batch] = hr.Loader(parquet_dataset(tmp_path, columns), batch_size=3, output="torch")
    values, offsets = batch["x"]
    assert (values.tolist(), offsets.tolist()) == ([1, 2, 3], [0, 2, 2, 3])
    assert (str(values.dtype), str(batch["t"].dtype)) == ("torch.int64", "torch.int64")
    assert batch["t"].tolist() == [1, 2, 3]
    assert batch["s"].to_list() == [["a"], [], []]


def test_a_tensor_column_keeps_its_shape(tmp_path, shuffle):
    tensors = np.arange(50 * 6, dtype=np.float16).reshape(50, 2, 3)
    dataset = parquet_dataset(tmp_path, {"t": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)})
    [batch] = hr.Loader(dataset, batch_size=50, shuffle=shuffle)
    np.testing.assert_array_equal(batch["t"], tensors[batch.ids], strict=True)


def test_a_tensor_with_permuted_axes_is_refused_not_misread(tmp_path):
    turned = np.arange(24).reshape(4, 2, 3).transpose(0, 2, 1)
    dataset = parquet_dataset(tmp_path, {"t": pa.FixedShapeTensorArray.from_numpy_ndarray(turned)})
    with pytest.raises(hr.ArgumentError, match="'t'.*permuted"):
        read_all(dataset)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickled_shape_is_read_and_a_row_of_another_size_is_bad(tmp_path, protocol):
    metadata = {
        "ARROW:extension:name": "ray.data.arrow_tensor",
        "ARROW:extension:metadata": pickle.dumps((300, 1, 1, 2), protocol),
    }
    schema = pa.schema([pa.field("t", pa.list_(pa.int32()), metadata=metadata)])
    pq.write_table(pa.table({"t": [list(range(600)), [1]]}, schema), tmp_path / "a.parquet")
    dataset = hr.read_parquet(tmp_path)
    assert (
        read_all(dataset.limit(1))["t"].tolist() == np.arange(600).reshape(1, 300, 1, 1, 2).tolist()
    )
    with pytest.raises(hr.DataError, match="'t' in row 1 of .*a.parquet': it has 1 values"):
        read_all(dataset)


def test_struct_fields_go_by_dotted_names(tmp_path):
    columns = {
        "user": [{"id": 1, "home": {"x": 0.5}}, {"id": 2, "home": None}],
        "boxes": [[{"w": 1, "name": "a"}, {"w": 2, "name": "b"}], []],
    }
    dataset = parquet_dataset(tmp_path, columns)
    assert rows_of(dataset.fill_null("user.home.x", -1)) == [
        {"user.id": 1, "user.home.x": 0.5, "boxes.w": [1, 2], "boxes.name": ["a", "b"]},
        {"user.id": 2, "user.home.x": -1, "boxes.w": [], "boxes.name": []},
    ]
    assert list(dataset.select("user").schema) == ["user.id", "user.home.x"]
    assert list(hr.read_parquet(tmp_path, columns=["boxes", "user.id"]).schema) == [
        "boxes.w",
        "boxes.name",
        "user.id",
    ]


def test_an_image_struct_is_its_bytes_and_its_path_can_be_named(tmp_path):
    dataset = parquet_dataset(
        tmp_path, {"image": [{"bytes": b"1", "path": "a.png"}, {"bytes": b"2", "path": None}]}
    )
    assert rows_of(dataset) == [{"image": b"1"}, {"image": b"2"}]
    named = dataset.select(["image.bytes", "image.path", "image"]).limit(1)
    assert rows_of(named) == [{"image.bytes": b"1", "image.path": "a.png", "image": b"1"}]


@pytest.mark.parametrize("as_integers", [False, True])
def test_decimals_are_the_nearest_floats_and_whole_ones_stay_exact(tmp_path, as_integers):
    texts = {(5, 2): "-123.45", (18, 9): "0.100000003", (38, 18): "-12345678901.000000000000000001"}
    columns = {
        text: pa.array([Decimal(text)], pa.decimal128(*size)) for size, text in texts.items()
    }
    columns["id"] = pa.array([Decimal(2**63 - 1)], pa.decimal128(38, 0))
    dataset = parquet_dataset(tmp_path, columns, store_decimal_as_integer=as_integers)
    assert rows_of(dataset) == [{**{text: float(text) for text in texts.values()}, "id": 2**63 - 1}]


def test_a_whole_decimal_past_int64_is_an_error(tmp_path):
    dataset = parquet_dataset(tmp_path, {"id": pa.array([Decimal(2**63)], pa.decimal128(38, 0))})
    with pytest.raises(hr.DataError, match=f"'id' holds {2**63} in .*table.parquet"):
        read_all(dataset)


@pytest.mark.parametrize(
    "dtype",
    ["datetime64[D]", "datetime64[ms]", "datetime64[ns]", "timedelta64[s]", "timedelta64[us]"],
)
def test_times_keep_their_unit(tmp_path, dtype):
    times = np.array([-20_000, 0, 19_999]).astype(dtype)
    dataset = parquet_dataset(tmp_path, {"t": times})
    assert dataset.schema["t"].dtype == dtype
    np.testing.assert_array_equal(read_all(dataset)["t"], times, strict=True)
    assert read_all(dataset.cast("t", "int32"))["t"].tolist() == [-20_000, 0, 19_999]


def test_a_time_of_day_is_a_duration_and_int96_a_timestamp(tmp_path):
    moment = datetime.datetime(1969, 7, 20, 20, 17, 40, 5)
    columns = {"clock": [datetime.time(0, 1)], "moment": [moment]}
    rows = read_all(parquet_dataset(tmp_path, columns, use_deprecated_int96_timestamps=True))
    assert (rows["clock"][0], rows["moment"][0]) == (np.timedelta64(1, "m"), np.datetime64(moment))


@pytest.mark.parametrize(
    ("one", "other", "wide"),
    [
        ("int32", "int64", "int64"),
        ("uint8", "int8", "int16"),
        ("uint32", "int16", "int64"),
        ("bool", "uint8", "uint8"),
        ("float16", "float32", "float32"),
        ("int32", "float32", "float64"),
        ("int64", "float64", "float64"),
        ("datetime64[D]", "datetime64[us]", "datetime64[us]"),
    ],
)
def test_types_that_differ_among_files_widen(tmp_path, one, other, wide):
    parts = np.array([0, 1]).astype(one), np.array([100, 101]).astype(other)
    for order in (parts, parts[::-1]):
        dataset = files(tmp_path, *({"x": part} for part in order))
        expected = np.concatenate([part.astype(wide) for part in order])
        np.testing.assert_array_equal(read_all(dataset)["x"], expected, strict=True)


def test_lists_and_texts_widen_too(tmp_path):
    first = {"x": pa.array([[1, 2]], pa.list_(pa.int8(), 2)), "s": ["a"], "e": [[]]}
    dataset = files(tmp_path, first, {"x": [[0.5]], "s": [b"\xff"], "e": [["w"]]})
    assert rows_of(dataset) == [
        {"x": [1, 2], "s": b"a", "e": []},
        {"x": [0.5], "s": b"\xff", "e": ["w"]},
    ]


@pytest.mark.parametrize(("big", "other"), [(2**53 + 1, 0.5), (np.uint64(2**63), -1)])
def test_widening_never_rounds_an_integer(tmp_path, big, other):
    with pytest.raises(hr.DataError, match=f"'x' holds {big} in .*0.parquet.*exactly"):
        read_all(files(tmp_path, {"x": np.array([big])}, {"x": [other]}))


def test_a_file_in_which_a_column_is_all_null_takes_the_type_of_the_others(tmp_path):
    dataset = files(tmp_path, {"s": [None]}, {"s": ["a"]}, {"s": [None]})
    assert read_all(dataset.fill_null("s", "-"))["s"] == ["-", "a", "-"]


def test_a_column_that_a_file_lacks_is_null_only_on_request(tmp_path, shuffle):
    tables = {"a": [1], "b": [[1.5]]}, {"c": ["x"], "a": [2]}
    with pytest.raises(hr.DataError, match="1.parquet' lacks the column 'b'.*union_by_name"):
        files(tmp_path, *tables)
    dataset = files(tmp_path, *tables, union_by_name=True).fill_null({"b": 0, "c": ""})
    assert rows_of(dataset, shuffle=shuffle) == [
        {"a": 1, "b": [1.5], "c": ""},
        {"a": 2, "b": [], "c": "x"},
    ]


def test_a_null_item_in_a_list_of_fixed_lists_keeps_its_place():
    import polars

    lists = polars.Series(
        [[[1, 2], None, [3, 4]], [], None], dtype=polars.List(polars.Array(polars.Int32, 2))
    )
    dataset = hr.from_arrow(polars.DataFrame({"p": lists}))
    assert read_all(dataset.fill_null("p", 0))["p"] == [[[1, 2], [0, 0], [3, 4]], [], []]


def test_a_column_that_one_file_holds_as_a_map_or_as_nulls_does_not_spoil_the_rest(tmp_path):
    first = {"s": [None], "m": [1]}
    dataset = files(
        tmp_path, first, {"s": [{"a": 1}], "m": pa.array([[]], pa.map_(pa.int8(), pa.int8()))}
    )
    assert read_all(dataset.select("s").fill_null("s.a", 0))["s.a"].tolist() == [0, 1]
    with pytest.raises(hr.ArgumentError, match="column 'm' .*int64 in .*nested in"):
        read_all(dataset)
