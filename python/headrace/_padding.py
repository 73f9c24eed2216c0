"""Turns the arguments of `Dataset.pad` into native verbs."""

from collections.abc import Iterable, Mapping
from typing import Any

from headrace import _arguments as arguments
from headrace import _values
from headrace.errors import ArgumentError


def pad_verbs(
    columns: str | Iterable[str], length: int | str, value: Any, truncate: bool, mask: str | None
) -> list[tuple[str, dict[str, Any]]]:
    """Returns each verb's name and arguments."""
    if not (names := arguments.names("column", columns)):
        raise ArgumentError("pad needs a column")
    values = value if isinstance(value, Mapping) else dict.fromkeys(names, value)
    if unknown := [name for name in values if name not in names]:
        raise ArgumentError(f"pad has a value for {unknown[0]!r}, but pads only {names}")
    if isinstance(length, str) and length != "longest":
        raise ArgumentError(f"length must be a whole number or 'longest', not {length!r}")
    if length == "longest" and truncate:
        raise ArgumentError("truncate needs a length; tokenize() takes a max_length")

    def padded(name: str, fill: Any) -> tuple[str, dict[str, Any]]:
        fill = _values.constant("value", fill)
        if length == "longest":
            return "PadToLongest", {"column": name, "value": fill}
        size = arguments.whole("length", length)
        options = {"value": fill, "truncate": truncate}
        return "Pad", {"column": name, "length": size, "options": options}

    verbs = [padded(name, values.get(name, 0)) for name in names]
    if mask is not None:
        # The mask is made from the first column while that still holds lists.
        added = ("AddMask", {"column": names[0], "mask": arguments.text("mask", mask)})
        verbs.insert(1 if length == "longest" else 0, added)
        verbs.append(padded(mask, 0))
    return verbs
