"""Finds the columns that a function returns as it got them, and gives them their own types."""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import torch

from headrace.batch import Batch, Ragged
from headrace.dataset import Dataset
from headrace.errors import DataError
from headrace.prediction import _arrow_types as types
from headrace.prediction._column_types import column_types
from headrace.prediction._columns import REFUSALS, by_name, to_array, to_columns
from headrace.prediction._work import Columns


class PassedThrough:
    """Tensors hold times as int64, and no batch has zones, decimals or maps."""

    def __init__(self, dataset: Dataset) -> None:
        self._times = {
            name: kind
            for name, field in dataset.schema.items()
            if (kind := _time_in(field.dtype)) is not None
        }
        self._types = {
            name: column
            for name, column in column_types(dataset).items()
            if name in self._times or column.differs_in_batches or column.changes
        }
        self._flat = [name for name, it in self._types.items() if not types.is_tree(it.declared)]
        # A column has one type, so the first batch decides which of the dataset's it is, if any.
        self._sources: dict[str, str | None] = {}

    def call(
        self, function: Callable[[Any], Any], batch: Batch, warn: Callable[[str], None]
    ) -> Columns:
        rows = batch.rows
        given = {name: batch[name] for name in self._types}
        # The function may change them in place.
        before = {name: _copy_of(values) for name, values in given.items()}
        returned = by_name(function(batch))
        trees = {}
        for name, values in returned.items():
            for source, column in self._types.items():
                named = values is given[source] or name == source
                if named and types.is_tree(column.declared) and _same_rows(values, before[source]):
                    trees[name] = self._restored(source, column.array_of(values), warn)
        columns = to_columns({**returned, **trees}, rows)
        own = _arrays_of({name: before[name] for name in self._flat})
        for name, array in columns.items():
            # As after a map, NumPy's times keep their zone under their old name.
            if name in own and pa.types.is_timestamp(array.type) and array.type == own[name].type:
                columns[name] = self._restored(name, array, warn)
                continue
            equal = [source for source in own if array.equals(own[source])]
            if name not in self._sources:
                same = [it for it in equal if returned[name] is given[it]]
                found = same or [it for it in equal if self._is_copy(name, it, before[it])]
                self._sources[name] = name if name in found else next(iter(found), None)
            if (origin := self._sources[name]) is None:
                continue
            if origin not in equal and not self._are_such_times(array, origin, before[origin]):
                raise DataError(
                    f"the function's column '{name}' was the dataset's column '{origin}' in one "
                    "batch, and so got its type, but differs from it in another. Return times "
                    "that you compute as datetime64 under their old name, with output='numpy'; "
                    f"for plain numbers, cast() '{origin}' to them first"
                )
            if origin in equal and origin in self._times:
                columns[name] = to_array(_as_times(before[origin], self._times[origin]))
            columns[name] = self._restored(origin, columns[name], warn)
        return columns

    def _is_copy(self, name: str, source: str, values: Any) -> bool:
        """Says whether a column with the `values` of `source` was copied from it, as by `cpu()`."""
        # If floats equalled decimals in only some batches, joining the types would round them.
        if self._types[source].declared.get("scale"):
            return False
        # Other numbers may equal days, durations or zeros by chance, but not timestamps.
        stamps = self._times.get(source, "").endswith("s]") and "date" in self._times[source]
        return name == source or (stamps and hasattr(values, "any") and bool(values.any()))

    def _are_such_times(self, array: pa.Array, source: str, values: Any) -> bool:
        """Says whether `array` has times that can take the type of `source`, which has `values`."""
        return (
            source in self._times
            and array.type == to_array(_as_times(values, self._times[source])).type
            and not any(types.misfits(array, self._types[source].declared))
        )

    def _restored(self, source: str, array: pa.Array, warn: Callable[[str], None]) -> pa.Array:
        column = self._types[source]
        while column.changes:
            warn(column.changes.pop())
        return column.restored(array)


def _arrays_of(batch: dict[str, Any]) -> Columns:
    arrays = {}
    for name, values in batch.items():
        # Plain values of several types are no array, and so equal none that was returned.
        with contextlib.suppress(*REFUSALS):
            arrays[name] = to_array(values)
    return arrays


def _same_rows(values: Any, before: list[Any]) -> bool:
    """Texts are compared, since a NaN or a NaT does not equal itself."""
    return isinstance(values, list) and repr(values) == repr(before)


def _copy_of(values: Any) -> Any:
    return values.clone() if torch.is_tensor(values) else copy.deepcopy(values)


def _time_in(dtype: str) -> str | None:
    """Takes a name such as "list<datetime64[us]>"."""
    name = dtype.removeprefix("list<").partition("]")[0] + "]"
    return name if name.startswith(("datetime64", "timedelta64")) else None


def _as_times(values: Any, dtype: str) -> Any:
    """Returns a column as NumPy's batches have it."""
    if isinstance(values, Ragged):
        return Ragged(_as_times(values.values, dtype), values.offsets)
    if isinstance(values, list):
        return [_as_times(it, dtype) for it in values]
    return values.cpu().numpy().view(dtype) if torch.is_tensor(values) else values
