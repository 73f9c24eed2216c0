"""Headrace feeds data-parallel training from the files that you have."""

# Loaded first, so that the native module binds to pyarrow's copy of Arrow, and so that our exit
# handler, registered later, stops our threads before pyarrow shuts S3 down.
import pyarrow.fs as _arrow_file_systems  # noqa: F401

from headrace import _native, image
from headrace.batch import Batch
from headrace.dataset import Dataset, Field
from headrace.errors import (
    ArgumentError,
    BudgetError,
    CursorError,
    DataError,
    Error,
    IoError,
    NotFoundError,
    StateError,
)
from headrace.loader import Loader
from headrace.readers import read_idx, read_images, read_parquet

__version__: str = _native.version

__all__ = [
    "ArgumentError",
    "Batch",
    "BudgetError",
    "CursorError",
    "DataError",
    "Dataset",
    "Error",
    "Field",
    "IoError",
    "Loader",
    "NotFoundError",
    "StateError",
    "image",
    "read_idx",
    "read_images",
    "read_parquet",
]
