"""Fashion-MNIST's four IDX files: opens them, or writes stand-ins that a model can learn."""

import struct
from pathlib import Path

import numpy as np

import headrace as hr
from workloads import files
from workloads.program import InputError

SIDE = 28
CLASSES = 10

_TRAINING_ROWS_PER_TEST_ROW = 6
_UNSIGNED_BYTES = 0x08


def read(root: str, split: str) -> hr.Dataset:
    """The split "train" or "t10k", from plain or gzip files."""
    addresses = {file.name: file.address for file in files.under(root)}

    def find(name: str) -> str:
        if address := addresses.get(name) or addresses.get(f"{name}.gz"):
            return address
        raise InputError(f"{root} holds neither {name} nor {name}.gz")

    return hr.read_idx(*map(find, _names(split)))


def write(folder: Path, training_rows: int) -> None:
    """Each image is its class's pattern plus noise."""
    random = np.random.default_rng(0)
    patterns = 192 * random.integers(2, size=(CLASSES, SIDE, SIDE), dtype=np.uint8)
    test_rows = max(1, training_rows // _TRAINING_ROWS_PER_TEST_ROW)
    for split, rows in (("train", training_rows), ("t10k", test_rows)):
        labels = random.integers(CLASSES, size=rows, dtype=np.uint8)
        images = patterns[labels] + random.integers(64, size=(rows, SIDE, SIDE), dtype=np.uint8)
        for name, values in zip(_names(split), (images, labels), strict=True):
            header = struct.pack(
                f">2xBB{values.ndim}I", _UNSIGNED_BYTES, values.ndim, *values.shape
            )
            (folder / name).write_bytes(header + values.tobytes())


def _names(split: str) -> tuple[str, str]:
    return f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"
