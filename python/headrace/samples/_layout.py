"""Takes samples apart into columns, and puts them together again.

Numbers that have one shape in every sample become array columns, which the engine joins into a
batch as `default_collate` would. All other parts of a sample are pickled.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from headrace.mapping._fields import MisfitError
from headrace.samples._codec import is_bare_tensor_type

_MAX_COLUMNS = 256
_MAX_LIST_ITEMS = 16
"""A longer list, such as one of tokens, seldom has one length in all samples."""

_SCALAR_DTYPES = {bool: "bool", int: "int64", float: "float64"}
_DTYPES = {np.dtype(code).name for code in "?bhiqBefd"}


@dataclass
class Parts:
    """Some samples, taken apart: an array for each `Numbers`, and the values of each `Other`."""

    arrays: list[Any]
    others: list[Sequence[Any]]


@dataclass(frozen=True)
class Numbers:
    """A tensor, an array or a scalar, of one type, dtype and shape."""

    kind: type
    dtype: str
    shape: tuple[int, ...]

    def split(self, values: Sequence[Any], parts: Parts) -> None:
        if set(map(type, values)) != {self.kind}:
            raise MisfitError
        try:
            array = self._stacked(values)
        except (ValueError, RuntimeError, TypeError, OverflowError):
            raise MisfitError from None
        if array.shape[1:] != self.shape or array.dtype != self.dtype:
            raise MisfitError
        parts.arrays.append(array)

    def _stacked(self, values: Sequence[Any]) -> Any:
        if self.kind in _SCALAR_DTYPES:
            return np.array(values, self.dtype)
        if len({value.dtype for value in values}) > 1:
            raise MisfitError
        if not issubclass(self.kind, torch.Tensor):
            return np.array(values)
        if self.kind is not torch.Tensor:
            values = [value.as_subclass(torch.Tensor) for value in values]
        stacked = values[0][None] if len(values) == 1 else torch.stack(tuple(values))
        return stacked.numpy(force=stacked.is_cpu)

    def samples(self, arrays: Iterator[Any], _others: Iterator[Any]) -> Sequence[Any]:
        array = next(arrays)
        if self.kind in _SCALAR_DTYPES:
            return list(array.tolist())
        if self.kind is np.ndarray:
            return [array[row, ...] for row in range(len(array))]
        if not issubclass(self.kind, torch.Tensor):
            return list(array)
        rows = torch.from_numpy(array).unbind()
        return rows if self.kind is torch.Tensor else [row.as_subclass(self.kind) for row in rows]

    def batch(self, arrays: Iterator[Any], _collate_other: Callable[[type], Any], _as: type) -> Any:
        return next(arrays)

    def columns(self, path: str) -> list[tuple[str, "Numbers"]]:
        return [(path, self)]


@dataclass(frozen=True)
class Other:
    """Any other part."""

    def split(self, values: Sequence[Any], parts: Parts) -> None:
        parts.others.append(values)

    def samples(self, _arrays: Iterator[Any], others: Iterator[Any]) -> Sequence[Any]:
        return list(next(others))

    def batch(
        self, _arrays: Iterator[Any], collate_other: Callable[[type], Any], kind: type
    ) -> Any:
        return collate_other(kind)

    def columns(self, _path: str) -> list[tuple[str, Numbers]]:
        return []


@dataclass(frozen=True)
class Group:
    """A dict, a list, a tuple or a named tuple."""

    kind: type
    keys: tuple[Any, ...]
    members: tuple["Layout", ...]

    def split(self, values: Sequence[Any], parts: Parts) -> None:
        """Raises MisfitError unless all `values` have this layout."""
        if set(map(type, values)) != {self.kind} or set(map(len, values)) != {len(self.keys)}:
            raise MisfitError
        if self.kind is dict:
            if set(map(tuple, values)) != {self.keys}:
                raise MisfitError
            values = list(map(dict.values, values))
        for member, own in zip(self.members, zip(*values, strict=True), strict=True):
            member.split(own, parts)

    def samples(self, arrays: Iterator[Any], others: Iterator[Any]) -> Sequence[Any]:
        rows = zip(*(member.samples(arrays, others) for member in self.members), strict=True)
        return list(rows if self.kind is tuple else map(self._make, rows))

    def batch(self, arrays: Iterator[Any], collate_other: Callable[[type], Any], _as: type) -> Any:
        """As `default_collate`, which gives strings in a list if they are a dict's, and else in a
        tuple. `collate_other` collates the next `Other`, and takes which of the two it is."""
        sequence = list if self.kind is dict else tuple
        items = [member.batch(arrays, collate_other, sequence) for member in self.members]
        return items if self.kind is tuple else self._make(items)

    def columns(self, path: str) -> list[tuple[str, Numbers]]:
        named = zip(self.keys, self.members, strict=True)
        return [column for key, member in named for column in member.columns(f"{path}[{key!r}]")]

    def _make(self, items: Sequence[Any]) -> Any:
        if self.kind is dict:
            return dict(zip(self.keys, items, strict=True))
        return list(items) if self.kind is list else self.kind(*items)


Layout = Numbers | Other | Group


def layout_of(values: Sequence[Any]) -> Layout:
    """Returns a layout that all `values` have."""
    layout = _numbers_like(values[0]) or _group_of(values) or Other()
    try:
        layout.split(values, Parts([], []))
    except MisfitError:
        return Other()
    return layout if 0 < len(layout.columns("")) <= _MAX_COLUMNS else Other()


def _numbers_like(value: Any) -> Numbers | None:
    kind = type(value)
    if kind in _SCALAR_DTYPES:
        return Numbers(kind, _SCALAR_DTYPES[kind], ())
    tensor = is_bare_tensor_type(kind) and not vars(value) and not value.is_nested
    if not (tensor or kind is np.ndarray or isinstance(value, np.generic)):
        return None
    dtype = str(value.dtype).removeprefix("torch.")
    usable = dtype in _DTYPES and 0 not in value.shape
    return Numbers(kind, dtype, tuple(value.shape)) if usable else None


def _group_of(values: Sequence[Any]) -> Group | None:
    first = values[0]
    kind = type(first)
    if kind not in (dict, list, tuple) and not (
        isinstance(first, tuple) and hasattr(kind, "_make")
    ):
        return None
    if len(first) > (_MAX_LIST_ITEMS if kind is list else _MAX_COLUMNS):
        return None
    keys = tuple(first if kind is dict else range(len(first)))
    try:
        return Group(kind, keys, tuple(layout_of([value[key] for value in values]) for key in keys))
    except (LookupError, TypeError, RecursionError):
        return None
