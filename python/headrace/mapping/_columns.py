"""Makes columns of the values that a mapped function returns."""

import struct
import sys
from typing import Any

import numpy as np

from headrace._native import Kind
from headrace._rows import WHOLE_ROW
from headrace.mapping import _nested
from headrace.mapping._fields import (
    ColumnType,
    Extents,
    MisfitError,
    UnstorableError,
    array_type_name,
)


def kept(value: Any) -> Any:
    """A copy, since the function may write to the same array for the next row."""
    if isinstance(value, list):
        return [kept(item) for item in value] if value and not np.isscalar(value[0]) else value[:]
    if isinstance(value, np.ndarray) or is_picture(value):
        return value.copy()
    return value.detach().clone() if hasattr(value, "detach") else value


def column_bytes(field: ColumnType, values: Any, rows: int) -> Any:
    """As the binding takes a column. None stands for a null, or for a row that failed."""
    _, kind, dtype, shape, *_ = field
    if not hasattr(values, "__len__") or len(values) != rows:
        raise MisfitError(f"it must have one value for each of the {rows} rows")
    if kind == Kind.nested:
        encoder = _nested.Encoder()
        return [nested_cell(field, encoder, value) for value in values]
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


def nested_cell(field: ColumnType, encoder: _nested.Encoder, value: Any) -> bytes:
    if value is None:
        return b""
    if arrays := field.arrays:
        value = _shaped(value, *arrays)
    cell = encoder.encode(value)
    if encoder.met_array and not field.stored_type:
        raise MisfitError("it holds a document's lists and dicts, and now an array")
    return cell


def without_nulls(field: ColumnType, values: Any) -> tuple[Any, list[tuple[int, int]]]:
    """The inverse of `_rows.with_nulls`, except that a row which is None stays so."""
    if not isinstance(values, list | tuple):
        return values, []
    nulls = [(row, WHOLE_ROW) for row, value in enumerate(values) if value is None]
    stand_in = _stand_in(field)
    filled = list(values)
    for row, value in enumerate(values if stand_in is not None else ()):
        if isinstance(value, list) and any(item is None for item in value):
            nulls += [(row, place) for place, item in enumerate(value) if item is None]
            filled[row] = [stand_in if item is None else item for item in value]
    return filled, nulls


def _stand_in(field: ColumnType) -> Any:
    """What takes the place of a null within a list, or None if the column has no flat lists."""
    if field.kind == Kind.list and not field.shape:
        return np.zeros((), field.dtype)[()]
    return {Kind.string_list: "", Kind.bytes_list: b""}.get(field.kind)


def _cell(field: ColumnType, value: Any) -> bytes:
    _, kind, dtype, shape, *_ = field
    if is_picture(value) and kind != Kind.image:
        value = np.asarray(value)
    if kind == Kind.image:
        if is_deep_picture(value):
            raise UnstorableError(
                f"it holds RGB images, which would lose the values of one in mode {value.mode}",
                "Convert that to RGB yourself, or declare arrays with schema=, as 'float32[?, ?]'",
            )
        pixels = np.asarray(value.convert("RGB")) if is_picture(value) else _interleaved(value)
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


def numbers(value: Any) -> Any:
    array = _nested.as_array(value)
    _nested.require_numbers(array, value)
    return array


def _shaped(value: Any, dtype: str, shape: Extents) -> Any:
    array = numbers(value)
    if array.shape != shape and not (
        array.ndim == len(shape)
        and all(extent in (None, own) for extent, own in zip(shape, array.shape, strict=True))
    ):
        raise MisfitError(
            f"it has the shape {array_type_name('', shape) or '[]'}, and now {list(array.shape)}"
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
        raise MisfitError(f"it is {dtype}, and now {value!r:.60}")
    return converted


def is_picture(value: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def is_deep_picture(value: Any) -> bool:
    """Whether it is a Pillow image of more than 8 bits, such as a depth map."""
    return is_picture(value) and value.mode.partition(";")[0] in ("I", "F")


def is_pixels(array: Any) -> bool:
    return bool(array.dtype == np.uint8 and array.ndim == 3 and len(array) == 3 and array.size)


def _interleaved(value: Any) -> Any:
    array = numbers(value)
    if not is_pixels(array):
        raise MisfitError(f"it holds images, and now {array.dtype}{list(array.shape)}")
    return array.transpose(1, 2, 0)
