"""fill_null, pad, lookup, hash, split, and images from raw pixels."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
import xxhash

import headrace as hr
from headrace import image
from passes import by_id, read_all, rows_of
from sample_files import ROWS, parquet_dataset


def table_of(**columns):
    return hr.from_arrow(pa.table(columns))


@pytest.mark.parametrize("share", [0.02, 0.5, 1])
def test_nulls_are_filled_wherever_they_lie(tmp_path, shuffle, share):
    null = np.random.default_rng(0).random(500) < share
    values = {
        "a": np.arange(500),
        "b": np.arange(500, dtype=np.int16),
        "c": np.arange(500) % 2 == 0,
    }
    columns = {name: pa.array(array, mask=null) for name, array in values.items()}
    dataset = parquet_dataset(tmp_path, columns, data_page_size=64, write_batch_size=10)
    [batch] = hr.Loader(dataset.fill_null(list(values), 1), batch_size=500, shuffle=shuffle)
    for name, array in values.items():
        expected = np.where(null, 1, array).astype(array.dtype)
        np.testing.assert_array_equal(batch[name], expected[batch.ids], strict=True)


def test_nulls_pass_through_casts_and_stacks_to_be_filled():
    dataset = table_of(
        a=[1, None], b=[None, 2.5], v=pa.array([None, [3, None]], pa.list_(pa.int8(), 2))
    )
    stacked = dataset.cast("a", "float32").stack("x", ["a", "v", "b"], "float32")
    np.testing.assert_equal(
        read_all(stacked.fill_null("x", np.nan))["x"].tolist(),
        [[1, np.nan, np.nan, np.nan], [np.nan, 3, np.nan, 2.5]],
    )
    with pytest.raises(hr.DataError, match="column 'v' is null in row 0 .*fill_null"):
        read_all(stacked)


def test_a_null_list_becomes_empty_and_a_null_item_the_value():
    dataset = table_of(n=[[1, None, 3], None, []], s=[[None, "a", None], None, ["b"]])
    rows = read_all(dataset.cast("n", "float32").fill_null({"n": 0.5, "s": "?"}))
    assert rows == {"n": [[1, 0.5, 3], [], []], "s": [["?", "a", "?"], [], ["b"]]}


@pytest.mark.parametrize("value", [0.5, np.nan, 128, -129, "x"])
def test_a_fill_value_never_changes_the_dtype(value):
    with pytest.raises(hr.ArgumentError, match="fill_null: .*column 'a'.* is int8"):
        table_of(a=pa.array([None], pa.int8())).fill_null("a", value)


def test_a_large_integer_is_filled_exactly():
    assert rows_of(table_of(a=pa.array([None], pa.int64())).fill_null("a", 2**53 + 1)) == [
        {"a": 2**53 + 1}
    ]


def test_pad_fills_short_lists_and_cuts_long_ones_only_on_request():
    dataset = table_of(
        x=[[1, 2, 3], [], [4]], p=pa.array([[[1, 2]], [], []], pa.list_(pa.list_(pa.int8(), 2)))
    )
    rows = read_all(dataset.pad("x", 2, -1, truncate=True).pad("p", 1))
    assert rows["x"].tolist() == [[1, 2], [-1, -1], [4, -1]]
    assert rows["p"].tolist() == [[[1, 2]], [[0, 0]], [[0, 0]]]
    with pytest.raises(hr.DataError, match="'x' has 3 items in row 0 .*truncate=True"):
        read_all(dataset.pad("x", 2))


def test_lookup_numbers_the_sorted_values_and_exports_them(shuffle):
    dataset = table_of(
        city=["b", "é", "a", "b"], n=[2**60 + 1, -4, 2**60, -4], tags=[["y", "x"], [], ["z"], ["x"]]
    )
    numbered = dataset.lookup("city").lookup("n").lookup("tags").cache()
    assert [
        list(row.values()) for row in rows_of(pickle.loads(pickle.dumps(numbered)), shuffle=shuffle)
    ] == [
        [1, 2, [1, 0]],
        [2, 0, []],
        [0, 1, [2]],
        [1, 0, [0]],
    ]
    assert numbered.vocabulary("city") == dataset.vocabulary("city") == ["a", "b", "é"]
    assert json.loads(json.dumps(numbered.vocabulary("n"))) == [-4, 2**60, 2**60 + 1]


def test_a_vocabulary_is_of_the_rows_and_values_that_the_plan_gives():
    dataset = table_of(w=["a", None, "c", "d"])
    assert dataset.vocabulary("w") == ["a", "c", "d"]
    assert dataset.fill_null("w", "b").cache().limit(3).vocabulary("w") == ["a", "b", "c"]


def test_a_value_outside_a_given_vocabulary_is_an_error_or_the_unknown_index():
    dataset = table_of(w=["cat", "eel", "ant"])
    assert read_all(dataset.lookup("w", {"cat": 1, "ant": 0}, unknown=-1))["w"].tolist() == [
        1,
        -1,
        0,
    ]
    with pytest.raises(hr.DataError, match="'w' holds 'eel' in row 1 .*unknown="):
        read_all(dataset.lookup("w", ["cat", "ant"]))


def test_vocabularies_that_differ_do_not_share_a_cache_entry():
    dataset = table_of(w=["a", "b"])
    orders = [
        read_all(dataset.lookup("w", words).cache())["w"].tolist()
        for words in (["a", "b"], ["b", "a"])
    ]
    assert orders == [[0, 1], [1, 0]]


def test_hash_is_xxh3_of_the_value_whatever_the_integer_type():
    def bucket(value):
        content = (
            value.encode() if isinstance(value, str) else value.to_bytes(8, "little", signed=True)
        )
        return xxhash.xxh3_64_intdigest(content) % 1009

    dataset = table_of(s=["é", ""], n=pa.array([-3, 7], pa.int16()), tags=[["a", "b"], []])
    assert rows_of(dataset.hash(["s", "n", "tags"], 1009)) == [
        {"s": bucket("é"), "n": bucket(-3), "tags": [bucket("a"), bucket("b")]},
        {"s": bucket(""), "n": bucket(7), "tags": []},
    ]


@pytest.mark.parametrize(
    ("verb", "message"),
    [
        (lambda d: d.pad("id", 3), "pad needs lists of numbers, but column 'id' is int64"),
        (lambda d: d.lookup("half"), "texts or integers, but column 'half' is float64"),
        (lambda d: d.lookup("name", ["a", "a"]), "'a' twice"),
        (lambda d: d.lookup("name", [1]), "1 does not suit column 'name'"),
        (lambda d: d.lookup("name", {"a"}), "needs an order"),
        (lambda d: d.hash("name", 0), "buckets must be at least 1"),
        (lambda d: d.fill_null("id"), "columns and a value"),
        (lambda d: d.split([0.5, 0.4]), "add up to 1"),
        (lambda d: d.split([1.5, -0.5]), "add up to 1"),
        (lambda d: d.split([100, 2]), "add up to the dataset's 101 rows"),
        (lambda d: d.split([]), "add up to"),
        (lambda d: d.split(0.1), "no list such as"),
        (lambda d: d.decode_image("name", height="id"), "both height and width"),
    ],
)
def test_a_wrong_argument_is_named_at_once(table, verb, message):
    with pytest.raises(hr.ArgumentError, match=message):
        verb(table)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(
    ("sizes", "lengths"),
    [([0.8, 0.2], [81, 20]), (3, [34, 33, 34]), ([1, 0, 97, 3], [1, 0, 97, 3])],
)
def test_the_parts_of_a_split_hold_each_row_once_in_order(table, shuffle, cached, sizes, lengths):
    parts = (table.cache() if cached else table).split(sizes, seed=1)
    assert [len(part) for part in parts] == lengths
    found = [
        rows_of(pickle.loads(pickle.dumps(part)), shuffle=shuffle) for part in parts if len(part)
    ]
    for rows in found:
        assert rows == sorted(rows, key=lambda row: row["id"])
    together = sorted((row for rows in found for row in rows), key=lambda row: row["id"])
    assert together == [{"id": i, "half": i / 2, "name": f"row {i}"} for i in range(ROWS)]


def test_a_split_draws_evenly_by_its_seed():
    dataset = hr.from_numpy(n=np.arange(640))
    drawn = np.array(
        [read_all(dataset.split([0.75, 0.25], seed=seed)[1], 160)["n"] for seed in range(200)]
    )
    assert all((np.bincount(rows // 64) == 16).all() for rows in drawn)
    # Each row is drawn 50 times on average, with a deviation of 6.1.
    assert 5 < np.bincount(drawn.ravel()).std() < 7.5


def test_without_shuffle_the_parts_follow_each_other(table):
    parts = table.split([70, 31], shuffle=False)
    assert [read_all(part)["id"].tolist() for part in parts] == [
        list(range(70)),
        list(range(70, ROWS)),
    ]


def test_the_parts_of_a_split_are_other_data_to_a_cursor_and_the_cache(table):
    first, second = table.limit(100).split(2)
    assert not set(read_all(first.cache())["id"]) & set(read_all(second.cache())["id"])
    with pytest.raises(hr.CursorError):
        hr.Loader(first, batch_size=1).load_state_dict(hr.Loader(second, batch_size=1).state_dict())


def test_raw_pixels_are_decoded_by_their_height_and_width(shuffle):
    random = np.random.default_rng(0)
    arrays = [
        random.integers(0, 256, shape, np.uint8) for shape in ((4, 6, 3), (5, 3, 1), (3, 3, 4))
    ]
    dataset = table_of(
        image=[array.tobytes() for array in arrays] + [b"short"],
        h=pa.array([4, 5, 3, 2], pa.int32()),
        w=[6, 3, 3, 2],
    )
    decoded = dataset.decode_image("image", image.RandomHorizontalFlip(1), height="h", width="w")
    with pytest.warns(UserWarning, match="row 3 .*5 bytes are not 2 by 2 pixels"):
        rows = by_id(decoded.select("image"), shuffle=shuffle, on_error="skip")
    for row, array in zip(rows.values(), arrays, strict=True):
        rgb = np.broadcast_to(array[:, ::-1, :3], (*array.shape[:2], 3))
        np.testing.assert_array_equal(row["image"], rgb.transpose(2, 0, 1))
