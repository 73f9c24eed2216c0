"""Turns what users pass into what the native module takes, with errors that name the argument."""

import datetime
import operator
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from headrace.errors import ArgumentError

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
T = TypeVar("T")

_TYPE_ALIASES = {
    "binary": "bytes",
    "date": "datetime64[D]",
    "date32[day]": "datetime64[D]",
    "datetime": "datetime64[us]",
    "dict": "nested",
    "large_string": "string",
    "list": "nested",
}


def whole(name: str, value: Any, minimum: int = -(2**63), maximum: int = 2**63 - 1) -> int:
    """Returns `value` as an int. A float such as 5e4 is accepted if it is a whole number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise ArgumentError(f"{name} must be a whole number, not {value!r}")
    if not minimum <= number <= maximum:
        raise ArgumentError(f"{name} must be from {minimum} to {maximum}, not {number}")
    return number


def real(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} must be a number, not {value!r}") from None


def reals(name: str, value: Any, columns: list[str]) -> dict[str, float]:
    """A number for each of `columns`, from one for all or from a dict."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(columns, real(name, value))
    if set(value) != set(columns):
        raise ArgumentError(f"{name} has the columns {list(value)}, and needs {columns}")
    return {column: real(f"{name} for '{column}'", value[column]) for column in columns}


def choice(name: str, value: Any, choices: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices[value]


def refuse_unknown_options(given: Iterable[str], known: Mapping[str, Any]) -> None:
    if unknown := set(given) - known.keys():
        raise ArgumentError(f"there is no option '{min(unknown)}'; there are {', '.join(known)}")


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ArgumentError(f"{name} must be a string, not {value!r}")
    return value


def names(name: str, value: Any) -> list[str]:
    """Accepts one name, or several in an order that is the same in every process."""
    if isinstance(value, str):
        return [value]
    unordered = isinstance(value, Set) and not isinstance(value, type({}.keys()))
    if unordered or not isinstance(value, Iterable):
        raise ArgumentError(f"{name} must be a name or a list of names, not {value!r}")
    return [text(f"each of {name}", item) for item in value]


def path(name: str, value: Any) -> bytes:
    try:
        return os.fsencode(value)
    except TypeError:
        raise ArgumentError(f"{name} must be a path, not {value!r}") from None


def type_names(name: str, types: Any) -> dict[str, str]:
    """Takes a dict whose values are names, or types of Python, NumPy, torch or pyarrow."""
    if not isinstance(types, Mapping | None):
        raise ArgumentError(f"{name} must be a dict from names to types, not {types!r}")
    return {text(f"each key of {name}", key): _type_name(it) for key, it in (types or {}).items()}


def _type_name(value: Any) -> str:
    if isinstance(value, pa.DataType):
        if pa.types.is_floating(value):
            return f"float{value.bit_width}"
        value = f"datetime64[{value.unit}]" if pa.types.is_timestamp(value) else str(value)
    elif value in (datetime.date, datetime.datetime, list, dict):
        value = value.__name__
    return dtype_name(_TYPE_ALIASES.get(value, value) if isinstance(value, str) else value)


def dtype_name(value: Any) -> str:
    """NumPy's name for a dtype of NumPy or torch, a Python type, or a name."""
    if str(value).startswith("torch."):
        return str(value).removeprefix("torch.")
    if value is None:
        return "None"  # NumPy would take it for float64.
    try:
        return str(np.dtype(value).name)
    except (TypeError, ValueError, SyntaxError):
        return str(value)
