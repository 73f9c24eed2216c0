"""Turns the arguments of `Dataset.pad` into native verbs."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from headrace import _arguments as arguments
from headrace import _native, _values
from headrace.errors import ArgumentError

IGNORED_LABEL = -100


def pad_verbs(
    plan: _native.Dataset,
    columns: str | Iterable[str],
    length: int | str,
    value: Any,
    truncate: bool,
    mask: str | None,
) -> list[tuple[str, dict[str, Any]]]:
    """Returns each verb's name and arguments."""
    if not (names := arguments.names("column", columns)):
        raise ArgumentError("pad needs a column")
    values = _values_by_column(names, value)
    if unknown := [name for name in values if name not in names]:
        raise ArgumentError(f"pad has a value for {unknown[0]!r}, but pads only {names}")
    if isinstance(length, str) and length != "longest":
        raise ArgumentError(f"length must be a whole number or 'longest', not {length!r}")
    if length == "longest" and truncate:
        raise ArgumentError("truncate needs a length; tokenize() takes a max_length")
    if "labels" in names and "labels" not in values and _has_tokens(plan):
        if isinstance(columns, str) and length != "longest" and mask is None:
            warnings.warn(
                "pad fills 'labels' with 0, which a loss counts as a token. Pass value=-100 to "
                "have it ignored, or value=0 if that is meant",
                stacklevel=3,
            )
        else:
            values["labels"] = IGNORED_LABEL

    def padded(name: str, fill: Any) -> tuple[str, dict[str, Any]]:
        fill = _values.constant("value", fill)
        if length == "longest":
            return "PadToLongest", {"column": name, "value": fill}
        size = arguments.whole("length", length)
        options = {"value": fill, "truncate": truncate}
        return "Pad", {"column": name, "length": size, "options": options}

    verbs = [padded(name, values.get(name, 0)) for name in names]
    if mask is not None:
        # The mask is made while its column still holds lists.
        masked = "input_ids" if "input_ids" in names else names[0]
        added = ("AddMask", {"column": masked, "mask": arguments.text("mask", mask)})
        verbs.insert(len(verbs) if length == "longest" else 0, added)
        verbs.append(padded(mask, 0))
    return verbs


def _has_tokens(plan: _native.Dataset) -> bool:
    return any(name == "input_ids" for name, _, _ in plan.schema())


def _values_by_column(names: list[str], value: Any) -> dict[str, Any]:
    """As in `pack`, one value for tokens and their labels is meant for the tokens."""
    if value is None or isinstance(value, Mapping):
        return dict(value or {})
    both = {"input_ids", "labels"} <= set(names)
    return {name: value for name in names if name != "labels" or not both}
