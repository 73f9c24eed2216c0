"""The images that the parts read."""

import argparse
import os
from pathlib import Path

import pyarrow as pa

import headrace as hr
from workloads import photos

_COUNT = 256


def photo_files(work: Path) -> list[Path]:
    """The JPEG files under HEADRACE_PHOTOS, or else generated ones."""
    folder = Path(os.environ.get("HEADRACE_PHOTOS") or work / "photos")
    if not os.environ.get("HEADRACE_PHOTOS") and not folder.exists():
        photos.root(argparse.Namespace(data_root=None, num_photos=_COUNT), work)
    return sorted(it for it in folder.rglob("*") if it.suffix.lower() in (".jpg", ".jpeg"))


def training_crops(work: Path, side: int, min_rows: int) -> hr.Dataset:
    """The photos under ImageNet's training transform, in ten made-up classes.

    They are repeated so that no measurement meets the end of an epoch. Every row is decoded anew.
    """
    paths = [*map(str, photo_files(work))]
    table = pa.table({"image": paths, "label": [index % 10 for index in range(len(paths))]})
    files = hr.from_arrow(table).repeat(-(-min_rows // len(paths))).load_files("image")
    return photos.for_training(files, side)
