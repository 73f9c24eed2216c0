"""The arguments of `Dataset.pack`, and the counts that it gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments

# These are the numbers of `PackMethod` and `TooLong` in C++.
_METHODS = {"join": 0, "best_fit": 1}
_TOO_LONG = {"error": 0, "split": 1, "truncate": 2}


@dataclass(frozen=True)
class TokenCounts:
    """What became of the tokens when they were put in rows of one length."""

    rows: int

    tokens: int
    """The tokens in the rows, with separators. One that two rows share is counted once."""

    padding: int
    """The places in the rows that hold no token."""

    dropped_tokens: int
    """The tokens in no row: the ends of truncated documents, or the tails of token files."""

    documents: int

    split_documents: int
    """The documents that lie in more than one row."""

    truncated_documents: int


def pack_arguments(
    columns: str | Iterable[str],
    length: int,
    method: str,
    separator: int | Mapping[str, float] | None,
    pad: int | Mapping[str, float],
    too_long: str | None,
) -> dict[str, Any]:
    options = {"method": arguments.choice("method", method, _METHODS), **_filler("pad", pad)}
    if separator is not None:
        options |= _filler("separator", separator)
    if too_long is not None:
        options["too_long"] = arguments.choice("too_long", too_long, _TOO_LONG)
    return {
        "columns": arguments.names("columns", columns),
        "length": arguments.whole("length", length),
        "options": options,
    }


def _filler(name: str, value: int | Mapping[str, float]) -> dict[str, Any]:
    """The native options have one member for a token, and another for values by column."""
    if isinstance(value, Mapping):
        return {f"{name}s": arguments.reals(name, value, arguments.names(name, value.keys()))}
    return {name: arguments.whole(name, value)}
