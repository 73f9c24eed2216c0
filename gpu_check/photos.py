"""The images that the parts read."""

import argparse
from pathlib import Path

import headrace as hr
from workloads import photos

_COUNT = 256


def training_crops(work: Path, side: int, min_rows: int) -> hr.Dataset:
    """Generated JPEG files under ImageNet's training transform.

    They are repeated so that no measurement meets the end of an epoch. Every row is decoded anew.
    """
    folder = work / "photos"
    if not folder.exists():
        photos.root(argparse.Namespace(data_root=None, num_photos=_COUNT), work)
    files = hr.read_images(folder)
    return photos.for_training(files.repeat(-(-min_rows // len(files))), side)
