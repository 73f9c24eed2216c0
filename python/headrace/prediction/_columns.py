"""Turns what a function returns for a batch into Arrow's arrays."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from headrace.batch import Ragged
from headrace.errors import DataError

ONLY_COLUMN = "prediction"

REFUSALS = pa.ArrowException, TypeError, ValueError, OverflowError

# Arrow has no such units.
_COARSE_TIMES = {f"{sort}64[{unit}]" for sort in ("datetime", "timedelta") for unit in "Whm"} | {
    "timedelta64[D]"
}


def to_columns(returned: Any, rows: int) -> dict[str, pa.Array]:
    columns = {}
    for name, values in by_name(returned).items():
        if not isinstance(name, str):
            raise DataError(f"the function's columns must be named by strings, not {name!r}")
        try:
            # `squeeze` leaves no axis in a batch of one row.
            alone = rows == 1 and (
                getattr(values, "ndim", 1) == 0 or isinstance(values, float | int)
            )
            columns[name] = to_array([values] if alone else values)
        except REFUSALS as error:
            raise DataError(f"the function's column '{name}' cannot be written: {error}") from None
        if len(columns[name]) != rows:
            shape = f" (its shape is {list(values.shape)})" if hasattr(values, "shape") else ""
            raise DataError(
                f"the function's column '{name}' has {len(columns[name])} values{shape} for a "
                f"batch of {rows} rows. Return one value for each row, in the batch's order"
                + (", and give squeeze() an axis" if rows == 1 else "")
            )
    if not columns:
        raise DataError("the function returned no columns")
    return columns


def by_name(returned: Any) -> Mapping[Any, Any]:
    if (named := _named_parts(returned)) is not None:
        return named
    if hasattr(returned, "columns") and hasattr(returned, "__arrow_c_stream__"):
        names = list(getattr(returned, "column_names", returned.columns))
        if len(set(names)) < len(names):
            raise DataError(f"the function's columns {names} do not all have names of their own")
        return {name: returned[name] for name in names}
    if isinstance(returned, list) and returned and all(isinstance(it, Mapping) for it in returned):
        names = list(dict.fromkeys(name for row in returned for name in row))
        return {name: [row.get(name) for row in returned] for name in names}
    if returned is None or (isinstance(returned, tuple) and not isinstance(returned, Ragged)):
        raise DataError(
            f"the function returned {'None' if returned is None else 'a tuple'}; return a dict "
            "from names to columns, such as {'score': scores}"
        )
    return {ONLY_COLUMN: returned}


def _named_parts(value: Any) -> Mapping[Any, Any] | None:
    """Takes a dict or a named tuple, such as the result of PyTorch's `topk`."""
    if isinstance(value, Mapping):
        return value
    names = getattr(value, "__match_args__", None)
    if names and isinstance(value, tuple) and not isinstance(value, Ragged):
        return dict(zip(names, value, strict=True))
    return None


def to_array(values: Any) -> pa.Array:
    """Returns an array with an item for each index of the first axis. It may share their memory."""
    values = _off_torch(values)
    if isinstance(values, np.ndarray) and values.ndim > 0:
        return _from_numpy(values)
    if isinstance(values, Ragged):
        return _lists(np.asarray(_off_torch(values.offsets)), to_array(values.values))
    if (named := _named_parts(values)) is not None:
        return pa.StructArray.from_arrays(list(map(to_array, named.values())), list(named))
    if isinstance(values, pa.Array):
        # The indices that fit one batch's categories may be too narrow for a file's.
        return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if hasattr(values, "__arrow_c_stream__"):
        return to_array(pa.chunked_array(values).combine_chunks())
    if isinstance(values, Sequence | Iterator) and not isinstance(values, str | bytes):
        return _from_items(list(values))
    if hasattr(values, "__array__") and getattr(values, "ndim", 0) > 0:
        return _from_numpy(np.asarray(values))
    raise TypeError(f"it is a single {type(values).__qualname__}, and needs a value for each row")


def _off_torch(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.is_nested:
        return list(value.unbind())
    value = value.detach().cpu().to_dense()
    # Parquet has neither bfloat16 nor floats of 8 bits, and float32 holds them exactly.
    if value.is_floating_point() and value.dtype not in (torch.float16, torch.float64):
        value = value.float()
    return value.numpy(force=True)


def _from_numpy(values: Any) -> pa.Array:
    if values.dtype.kind in "OSTU":
        return _from_items(values.tolist()) if values.size else pa.array(values.tolist())
    array = _flat(values.reshape(-1))
    for axis in range(values.ndim - 1, 0, -1):
        if extent := values.shape[axis]:
            array = pa.FixedSizeListArray.from_arrays(array, extent)
        else:
            array = _lists(np.zeros(math.prod(values.shape[:axis]) + 1, np.int64), array)
    return array


def _flat(values: Any) -> pa.Array:
    """`pa.array` imports pandas, which takes longer than all the rest of a worker's start."""
    if values.dtype.name in _COARSE_TIMES:
        values = values.astype(f"{values.dtype.kind}8[s]")
    if (
        type(values) is not np.ndarray
        or values.dtype.kind not in "fiu"
        or not values.dtype.isnative
    ):
        return pa.array(values)
    memory = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, memory])


def _lists(offsets: Any, items: pa.Array, nulls: Sequence[bool] = ()) -> pa.Array:
    mask = pa.array(nulls) if any(nulls) else None
    return pa.ListArray.from_arrays(pa.array(offsets).cast(pa.int32()), items, mask=mask)


def _from_items(values: Sequence[Any]) -> pa.Array:
    first = next((it for it in values if it is not None), None)
    if hasattr(first, "ndim"):
        values = list(map(_off_torch, values))
        arrays = [it for it in values if it is not None]
        if all(isinstance(it, np.ndarray) and it.ndim > 0 for it in arrays):
            lengths = [0 if it is None else len(it) for it in values]
            nulls = [it is None for it in values]
            return _lists(np.cumsum([0, *lengths]), _joined(arrays), nulls)
    try:
        return pa.array(values)
    except REFUSALS:
        return pa.array(_plain(list(values)))


def _joined(arrays: list[Any]) -> pa.Array:
    """Returns the items of all arrays. An empty one has no say in their type."""
    arrays = [it for it in arrays if len(it)] or arrays[:1]
    if len({(it.shape[1:], it.dtype.kind) for it in arrays}) == 1:
        return _from_numpy(np.concatenate(arrays))
    return _from_items([item for it in arrays for item in it])


def _plain(value: Any) -> Any:
    """Replaces the tensors and arrays at any depth by what Arrow takes within Python's values."""
    value = _off_torch(value)
    if isinstance(value, np.ndarray):
        return value[()] if value.ndim == 0 else list(map(_plain, value))
    if isinstance(value, np.datetime64) and value.dtype == "datetime64[D]":
        return value.item()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
