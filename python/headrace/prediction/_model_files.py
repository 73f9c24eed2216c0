"""Knows a model whose weights are not found in memory by the files that it comes from."""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from typing import Any

_ENDINGS = (".joblib", ".npy", ".npz", ".onnx", ".pickle", ".pkl", ".pt", ".pth")
_PIECES = 64
_PIECE_BYTES = 1 << 20

_watchers: list[set[str]] = []


@contextlib.contextmanager
def watching() -> Iterator[set[str]]:
    """Gives a set that collects the files of weights that Python opens for reading meanwhile."""
    _add_hook()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@functools.cache
def _add_hook() -> None:
    """An audit hook cannot be removed, so a process gets only one."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watchers and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if path.endswith(_ENDINGS) and arguments[2] & os.O_ACCMODE == os.O_RDONLY:
                _watchers[-1].add(os.path.abspath(path))

    sys.addaudithook(note)


def digests(paths: set[str]) -> list[bytes]:
    """Each covers evenly spaced pieces of a file, but not its name."""
    found = []
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            hashed = hashlib.sha256()
            size = os.fstat(file.fileno()).st_size
            for start in range(0, size, max(size // _PIECES, _PIECE_BYTES)):
                hashed.update(os.pread(file.fileno(), _PIECE_BYTES, start))
            found.append(hashed.digest())
    return sorted(found)
