"""The weights of a mix, on their way into a plan."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from headrace import _arguments as arguments
from headrace import _values
from headrace.errors import ArgumentError

Weights = Mapping[Any, float] | Iterable[float] | Iterable[tuple[int, Any]]
"""By key, in the sources' order, or a list of (position, weights)."""


def mix_options(weights: Weights | None, rows: int | None, keys: Sequence[Any]) -> dict[str, Any]:
    """`keys` are the sources that a plain list of weights stands for."""
    options: dict[str, Any] = {"rows": None if rows is None else arguments.whole("rows", rows)}
    if weights is None:
        return options
    if isinstance(weights, str) or not isinstance(weights, Iterable):
        raise ArgumentError(f"weights must be a dict or a list, not {weights!r:.80}")
    given: Any = weights if isinstance(weights, Mapping) else list(weights)
    staged = isinstance(given, list) and given and all(map(_is_stage, given))
    stages = given if staged else [(0, given)]
    return options | {"weights": [_stage(position, each, keys) for position, each in stages]}


def _is_stage(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and not isinstance(item[1], Real)


def _stage(position: int, weights: Any, keys: Sequence[Any]) -> dict[str, Any]:
    if not isinstance(weights, Mapping):
        if not isinstance(weights, Iterable) or len(listed := list(weights)) != len(keys):
            raise ArgumentError(
                f"weights must be a dict from source to weight, or have one number for each of "
                f"the {len(keys)} sources, not {weights!r:.80}"
            )
        weights = dict(zip(keys, listed, strict=True))
    return {
        "position": arguments.whole("the position of weights", position),
        "sources": _values.constants("the sources", weights),
        "weights": [arguments.real(f"the weight of {key!r}", weights[key]) for key in weights],
    }
