"""Reads the `schema=` of a map."""

import dis
import functools
import inspect
import typing
from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

from headrace import _arguments as arguments
from headrace._native import Kind
from headrace.errors import ArgumentError
from headrace.mapping import _fields
from headrace.mapping._fields import ColumnType

_NESTED = "nested", "nested arrays"
_TYPE_NAMES = {str: "string", bytes: "bytes"} | dict.fromkeys((dict, list, tuple, object), "nested")
_DISPLAYS = "BUILD_MAP", "BUILD_CONST_KEY_MAP"
_LONG_DISPLAYS = "DICT_UPDATE", "MAP_ADD"


def declared_types(schema: Any, inputs: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    if schema is None:
        return {}
    if not isinstance(schema, Mapping):
        raise ArgumentError(
            f"schema must be a dict such as {{'mask': ('uint8', (None, None))}}, not {schema!r:.80}"
        )
    types = {}
    for name, spelling in schema.items():
        try:
            field = _type_of(arguments.text("a column's name", name), _name_of(spelling))
        except ArgumentError as error:
            raise ArgumentError(f"schema= for column {name!r}: {error}") from None
        given = inputs.get(name)
        if given is not None and given.verbatim and given._replace(verbatim=False) == field:
            field = given
        types[name] = field
    return types


def returns_so_many(function: Any, columns: int) -> bool:
    """Whether its code shows how many columns it returns, as in `return {"x": x, "y": y}`, and
    they are so many. Otherwise only a call tells whether a schema names all of them."""
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    if (code := getattr(function, "__code__", None)) is None:
        return False
    counts = {
        before.arg if before.opname in _DISPLAYS else None
        for before, step in pairwise(dis.get_instructions(code))
        if step.opname == "RETURN_VALUE" and before.opname in _DISPLAYS + _LONG_DISPLAYS
    }
    return counts == {columns}


def _type_of(name: str, text: str) -> ColumnType:
    if text in _NESTED:
        return ColumnType(name, Kind.nested, stored_type=text)
    if "bfloat16" in text:
        raise ArgumentError("NumPy has no bfloat16, so cast the column after the map")
    return _fields.parse(name, text)


def _name_of(spelling: Any) -> str:
    """Returns the name of the type, as `Dataset.schema` shows it."""
    if isinstance(spelling, str):
        return spelling
    if (container := typing.get_origin(spelling)) is not None:
        item = typing.get_args(spelling)[0] if container is list else None
        flat = item is not None and typing.get_origin(item) is None and _name_of(item) != "nested"
        return f"list<{_name_of(item)}>" if flat else "nested"
    if isinstance(spelling, tuple | list) and len(spelling) == 2:
        return _shaped_name(_name_of(spelling[0]), spelling[1])
    if isinstance(spelling, tuple | list | Mapping):
        raise ArgumentError(
            f"{spelling!r:.80} is no type. Give one such as 'int64', str, ('uint8', (None, None)), "
            "or 'nested' for lists and dicts"
        )
    if isinstance(spelling, type):
        return _TYPE_NAMES.get(spelling) or arguments.dtype_name(spelling)
    if hasattr(spelling, "dtype") and hasattr(spelling, "shape"):
        return _shaped_name(_name_of(spelling.dtype), spelling.shape)
    return arguments.dtype_name(spelling)


def _shaped_name(dtype: str, shape: Any) -> str:
    axes = shape if isinstance(shape, tuple | list) else [shape]
    if not all(axis is None or isinstance(axis, Integral) for axis in axes):
        raise ArgumentError(f"a shape has numbers, and None for an axis that varies, not {shape!r}")
    extents = [None if axis in (None, -1) else int(axis) for axis in axes]
    if dtype in ("string", "str", "bytes") and extents == [None]:
        return "list<bytes>" if dtype == "bytes" else "list<string>"
    return _fields.array_type_name(dtype, extents)
