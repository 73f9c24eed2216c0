"""Pickles a dataset that holds open files, which a DataLoader's forked workers would inherit."""

import io
import mmap
import os
import sys
import threading
from typing import Any

import numpy as np

Reduction = tuple[Any, ...]

_LOCK_MAKERS: dict[type, Any] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
}


def reopening(value: Any) -> Reduction | None:
    """Returns how another process gets a handle of its own, if `value` is one that is known."""
    if type(value) in _LOCK_MAKERS:
        return _LOCK_MAKERS[type(value)], ()
    if isinstance(value, io.BufferedReader) and not value.closed and _is_file(value.name):
        return _open_file, (os.path.abspath(value.name), value.tell())
    if isinstance(value, np.ndarray):
        return _memory_map(value)
    if _is_a(value, "h5py", "HLObject") and value and _is_file(value.file.filename):
        if writable := value.file.mode != "r":
            value.file.flush()
        return _open_hdf5, (os.path.abspath(value.file.filename), value.name, writable)
    if _is_a(value, "lmdb", "Environment"):
        flags = {name: value.flags()[name] for name in ("subdir", "lock", "readahead")}
        return _open_lmdb, (os.path.abspath(value.path()), flags)
    if _is_a(value, "sqlite3", "Connection"):
        return _sqlite(value)
    return None


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_file(path: Any) -> bool:
    return isinstance(path, str | bytes | os.PathLike) and os.path.isfile(path)


def _memory_map(array: Any) -> Reduction | None:
    """Otherwise the pickle would hold the whole file."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not (isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap)):
        return None
    # The mode "c" keeps changes to itself, so its file may hold something else.
    if whole.mode == "c" or not _is_file(whole.filename) or not array.size:
        return None
    start = whole.offset + array.ctypes.data - whole.ctypes.data
    mode = "r" if whole.mode == "r" else "c"
    return _open_array, (whole.filename, mode, array.shape, array.dtype, start, array.strides)


def _sqlite(connection: Any) -> Reduction | None:
    cursor = connection.cursor()
    cursor.row_factory = None
    paths = [row[2] for row in cursor.execute("pragma database_list")]
    if len(paths) > 1 or not _is_file(paths[0]):
        return None
    return _open_sqlite, (paths[0], connection.row_factory, connection.text_factory)


def _open_file(path: str, position: int) -> Any:
    file = open(path, "rb")  # noqa: SIM115
    file.seek(position)
    return file


def _open_array(path: str, mode: Any, shape: Any, dtype: Any, start: int, strides: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(path, mode=mode), start, strides)


def _open_hdf5(path: str, name: str, writable: bool) -> Any:
    import h5py

    try:
        file = h5py.File(path, "r")
    except BlockingIOError:
        if not writable:
            raise
        file = h5py.File(path, "r", locking=False)  # The lock is that of the user's own handle.
    return file if name == "/" else file[name]


def _open_lmdb(path: str, flags: dict[str, bool]) -> Any:
    import lmdb

    return lmdb.open(path, readonly=True, **flags)


def _open_sqlite(path: str, row_factory: Any, text_factory: Any) -> Any:
    import sqlite3

    connection = sqlite3.connect(path)
    connection.row_factory, connection.text_factory = row_factory, text_factory
    return connection
