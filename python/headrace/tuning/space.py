"""Search spaces: configs in which some values are domains."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum
from pathlib import PurePath
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError
from headrace.train._config import flatten
from headrace.train._metrics import to_native_value


@dataclass(frozen=True)
class Domain:
    """The values that one setting can take."""

    kind: str
    arguments: tuple[Any, ...]
    """Its two bounds, or its options."""
    _handle: _native.Domain = field(repr=False, compare=False)

    @property
    def has_options(self) -> bool:
        return self.kind in ("choice", "grid")

    def __reduce__(self) -> tuple[Any, ...]:
        make = globals()[self.kind]
        return make, (self.arguments,) if self.has_options else self.arguments


def uniform(low: float, high: float) -> Domain:
    """A float from `low` up to `high`."""
    bounds = arguments.real("low", low), arguments.real("high", high)
    return Domain("uniform", bounds, _native.uniform(*bounds))


def loguniform(low: float, high: float) -> Domain:
    """A float from `low` up to `high` whose logarithm is uniform."""
    bounds = arguments.real("low", low), arguments.real("high", high)
    return Domain("loguniform", bounds, _native.loguniform(*bounds))


def randint(low: int, high: int) -> Domain:
    """An int from `low` up to, but without, `high`."""
    bounds = arguments.whole("low", low), arguments.whole("high", high)
    return Domain("randint", bounds, _native.randint(*bounds))


def choice(options: Iterable[Any]) -> Domain:
    """One of the options, which may be any objects and may hold domains of their own."""
    listed = _listed("choice", options)
    return Domain("choice", listed, _native.choice([*map(_label, listed)]))


def grid(options: Iterable[Any]) -> Domain:
    """Each of the options in turn, with each option of the other grids."""
    listed = _listed("grid", options)
    return Domain("grid", listed, _native.grid([*map(_label, listed)]))


def _listed(kind: str, options: Any) -> tuple[Any, ...]:
    if isinstance(options, str | bytes | Set | Mapping) or not isinstance(options, Iterable):
        raise ArgumentError(f"{kind} takes a list of options, not {options!r}")
    return tuple(options)


def _label(option: Any) -> int | float | str | bytes:
    """Returns the option as tables and the journal show it. Unlike a `repr`, the label is the same
    in every process."""
    return to_native_value("an option", _outline(option))


def _outline(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Domain):
        return value.kind
    if isinstance(value, Mapping):
        return {str(key): _outline(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(item) for item in value]
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return _outline(value.tolist())
    if isinstance(value, Enum | PurePath) or type(value).__module__ in ("torch", "numpy.dtypes"):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__))


Point = Sequence[float]


class Template:
    """A nested config, with its domains laid out as the flat dimensions of the native module."""

    def __init__(self, space: Any, config: Any) -> None:
        for name, value in (("space", space), ("config", config)):
            if not isinstance(value, Mapping):
                raise ArgumentError(f"{name} must be a dict, not a {type(value).__qualname__}")
        self.dimensions: list[tuple[str, Domain]] = []
        merged = _merged(config, space)
        self.fixed = flatten(merged, skipped=(Domain,))
        """The values that all trials share, by path."""
        self.fill: Callable[[Point], dict[str, Any]] = self._filler(merged, ())
        """Gives the config at a point."""

    def _filler(self, value: Any, path: tuple[str, ...]) -> Callable[[Point], Any]:
        if isinstance(value, Domain):
            return self._domain_filler(value, path)
        before = len(self.dimensions)
        if isinstance(value, Mapping):
            items = {key: self._filler(item, (*path, str(key))) for key, item in value.items()}
            if type(value) is dict or len(self.dimensions) > before:
                return lambda point: {key: fill(point) for key, fill in items.items()}
        elif type(value) in (list, tuple):
            parts = [self._filler(item, (*path, str(i))) for i, item in enumerate(value)]
            return lambda point: type(value)(fill(point) for fill in parts)
        elif isinstance(value, tuple) and hasattr(value, "_make"):
            fields = self._filler(value._asdict(), path)  # type: ignore[attr-defined]
            return lambda point: value._make(fields(point).values())
        return lambda _: value

    def _domain_filler(self, domain: Domain, path: tuple[str, ...]) -> Callable[[Point], Any]:
        index = len(self.dimensions)
        self.dimensions.append(("/".join(path), domain))
        if not domain.has_options:
            kind = int if domain.kind == "randint" else float
            return lambda point: kind(point[index])
        options = [self._filler(it, (*path, str(i))) for i, it in enumerate(domain.arguments)]
        return lambda point: options[int(point[index])](point)


def _merged(base: Mapping[Any, Any], over: Mapping[Any, Any]) -> dict[Any, Any]:
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if nested else value
    return merged
