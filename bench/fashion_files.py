"""Fashion-MNIST's training set as plain IDX files, so that no contestant waits for gzip."""

import gzip
import math
import random
import struct
from pathlib import Path

IMAGES = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"
SIDE = 28
CLASSES = 10

_DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
_UNSIGNED_BYTES = 0x08


def is_installed() -> bool:
    return all((_DEBIAN_FOLDER / f"{name}.gz").is_file() for name in (IMAGES, LABELS))


def write(folder: Path, rows: int) -> None:
    """Without Debian's copy it writes noise, as the benchmark has no network to download from."""
    folder.mkdir()
    for name, shape in ((IMAGES, (rows, SIDE, SIDE)), (LABELS, (rows,))):
        header = struct.pack(f">2xBB{len(shape)}I", _UNSIGNED_BYTES, len(shape), *shape)
        if is_installed():
            with gzip.open(_DEBIAN_FOLDER / f"{name}.gz") as file:
                file.seek(len(header))
                values = file.read(math.prod(shape))
        elif name == IMAGES:
            values = random.Random(0).randbytes(math.prod(shape))
        else:
            values = bytes(row % CLASSES for row in range(rows))
        (folder / name).write_bytes(header + values)
