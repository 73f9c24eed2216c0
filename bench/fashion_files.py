"""Fashion-MNIST as plain IDX files, so that no contestant waits for gzip."""

import gzip
import math
import random
import struct
from pathlib import Path

IMAGES = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"
TEST_IMAGES = "t10k-images-idx3-ubyte"
TEST_LABELS = "t10k-labels-idx1-ubyte"
SIDE = 28
CLASSES = 10

_DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
_UNSIGNED_BYTES = 0x08


def is_installed() -> bool:
    names = IMAGES, LABELS, TEST_IMAGES, TEST_LABELS
    return all((_DEBIAN_FOLDER / f"{name}.gz").is_file() for name in names)


def write(folder: Path, rows: int, test_rows: int) -> None:
    """Without Debian's copy it writes noise, as the benchmark has no network to download from."""
    folder.mkdir()
    shapes = {
        IMAGES: (rows, SIDE, SIDE),
        LABELS: (rows,),
        TEST_IMAGES: (test_rows, SIDE, SIDE),
        TEST_LABELS: (test_rows,),
    }
    for name, shape in shapes.items():
        header = struct.pack(f">2xBB{len(shape)}I", _UNSIGNED_BYTES, len(shape), *shape)
        if is_installed():
            with gzip.open(_DEBIAN_FOLDER / f"{name}.gz") as file:
                file.seek(len(header))
                values = file.read(math.prod(shape))
        elif name in (IMAGES, TEST_IMAGES):
            values = random.Random(0).randbytes(math.prod(shape))
        else:
            values = bytes(row % CLASSES for row in range(shape[0]))
        (folder / name).write_bytes(header + values)
