"""Settles a column's type from what a mapped function has made of the first rows."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace._native import Kind
from headrace.mapping import _columns, _failures, _fields, _nested
from headrace.mapping._fields import ColumnType, MisfitError

_LISTS = Kind.list, Kind.string_list, Kind.bytes_list

_PALETTE = (
    "the mapped function returns Pillow images in mode P as '{0}', which become their palette's "
    "RGB colours. For the indices, as of a mask, pass schema={{'{0}': 'uint8[?, ?]'}} or return "
    "np.array(image); for the colours, return image.convert('RGB')"
)


class Input(NamedTuple):
    """The function's input column of the same name, in the same rows."""

    field: ColumnType
    values: Sequence[Any]


def infer(name: str, made: Sequence[Any], given: Input | None, ragged: bool) -> ColumnType:
    """`ragged` says that the values came as a `Ragged`."""
    if given and _passes_through(made, given):
        return given.field
    made = [np.array(value) if _columns.is_deep_picture(value) else value for value in made]
    values = [value for value in made if value is not None]
    if not values:
        raise MisfitError("it is None in the first rows, and so has no type")
    if all(_columns.is_picture(value) and value.mode == "P" for value in values):
        _failures.warn(_PALETTE.format(name))
    like = ColumnType(name, Kind.list) if ragged else None
    if given and _sizes(values) <= _sizes([it for it in given.values if it is not None]):
        like = given.field
    if given and given.field.kind == Kind.nested and not given.field.arrays:
        like = like or given.field
    field = _flat_type(name, values, like) or _nested_type(name, made, like)
    from_document = given is not None and given.field.verbatim
    return field._replace(verbatim=from_document and not any(map(_is_array, values)))


def _passes_through(made: Sequence[Any], given: Input) -> bool:
    """Whether a column whose values do not show its type has been returned as it came."""
    if not given.field.verbatim and given.field.kind != Kind.nested:
        return False
    encode = _nested.Encoder().encode
    with contextlib.suppress(MisfitError):
        pairs = zip(made, given.values, strict=True)
        return all(type(a) is type(b) and encode(a) == encode(b) for a, b in pairs)
    return False


def _sizes(values: Sequence[Any]) -> set[Any]:
    return {(len(v),) if isinstance(v, list) else tuple(getattr(v, "shape", ())) for v in values}


def _is_array(value: Any) -> bool:
    return bool(getattr(value, "ndim", 0))


def _flat_type(name: str, values: Sequence[Any], like: ColumnType | None) -> ColumnType | None:
    """Returns None if only a nested column holds all the values."""
    if any(isinstance(value, Mapping) for value in values):
        return None
    if like is not None and like.arrays and all(map(_is_array, values)):
        return None
    try:
        field = _guess_flat_type(name, values, None if like is None else like.kind)
        _columns.column_bytes(field, values, len(values))
    except (MisfitError, TypeError):
        return None
    return field


def _guess_flat_type(name: str, values: Sequence[Any], like: Kind | None) -> ColumnType:
    """Arrays of one shape keep it, unless they are `like` a column of lists or images, whose later
    rows may differ."""
    first = values[0]
    if isinstance(first, str | bytes):
        return ColumnType(name, Kind.string if isinstance(first, str) else Kind.bytes)
    if _columns.is_picture(first):
        return ColumnType(name, Kind.image)
    listed = isinstance(first, list | tuple) or like in _LISTS
    filled = [value for value in values if len(value)] if listed else values
    if not filled and like is not None and like in (Kind.string_list, Kind.bytes_list):
        return ColumnType(name, like)
    if not filled and like == Kind.nested:
        raise MisfitError("its empty lists stay nested")
    if listed and filled and isinstance(filled[0][0], str | bytes):
        kind = Kind.string_list if isinstance(filled[0][0], str) else Kind.bytes_list
        return ColumnType(name, kind)
    arrays = [_columns.numbers(value) for value in filled] or [
        np.asarray(first, getattr(first, "dtype", int))
    ]
    return _guess_numbers_type(name, arrays, listed, like)


def _guess_numbers_type(
    name: str, arrays: list[Any], listed: bool, like: Kind | None
) -> ColumnType:
    if like == Kind.image and all(map(_columns.is_pixels, arrays)):
        return ColumnType(name, Kind.image)
    shape = arrays[0].shape
    if not listed and arrays[0].size and all(array.shape == shape for array in arrays):
        return ColumnType(name, Kind.array, np.result_type(*arrays).name, shape)
    if not listed and all(map(_columns.is_pixels, arrays)):
        return ColumnType(name, Kind.image)
    if any(array.ndim > 1 for array in arrays):
        # An array that is made of an empty list has lost its other axes, and its dtype.
        arrays = [array for array in arrays if array.shape != (0,)]
    item = arrays[0].shape[1:]
    if 0 in item or not all(array.ndim and array.shape[1:] == item for array in arrays):
        raise MisfitError("its rows differ in more than their length")
    return ColumnType(name, Kind.list, np.result_type(*arrays).name, item)


def _nested_type(name: str, made: Sequence[Any], like: ColumnType | None) -> ColumnType:
    encoder = _nested.Encoder()
    size, holds_arrays = 0, False
    for value in made:
        size += len(encoder.encode(value))
        holds_arrays |= encoder.met_array
    values = [value for value in made if value is not None]
    field = _array_type(name, values, like) or _fields.any_nested(name, holds_arrays)
    return field._replace(cell_bytes=size // len(made))


def _array_type(name: str, values: Sequence[Any], like: ColumnType | None) -> ColumnType | None:
    """An axis varies if it does among these arrays, or in the column that they are `like`."""
    if not all(map(_is_array, values)):
        return None
    arrays = [_nested.as_array(value) for value in values]
    if len({a.ndim for a in arrays}) > 1 or any(a.dtype.kind not in "biuf" for a in arrays):
        return None
    shapes: list[_fields.Extents] = [array.shape for array in arrays]
    if like is not None and like.arrays:
        shapes.append(like.arrays[1])
    extents = [(len(set(axis)) == 1 and axis[0]) or None for axis in zip(*shapes, strict=False)]
    return _fields.parse(name, _fields.array_type_name(np.result_type(*arrays).name, extents))
