"""Constants, such as those of filters and vocabularies, on their way into a plan and out of it."""

import datetime
import decimal
from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace import _arguments as arguments
from headrace.errors import ArgumentError

Value = int | float | bytes | dict[str, Any] | None
"""A dict is a time, with its "count" and "type"."""

Condition = dict[str, Any]


def constant(name: str, value: Any) -> Value:
    if value is None or isinstance(value, bytes):
        return None if value is None else bytes(value)
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(
        value, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64
    ):
        time = _numpy_time(value)
        return {"count": int(time.astype(np.int64)), "type": time.dtype.name}
    if isinstance(value, int | np.integer | np.bool_):
        return arguments.whole(name, int(value), maximum=2**64 - 1)
    if isinstance(value, decimal.Decimal) and value.as_tuple().exponent == 0:
        return constant(name, int(value))
    if isinstance(value, float | np.floating | decimal.Decimal):
        return float(value)
    raise ArgumentError(f"{name} must be a number, a string, bytes or a time, not {value!r}")


def constants(name: str, values: Any) -> list[Value]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ArgumentError(f"{name} must be a list of values, not {values!r}")
    return [constant(f"each of {name}", value) for value in values]


def from_constant(value: Value) -> Any:
    if isinstance(value, dict):
        return np.array(value["count"]).astype(value["type"])[()]
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def filters(given: Any) -> list[list[Condition]]:
    """From one condition, a list of them that must all hold, or a list of such lists."""
    if given is None:
        return []
    if not isinstance(given, list | tuple):
        raise ArgumentError(
            f"filters must be a list such as [('year', '>=', 2024)], not {given!r:.80}"
        )
    if _is_condition(given):
        given = [given]
    if given and all(map(_is_condition, given)):
        given = [given]
    return [
        [_condition(item) for item in ([each] if _is_condition(each) else _listed(each))]
        for each in given
    ]


def _is_condition(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) > 0 and isinstance(item[0], str)


def _listed(conditions: Any) -> Iterable[Any]:
    return conditions if isinstance(conditions, list | tuple) and conditions else [conditions]


def _condition(item: Any) -> Condition:
    if not _is_condition(item) or len(item) != 3 or not isinstance(item[1], str):
        raise ArgumentError(f"filters: {item!r} is no (column, comparison, value)")
    column, comparison, value = item
    name = f"the value for '{column}' in filters"
    listed = comparison in ("in", "not in")
    values = constants(name, value) if listed else [constant(name, value)]
    return {"column": column, "comparison": comparison, "values": values}


def _numpy_time(value: Any) -> Any:
    if hasattr(value, "to_numpy"):
        return value.to_numpy()  # Those of pandas have nanoseconds.
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if isinstance(value, datetime.date):
        return np.datetime64(value)
    in_months = isinstance(value, np.datetime64) and value.dtype.name.endswith(("[M]", "[Y]"))
    return value.astype("datetime64[D]") if in_months else value
