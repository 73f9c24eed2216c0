"""Runs image steps in Headrace and in torchvision on the same pixels."""

import io

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

import headrace as hr
from passes import read_all
from sample_files import photo

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def picture(height, width, seed=0):
    """A photo as uint8 [3, height, width]."""
    return np.asarray(photo(height, width, seed)).transpose(2, 0, 1).copy()


def encoded(pixels, kind="PNG", **options):
    """The file of a [3, height, width] or [height, width] array."""
    file = io.BytesIO()
    plain = pixels.transpose(1, 2, 0) if pixels.ndim == 3 else pixels
    Image.fromarray(plain).save(file, kind, **options)
    return file.getvalue()


def table_of(**columns):
    return hr.from_arrow(pa.table(columns))


def copies(pixels, rows=1):
    return hr.from_numpy({"image": pixels[None].copy()}).repeat(rows)


def ours(pixels, *steps, rows=1, **options):
    dataset = copies(pixels, rows).decode_image("image", *steps, **options)
    return read_all(dataset, batch_size=512)["image"]


def theirs(pixels, transform, rows=1):
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return [transform(torch.from_numpy(pixels)).numpy() for _ in range(rows)]


def difference(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return np.abs(actual.astype(float) - expected)


def cells(dataset, **options):
    """Each column of one pass as a list of the rows' values, whatever its batches look like."""
    columns = {}
    with hr.Loader(dataset, **{"batch_size": 16} | options) as loader:
        for batch in loader:
            for name, values in batch.items():
                rows = values.to_list() if isinstance(values, hr.Ragged) else values
                columns.setdefault(name, []).extend(rows)
    return columns
