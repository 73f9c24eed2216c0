"""Makes columns of the values that a mapped function returns."""

import struct
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._native import Kind

FieldParts = tuple[str, Kind, str, Sequence[int]]
"""A column's name, kind, dtype and shape."""


class MisfitError(Exception):
    """A value cannot be part of its column."""


def kept(value: Any) -> Any:
    """A copy, since the function may write to the same array for the next row."""
    if isinstance(value, list):
        return [kept(item) for item in value] if value and not np.isscalar(value[0]) else value[:]
    if isinstance(value, np.ndarray) or _is_picture(value):
        return value.copy()
    return value.detach().clone() if hasattr(value, "detach") else value


def sizes(values: Sequence[Any]) -> set[Any]:
    return {(len(v),) if isinstance(v, list) else tuple(getattr(v, "shape", ())) for v in values}


def field_for(name: str, values: Sequence[Any], like: str) -> FieldParts:
    """From the first rows. Arrays of one shape keep it, unless they are `like` a column of lists or
    images, whose later rows may differ."""
    first = values[0]
    if isinstance(first, str | bytes):
        return name, Kind.string if isinstance(first, str) else Kind.bytes, "uint8", ()
    if _is_picture(first):
        return name, Kind.image, "uint8", ()
    listed = isinstance(first, list | tuple) or like.startswith("list<")
    filled = [value for value in values if len(value)] if listed else values
    if not filled and like in ("list<string>", "list<bytes>"):
        return name, Kind.string_list if like == "list<string>" else Kind.bytes_list, "uint8", ()
    if listed and filled and isinstance(filled[0][0], str | bytes):
        kind = Kind.string_list if isinstance(filled[0][0], str) else Kind.bytes_list
        return name, kind, "uint8", ()
    arrays = [_numbers(value) for value in filled] or [
        np.asarray(first, getattr(first, "dtype", int))
    ]
    if like == "image" and all(map(_is_pixels, arrays)):
        return name, Kind.image, "uint8", ()
    dtype = np.result_type(*arrays).name
    shape = arrays[0].shape
    if not listed and arrays[0].size and all(array.shape == shape for array in arrays):
        return name, Kind.array, dtype, shape
    if not listed and all(map(_is_pixels, arrays)):
        return name, Kind.image, dtype, ()
    if not all(array.ndim and array.shape[1:] == shape[1:] for array in arrays):
        raise MisfitError("its rows differ in more than their length")
    return name, Kind.list, dtype, shape[1:]


def column_bytes(field: FieldParts, values: Any, rows: int) -> Any:
    """As the binding takes a column. None stands for a row that failed."""
    _, kind, dtype, shape = field
    if not hasattr(values, "__len__") or len(values) != rows:
        raise MisfitError(f"it must have one value for each of the {rows} rows")
    if kind != Kind.array:
        return [b"" if value is None else _cell(field, value) for value in values]
    if isinstance(values, list | tuple):
        array = np.zeros((rows, *shape), dtype)
        for row, value in enumerate(values):
            if value is not None:
                array[row] = _shaped(value, dtype, tuple(shape))
    else:
        array = np.ascontiguousarray(_shaped(values, dtype, (rows, *shape)))
    return array.reshape(-1).view(np.uint8)


def _cell(field: FieldParts, value: Any) -> bytes:
    _, kind, dtype, shape = field
    if kind == Kind.image:
        pixels = np.asarray(value.convert("RGB")) if _is_picture(value) else _interleaved(value)
        return struct.pack("<ii", *pixels.shape[:2]) + pixels.tobytes()
    if kind in (Kind.string, Kind.bytes):
        return _text(value, kind == Kind.string)
    if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
        raise MisfitError(f"it holds lists, and now a {type(value).__qualname__}")
    if kind == Kind.list:
        return bytes(_shaped(value, dtype, (len(value), *shape)).tobytes()) if len(value) else b""
    items = [_text(item, kind == Kind.string_list) for item in value]
    return b"".join(struct.pack("<I", len(item)) + item for item in items)


def _text(value: Any, decoded: bool) -> bytes:
    if decoded and isinstance(value, str):
        return value.encode()
    if not decoded and isinstance(value, bytes):
        return bytes(value)
    raise MisfitError(f"it holds {'strings' if decoded else 'bytes'}, and now {value!r:.60}")


def _numbers(value: Any) -> Any:
    try:
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, ValueError) as error:
        raise MisfitError(str(error)) from None
    if array.dtype.kind not in "biufmM":
        raise MisfitError(f"{value!r:.60} is no number, array, string, bytes, image or list")
    return array


def _shaped(value: Any, dtype: str, shape: tuple[int, ...]) -> Any:
    array = _numbers(value)
    if array.shape != shape:
        raise MisfitError(
            f"it has the shape {list(shape)}, and now {list(array.shape)}. Where sizes differ, "
            "return a list, or a Pillow image"
        )
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        if converted.dtype.kind == array.dtype.kind == "f":
            same = np.array_equal(np.isfinite(converted), np.isfinite(array))
        else:
            same = np.array_equal(converted.astype(array.dtype), array) and bool(
                np.all(converted == array)
            )
    if not same:
        raise MisfitError(f"it is {dtype}, and now {value!r:.60}. Return one type for all rows")
    return converted


def _is_picture(value: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _is_pixels(array: Any) -> bool:
    return bool(array.dtype == np.uint8 and array.ndim == 3 and len(array) == 3 and array.size)


def _interleaved(value: Any) -> Any:
    array = _numbers(value)
    if not _is_pixels(array):
        raise MisfitError(f"it holds images, and now {array.dtype}{list(array.shape)}")
    return array.transpose(1, 2, 0)
