"""Datasets over tables and arrays that are in memory already."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from headrace import _arguments as arguments
from headrace import _native
from headrace.dataset import Dataset
from headrace.errors import ArgumentError, DataError


def from_arrow(table: Any, *, nested: bool = False) -> Dataset:
    """Copies a table or stream of pyarrow, pandas, Polars, DuckDB or Hugging Face.

    Anything with `__arrow_c_stream__` will do. The columns are those that its Parquet file would
    have, and `nested` is as for `read_parquet`.
    """
    library = type(table).__module__.partition(".")[0]
    if library == "datasets" and hasattr(table, "features"):
        table = table.with_format("arrow")[:]
    elif library == "pandas" and hasattr(table, "columns"):
        named = any(name is not None for name in table.index.names)
        try:
            table = pa.Table.from_pandas(table, preserve_index=named)
        except pa.ArrowException as error:
            raise DataError(
                f"cannot convert the frame: {error}; drop or convert that column"
            ) from None
    if not hasattr(table, "__arrow_c_stream__"):
        raise ArgumentError(
            f"from_arrow takes a table with __arrow_c_stream__, not a {type(table).__qualname__}"
        )
    return Dataset(_native.from_arrow(table.__arrow_c_stream__(), bool(nested)))


def from_numpy(arrays: Any = None, /, **named: Any) -> Dataset:
    """Takes arrays or CPU tensors of equal length: `from_numpy({"x": x, "label": y})`.

    They can be keywords too, and one array alone is the column "data". Numbers in C order are read
    in place, memory-mapped ones too, and so must not change afterwards.
    """
    if arrays is not None:
        named = {**(arrays if isinstance(arrays, Mapping) else {"data": arrays}), **named}
    columns = {arguments.text("a column's name", name): _array(name, named[name]) for name in named}
    if any(array.dtype.kind in "OSTU" or np.ma.is_masked(array) for array in columns.values()):
        try:
            return from_arrow(pa.table({name: _to_arrow(array) for name, array in columns.items()}))
        except pa.ArrowException as error:
            raise ArgumentError(
                f"from_numpy cannot make a table of these arrays: {error}"
            ) from None
    fields = [(name, _native.Kind.array, a.dtype.name, a.shape[1:]) for name, a in columns.items()]
    stored = [np.ascontiguousarray(a, a.dtype.newbyteorder("=")) for a in columns.values()]
    return Dataset(_native.from_arrays(fields, [a.reshape(-1).view(np.uint8) for a in stored]))


def _array(name: str, values: Any) -> Any:
    try:
        array = np.asanyarray(values.detach() if hasattr(values, "detach") else values)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"'{name}' is no array: {error}") from None
    if array.ndim == 0:
        raise ArgumentError(f"'{name}' must be an array of rows, not {values!r}")
    return array


def _to_arrow(array: Any) -> Any:
    """With a fixed list for each axis after the first."""
    # Arrow would end a text of fixed width at its first NUL.
    values = pa.array((array.astype(object) if array.dtype.kind in "SU" else array).reshape(-1))
    for extent in reversed(array.shape[1:]):
        values = pa.FixedSizeListArray.from_arrays(values, extent)
    return values
