"""Files written by other people's tools, from the folder that HEADRACE_CORPUS names."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import headrace as hr
from headrace import image
from nested_tables import expected_rows, plain
from passes import read_all, rows_of

# As published with the file. The last is out of pyarrow's range.
SPARKS_MICROSECONDS = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000]
SPARKS_MICROSECONDS += [None, 9089380393200000000]

NESTED_FILES = ["list", "nested_m", "map_no", "impala", "no_annotation", "nulls.", "page_v2.s"]


def names(*patterns):
    """Without a corpus there is still one case, for the `corpus` fixture to skip."""
    folder = os.environ.get("HEADRACE_CORPUS")
    paths = [path for pattern in patterns for path in Path(folder).glob(pattern)] if folder else []
    return sorted(str(path.relative_to(folder)) for path in paths) or ["absent"]


def leaves(name, column):
    """Each dotted name under a column, with its values."""
    kind = column.type
    if pa.types.is_struct(kind):
        for field, child in zip(kind, column.flatten(), strict=True):
            yield from leaves(f"{name}.{field.name}", child)
    elif pa.types.is_list(kind):
        for dotted, items in leaves(name, column.values):
            yield dotted, pa.ListArray.from_arrays(column.offsets, items, mask=column.is_null())
    elif pa.types.is_temporal(kind):
        yield name, column.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    elif pa.types.is_decimal(kind) and kind.scale > 0:
        yield (
            name,
            pa.array([value if value is None else float(value) for value in column.to_pylist()]),
        )
    else:
        yield name, column


def filled(values, filler, listed):
    if listed:
        return [filled(row or [], filler, False) for row in values]
    return [filler if value is None else value for value in values]


@pytest.mark.parametrize("name", names("parquet/parquet-testing/*.parquet"))
def test_each_column_equals_pyarrows(corpus, name):
    dataset = hr.read_parquet(corpus / name)
    try:
        table = pq.read_table(corpus / name)
    except pa.ArrowInvalid:
        # Its keys are optional. These are the rows that its publishers give.
        assert name.endswith("incorrect_map_schema.parquet")
        assert list(dataset) == [{"my_map": {"parent": "another", "name": "report"}}]
        return
    if name.endswith("int96_from_spark.parquet"):
        table = pa.table({"a": SPARKS_MICROSECONDS})
    expected = [
        leaf for top in table.schema.names for leaf in leaves(top, table[top].combine_chunks())
    ]
    assert list(dataset.schema) == [column for column, _ in expected]
    assert len(dataset) == len(table)
    for column, array in expected:
        listed = pa.types.is_list(array.type)
        item = array.type.value_type if listed else array.type
        values = array.to_pylist()
        one = dataset.select(column)
        if pa.types.is_nested(item) or column == "my_map_no_v":
            assert [plain(row) for row in one] == expected_rows(pa.table({column: array}))
            continue
        if one.schema[column].dtype.startswith(("datetime", "timedelta")):
            one = one.cast(column, "int64")
        filler = "?" if pa.types.is_string(item) else b"?" if "binary" in str(item) else 1
        complete = filled(values, filler, listed)
        if repr(complete) != repr(values):
            with pytest.raises(hr.DataError, match=f"column '{column}' is null in row .*{name}"):
                read_all(one)
        for shuffle in ("none", "window") if values else ():
            rows = rows_of(one.fill_null(column, filler), 1000, shuffle=shuffle)
            np.testing.assert_equal([row[column] for row in rows], complete, column)


@pytest.mark.parametrize(
    "name", names(*(f"parquet/parquet-testing/*{part}*.parquet" for part in NESTED_FILES))
)
def test_nested_files_equal_pyarrows_rows(corpus, name):
    table = pq.read_table(corpus / name)
    dataset = hr.read_parquet(corpus / name, nested=True)
    assert [plain(row) for row in dataset] == expected_rows(table)


@pytest.mark.parametrize("name", names("parquet/parquet-testing/*_expect.csv"))
def test_delta_encoded_files_give_their_published_values(corpus, name):
    with (corpus / name).open(newline="") as file:
        _, *expected = csv.reader(file)
    dataset = hr.read_parquet(corpus / name.replace("_expect.csv", ".parquet"))
    fillers = {
        column: "" if field.dtype == "string" else -7 for column, field in dataset.schema.items()
    }
    rows = rows_of(dataset.fill_null(fillers), 100)
    assert [list(map(str, row.values())) for row in rows] == [
        [text or str(filler) for text, filler in zip(row, fillers.values(), strict=True)]
        for row in expected
    ]


@pytest.mark.parametrize(
    "filters", [None, [("cat", "=", "freda"), ("catnum", ">", 1), ("num", "<", 900)]]
)
def test_a_folder_from_spark_gives_its_partitions_too(corpus, filters):
    folder = corpus / "parquet" / "spark-partitioned"
    assert (
        rows_of(hr.read_parquet(folder, filters=filters), 500)
        == pq.read_table(folder, filters=filters).to_pylist()
    )


def pillows_pixels(path):
    """Pillow clips 16-bit grey, where Headrace keeps the high byte."""
    with Image.open(path) as picture:
        if picture.mode == "I;16" and np.max(picture) > 255:
            return (np.asarray(picture) >> 8)[None].repeat(3, 0)
        return np.asarray(picture.convert("RGB")).transpose(2, 0, 1)


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize("name", names("images/**/*.jp*g", "images/**/*.png", "images/**/*.webp"))
def test_each_image_equals_pillows_whole_and_cropped(corpus, name, tmp_path):
    shutil.copy(corpus / name, tmp_path)
    dataset = hr.read_images(tmp_path)
    try:
        expected = pillows_pixels(corpus / name)
    except OSError:
        with pytest.raises(hr.DataError, match=Path(name).name):
            read_all(dataset.decode_image("image"))
        return
    [whole] = read_all(dataset.decode_image("image"))["image"]
    np.testing.assert_allclose(whole.astype(int), expected.astype(int), atol=1)

    height, width = (max(side // 3, 1) for side in whole.shape[1:])
    top, left = round((whole.shape[1] - height) / 2), round((whole.shape[2] - width) / 2)
    [crop] = read_all(dataset.decode_image("image", image.CenterCrop((height, width))))["image"]
    np.testing.assert_array_equal(crop, whole[:, top : top + height, left : left + width])
