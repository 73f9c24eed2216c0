"""The type of a column that a mapped function takes or gives."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from headrace import _native
from headrace._native import Kind

Extents = Sequence[int | None]
"""A shape, with None for each axis that varies."""

_ARRAY_TYPE = re.compile(r"(.+)\[([\d?, ]+)\]")


class MisfitError(Exception):
    """A value cannot be part of its column."""


class UnstorableError(MisfitError):
    """No column can hold a value, so declaring a type would not help."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.remedy = remedy


class ColumnType(NamedTuple):
    """The parts of a native `Field`, in the order that the binding takes them."""

    name: str
    kind: Kind
    dtype: str = "uint8"
    shape: Sequence[int] = ()
    stored_type: str = ""
    verbatim: bool = False
    cell_bytes: int = 0
    """A ragged column's mean size in a row, if that is known."""

    @property
    def arrays(self) -> tuple[str, Extents] | None:
        """The dtype and shape of a nested column that holds one array in each row."""
        return _array_parts(self.stored_type)


def types_of(plan: _native.Dataset) -> dict[str, ColumnType]:
    return {parts[0]: ColumnType(*parts) for parts in _native.fields_of(plan)}


def parse(name: str, text: str) -> ColumnType:
    return ColumnType(name, *_native.parse_type(text)[1:])


def array_type_name(dtype: str, extents: Extents) -> str:
    axes = ", ".join("?" if extent is None else str(extent) for extent in extents)
    return f"{dtype}[{axes}]" if axes else dtype


def any_nested(name: str, arrays: bool) -> ColumnType:
    """Either type may hold arrays, unlike that of a document's values, which has no stored type."""
    return ColumnType(name, Kind.nested, stored_type="nested arrays" if arrays else "nested")


@functools.cache
def _array_parts(text: str) -> tuple[str, Extents] | None:
    if not (found := _ARRAY_TYPE.fullmatch(text)):
        return None
    return found[1], [None if "?" in axis else int(axis) for axis in found[2].split(",")]
