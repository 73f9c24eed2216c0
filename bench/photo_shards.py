"""Packs JPEG files, unchanged, into shards, with each format's own writer."""

import math
import random
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

Samples = list[tuple[Path, int]]


def write(kind: str, paths: list[Path], folder: Path, shards: int) -> None:
    """Labels number the files' folders. The classes are mixed, as streaming readers need."""
    labels = {parent: label for label, parent in enumerate(sorted({p.parent for p in paths}))}
    samples = [(path, labels[path.parent]) for path in paths]
    random.Random(0).shuffle(samples)
    folder.mkdir()
    WRITERS[kind](samples, folder, shards)


def _mds(samples: Samples, folder: Path, shards: int) -> None:
    from streaming import MDSWriter

    size_limit = sum(path.stat().st_size for path, _ in samples) // shards
    # The encoding "jpeg" would take Pillow's images, and give readers no choice of decoder.
    columns = {"image": "bytes", "label": "int"}
    with MDSWriter(out=str(folder), columns=columns, size_limit=size_limit) as writer:
        for path, label in samples:
            writer.write({"image": path.read_bytes(), "label": label})


def _webdataset(samples: Samples, folder: Path, shards: int) -> None:
    from webdataset import ShardWriter

    rows = math.ceil(len(samples) / shards)
    with ShardWriter(str(folder / "shard-%05d.tar"), maxcount=rows, verbose=0) as writer:
        for index, (path, label) in enumerate(samples):
            writer.write({"__key__": f"{index:07}", "jpg": path.read_bytes(), "cls": label})


def _parquet(samples: Samples, folder: Path, shards: int) -> None:
    for shard in range(shards):
        rows = [
            {"image": path.read_bytes(), "label": label} for path, label in samples[shard::shards]
        ]
        pq.write_table(pa.Table.from_pylist(rows), folder / f"part-{shard:05}.parquet")


WRITERS: dict[str, Callable[[Samples, Path, int], None]] = {
    "mds": _mds,
    "webdataset": _webdataset,
    "parquet": _parquet,
}
