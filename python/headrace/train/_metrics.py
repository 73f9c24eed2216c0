"""Converts metrics to and from the native module's types."""

import json
from collections.abc import Mapping
from typing import Any

from headrace.errors import ArgumentError

Native = dict[str, int | float | str | bytes]


def to_native(metrics: Mapping[str, Any]) -> Native:
    return {_text(name): to_native_value(name, value) for name, value in metrics.items()}


def from_native(metrics: Native) -> dict[str, Any]:
    return {
        name: json.loads(value, object_hook=_named_float) if isinstance(value, bytes) else value
        for name, value in metrics.items()
    }


def _named_float(value: dict[str, Any]) -> Any:
    """JSON has no NaN or infinity, so the journal writes them as {"float": "nan"} and so on."""
    named = value.keys() == {"float"} and value["float"] in ("nan", "inf", "-inf")
    return float(value["float"]) if named else value


def _text(name: Any) -> str:
    if not isinstance(name, str):
        raise ArgumentError(f"a metric's name must be a string, not {name!r}")
    return name.encode(errors="backslashreplace").decode()


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__qualname__}")
    return value.tolist()


def to_native_value(name: str, value: Any) -> int | float | str | bytes:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, float):
        return float(value)
    if type(value) is int and abs(value) < 2**63:
        return value
    try:
        text = json.dumps(value, default=_plain)
        spelled = json.loads(text, parse_constant=lambda word: {"float": str(float(word))})
        return json.dumps(spelled).encode()
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"the metric '{name}' must be a number, a string, or lists and dicts of those: {error}"
        ) from None
