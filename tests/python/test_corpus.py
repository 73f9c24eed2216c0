"""Files written by other people's tools, from the folder that HEADRACE_CORPUS names."""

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
from passes import read_all

READABLE = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating)
READABLE += (pa.types.is_string, pa.types.is_binary, pa.types.is_fixed_size_binary)


def names(*patterns):
    """Without a corpus there is still one case, for the `corpus` fixture to skip."""
    folder = os.environ.get("HEADRACE_CORPUS")
    paths = [path for pattern in patterns for path in Path(folder).glob(pattern)] if folder else []
    return sorted(str(path.relative_to(folder)) for path in paths) or ["absent"]


@pytest.mark.parametrize("name", names("parquet/parquet-testing/*.parquet"))
def test_each_column_equals_pyarrows_or_is_refused_by_name(corpus, name):
    dataset = hr.read_parquet(corpus / name)
    try:
        file = pq.ParquetFile(corpus / name)
    except pa.ArrowInvalid:
        with pytest.raises(hr.Error, match="cannot be read"):
            read_all(dataset)
        return
    assert list(dataset.schema) == file.schema_arrow.names
    # pyarrow gives these as bytes, though their meaning is unknown.
    unknown = {leaf.path for leaf in file.schema if str(leaf.logical_type) == "Undefined"}
    for field in file.schema_arrow:
        readable = any(is_of(field.type) for is_of in READABLE) and field.name not in unknown
        expected = file.read([field.name])[field.name] if readable else None
        if expected is None or expected.null_count > 0:
            with pytest.raises(hr.Error, match=f"column '{field.name}'.*select"):
                read_all(dataset.select(field.name))
        elif len(expected) > 0:
            values = read_all(dataset.select(field.name), 1000)[field.name]
            if isinstance(values, list):
                assert values == expected.to_pylist(), field.name
            else:
                np.testing.assert_array_equal(values, expected.to_numpy(), field.name, strict=True)


def test_a_folder_from_spark_gives_the_columns_in_its_files(corpus):
    folder = corpus / "parquet" / "spark-partitioned"
    dataset = hr.read_parquet(folder)
    assert (
        read_all(dataset.select("num"))["num"].tolist() == pq.read_table(folder)["num"].to_pylist()
    )
    with pytest.raises(hr.ArgumentError, match="'cat'"):
        dataset.select("cat")


def pillows_pixels(path):
    with Image.open(path) as picture:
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
