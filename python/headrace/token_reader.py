"""Opens files of token ids as datasets."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace import _arguments as arguments
from headrace._arguments import Path
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.readers import _options, _paths, _read


def read_tokens(
    paths: Path | Iterable[Path],
    *,
    dtype: Any = None,
    length: int | None = None,
    overlap: int = 0,
    separator: int | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens flat .bin and .npy files, or Megatron's .bin with .idx, as the int64 "input_ids".

    A path is a file, a folder, a glob, a brace pattern or Megatron's prefix. Local files are mapped
    and read in place, so they must not be written while a loader runs.

    Without `length`, a row is a document of the .idx or of `separator`, or a row of a 2-D .npy.

    Args:
        dtype: How the tokens are stored, such as "uint16". A file with no header or .idx needs it.
        length: Cuts each file by itself into rows of so many tokens. A tail that is shorter is left
            out, and `dataset.packing.dropped_tokens` counts its tokens.
        overlap: How many of a row's last tokens the next row starts with.
        separator: The token that ends each document. It stays in the document.
    """
    options = _options(
        storage_options,
        dtype=None if dtype is None else _stored_dtype(dtype),
        length=None if length is None else arguments.whole("length", length),
        overlap=arguments.whole("overlap", overlap),
        separator=None if separator is None else arguments.whole("separator", separator),
    )
    return _read("ReadTokens", paths=_paths(paths), options=options)


def _stored_dtype(dtype: Any) -> str:
    """A dtype's name does not show its byte order."""
    if isinstance(dtype, str | np.dtype) and str(dtype).startswith((">", "!")):
        raise ArgumentError(
            f"dtype is {dtype}, but only little-endian tokens can be read; convert the files with "
            "NumPy's byteswap()"
        )
    return arguments.dtype_name(dtype)
