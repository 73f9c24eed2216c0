"""Looking at rows without a loader, and rename."""

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from headrace import image
from passes import read_all, rows_of
from sample_files import ROWS, parquet_dataset


def test_indexing_and_iterating_give_the_loaders_rows(table):
    for dataset in table, table.cache().split([0.5, 0.5])[1].repeat(2):
        expected = rows_of(dataset)
        assert list(dataset) == expected
        assert [dataset[i] for i in range(-len(dataset), len(dataset))] == expected * 2
    assert table[np.int32(3)]["name"] == "row 3"


def test_head_and_slices_are_batches_across_blocks(table):
    head = table.head(50)
    assert (head.rows, head.ids.tolist()) == (50, list(range(50)))
    assert head["name"] == [f"row {i}" for i in range(50)]
    assert table[38:49]["half"].tolist() == [i / 2 for i in range(38, 49)]
    assert [table.head(n).rows for n in (0, ROWS + 1)] == [0, ROWS]
    assert table.head().rows == table[-5:].rows == 5
    assert table.limit(0).head()["id"].dtype == np.int64
    assert table[7:3].rows == 0


def test_random_steps_draw_as_in_epoch_0_of_seed_0(photos):
    crops = photos.decode_image("image", image.RandomResizedCrop(8))
    expected = read_all(crops)["image"]
    np.testing.assert_array_equal(crops[11]["image"], expected[11])
    np.testing.assert_array_equal(crops.head(4)["image"], expected[:4])


def test_nulls_are_none_and_bfloat16_is_float32(tmp_path):
    dataset = parquet_dataset(tmp_path, {"age": [1.5, None], "items": [[1, None], None]})
    assert dataset[1] == {"age": None, "items": None}
    assert dataset[0]["items"].tolist() == [1, None]
    assert dataset.cast("age", "bfloat16").head()["age"] == [1.5, None]


def test_a_bad_row_is_an_error_to_index_and_a_warning_in_head(photos):
    broken = hr.from_arrow(pa.table({"image": [b"no image"], "label": [0]}))
    dataset = hr.concat([broken, photos]).decode_image("image")
    with pytest.raises(hr.DataError, match="cannot decode column 'image'"):
        dataset[0]
    with pytest.warns(UserWarning, match="leaves out 1 bad rows"):
        assert dataset.head(2).ids.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (ROWS, IndexError),
        (-ROWS - 1, IndexError),
        ("id", TypeError),
        (np.arange(2), TypeError),
        (slice(0, 4, 2), hr.ArgumentError),
    ],
)
def test_a_wrong_index_is_refused(table, index, error):
    with pytest.raises(error):
        table[index]


def test_rename_swaps_names_and_a_function_sees_the_new_ones(table, shuffle):
    swapped = table.rename({"id": "half", "half": "id"})
    assert list(swapped.schema) == ["half", "id", "name"]
    assert rows_of(swapped, shuffle=shuffle)[3] == {"half": 3, "id": 1.5, "name": "row 3"}
    mapped = swapped.map(lambda row: {"a": row["id"], "b": row["half"]}, processes=0)
    assert rows_of(mapped.rename({"a": "c"}), shuffle=shuffle)[3] == {"c": 1.5, "b": 3}


def test_rename_takes_a_struct_and_a_column_that_a_stack_also_uses(tmp_path, shuffle):
    dataset = parquet_dataset(tmp_path, {"box": [{"w": 1, "h": 2}]}).rename({"box": "size"})
    both = dataset.stack("x", ["size"]).select(["x", "size.w"]).rename({"size.w": "w"})
    assert rows_of(both, shuffle=shuffle) == [{"x": [1, 2], "w": 1}]


def test_a_renamed_image_keeps_its_draws_and_its_name_in_every_output(photos):
    crops = photos.decode_image("image", image.RandomCrop(8), image.Normalize(0.5, 0.5))
    renamed = crops.rename({"image": "x"}).cast("x", "float16")
    expected = read_all(crops.cast("image", "float16"))["image"]
    np.testing.assert_array_equal(read_all(renamed, channels_last=True)["x"], expected)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"id": "name"}, "two columns the name 'name'"),
        ({"size": "x"}, "no column 'size'"),
        ({"id": ""}, "empty name"),
        (["id"], "takes a dict"),
    ],
)
def test_a_wrong_rename_is_refused(table, names, message):
    with pytest.raises(hr.ArgumentError, match=message):
        table.rename(names)


def test_iterating_gives_every_row_before_a_bad_one(table):
    rows = []
    with pytest.raises(hr.DataError, match="ZeroDivisionError"):
        rows.extend(table.map(lambda row: {"n": 1 / (int(row["id"]) - 25)}, processes=0))
    assert len(rows) == 25


def test_numpy_takes_a_dataset_as_one_object(table):
    parts = [table, table.limit(3)]
    assert np.random.default_rng(0).choice(parts) in parts
