"""Packs generated class folders into Parquet or MDS, with each class's name as the label."""

import io
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from workloads import mds_writer
from workloads.mds_writer import Sample

_ROWS_PER_FILE = 32


def _raw_columns(content: bytes) -> dict[str, Any]:
    with Image.open(io.BytesIO(content)) as picture:
        pixels = picture.convert("RGB").tobytes()
        return {"image": pixels, "height": picture.height, "width": picture.width}


PARQUET_LAYOUTS: dict[str, Callable[[bytes], dict[str, Any]]] = {
    "encoded": lambda content: {"image": content},
    "raw": _raw_columns,
    "struct": lambda content: {"image": {"bytes": content, "path": ""}},
}


def as_parquet(photos: Path, folder: Path, layout: str) -> None:
    folder.mkdir()
    for number, samples in enumerate(_shards(photos)):
        rows = [{**PARQUET_LAYOUTS[layout](content), "label": label} for content, label in samples]
        pq.write_table(pa.Table.from_pylist(rows), folder / f"part-{number:05}.parquet")


def as_mds(photos: Path, folder: Path) -> None:
    folder.mkdir()
    mds_writer.write(folder, _shards(photos))


def _shards(photos: Path) -> Iterator[list[Sample]]:
    paths = sorted(photos.glob("*/*"))
    random.Random(0).shuffle(paths)
    for first in range(0, len(paths), _ROWS_PER_FILE):
        part = paths[first : first + _ROWS_PER_FILE]
        yield [(path.read_bytes(), path.parent.name) for path in part]
