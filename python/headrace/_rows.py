"""Single rows of a batch's columns, and their nulls."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from headrace import _native
from headrace.batch import Ragged

WHOLE_ROW = -1


def for_numpy(plan: _native.Dataset) -> _native.Dataset:
    """NumPy has no bfloat16, so such columns become float32, which holds them exactly."""
    for name, dtype, _ in plan.schema():
        if "bfloat16" in dtype:
            plan = plan.apply("Cast", {"column": name, "dtype": "float32"})
    return plan


def values_of(column: Any) -> Any:
    """Returns something that gives the column's value for each row."""
    return column.to_list() if isinstance(column, Ragged) else column


def rows_of(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for values in zip(*map(values_of, columns.values()), strict=True):
        yield dict(zip(columns, values, strict=True))


def with_nulls(column: Any, nulls: list[tuple[int, int]]) -> list[Any]:
    """Returns each row's value, with None for each null. A null is a row and a place within it."""
    values = list(values_of(column))
    for row, place in nulls:
        value = values[row]
        if place == WHOLE_ROW or not isinstance(value, list | np.ndarray):
            values[row] = None
        elif isinstance(value, list):
            value[place] = None
        else:
            if value.dtype != object:
                values[row] = np.array(list(value.flat), object).reshape(value.shape)
            values[row].flat[place] = None
    return values
