"""Writes the files that tests read."""

import gzip
import io
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import headrace as hr

ROWS = 101
"""The length of the `table` fixture: a prime, so that no batch divides it."""

IDX_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


def write_idx(path, array):
    header = struct.pack(
        f">4B{array.ndim}I", 0, 0, IDX_CODES[array.dtype.name], array.ndim, *array.shape
    )
    content = header + array.astype(array.dtype.newbyteorder(">")).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def parquet_dataset(folder, columns, **options):
    pq.write_table(pa.table(columns), folder / "table.parquet", **options)
    return hr.read_parquet(folder / "table.parquet")


def parquet_of_ids(ids, **options):
    """The bytes of a file with the one column "id"."""
    sink = io.BytesIO()
    pq.write_table(pa.table({"id": ids}), sink, **options)
    return sink.getvalue()


def photo(height, width, seed=0):
    """Smooth colours under some grain."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (9, 9, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return Image.fromarray((smooth + random.normal(0, 8, smooth.shape)).clip(0, 255).astype("u1"))
