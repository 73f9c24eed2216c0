"""Writes images and labels as Mosaic's MDS, uncompressed."""

import itertools
import json
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

Sample = tuple[bytes, str]
"""An image file's content, and its label."""

_LAYOUT: dict[str, Any] = {
    "format": "mds",
    "version": 2,
    "column_names": ["image", "label"],
    "column_encodings": ["jpeg", "str"],
    "column_sizes": [None, None],
    "compression": None,
    "hashes": [],
    "size_limit": None,
}


def write(folder: Path, shards: Iterable[Sequence[Sample]]) -> None:
    entries = []
    for number, samples in enumerate(shards):
        name = f"shard.{number:05}.mds"
        size_bytes = (folder / name).write_bytes(_shard(samples))
        file = {"basename": name, "bytes": size_bytes, "hashes": {}}
        entries.append({**_LAYOUT, "samples": len(samples), "raw_data": file, "zip_data": None})
    (folder / "index.json").write_text(json.dumps({"version": 2, "shards": entries}))


def _shard(samples: Sequence[Sample]) -> bytes:
    """The count, the offset of each sample and of the end, the layout, and the samples."""
    layout = json.dumps(_LAYOUT).encode()
    records = [_record(image, label.encode()) for image, label in samples]
    header = struct.Struct(f"<{len(records) + 2}I")
    offsets = itertools.accumulate(map(len, records), initial=header.size + len(layout))
    return b"".join([header.pack(len(records), *offsets), layout, *records])


def _record(*values: bytes) -> bytes:
    return struct.pack(f"<{len(values)}I", *map(len, values)) + b"".join(values)
