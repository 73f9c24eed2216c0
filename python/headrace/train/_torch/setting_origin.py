"""Judges whether a value that the function built differently did so because of its config."""

import math
import time
import zlib
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from headrace import _native
from headrace.train import _metrics

_DAY = 86400
_CLOCK_UNITS = (1, 1e3, 1e9)

# Two numbers are taken to be related if one of these of the first is proportional to one of these
# of the second. That covers `k * x`, `k / x`, `1 - 1 / x` and `0.5 ** (1 / x)`.
_FORMS: tuple[Callable[[float], float], ...] = (
    lambda x: x,
    lambda x: 1 / x,
    lambda x: 1 - x,
    math.log,
    math.sqrt,
)


class Origin:
    """What one call of the training function can build its objects from."""

    def __init__(self, config: _metrics.Native, context: _native.Context) -> None:
        self._config = _metrics.from_native(config)
        self._context = context
        self._entered = time.monotonic()
        names = ("steps", "rows", "epoch", "rank", "world_size")
        self.record: dict[str, Any] = {
            # Checkpoints are passed around, so they hold only a digest of the config's texts.
            "config": {key: _number_or_digest(value) for key, value in self._config.items()},
            "context": [getattr(context, name) for name in names],
        }

    def differs_from(self, record: Mapping[str, Any]) -> bool:
        return bool(self._changes(record))

    def copies_config(self, before: Any, now: Any, record: Mapping[str, Any]) -> bool:
        """Whether the value has changed exactly as a key of the config has."""
        return any(
            (old is None or _equal(_number_or_digest(before), old))
            and _equal(_number_or_digest(now), new)
            for old, new in self._changes(record)
        )

    def follows_config(self, before: Any, now: Any, record: Mapping[str, Any]) -> bool:
        """Whether a number has changed as a simple function of one key of the config would."""
        return any(
            _related(before, now, old, new)
            for old, new in self._changes(record)
            if all(isinstance(it, int | float) for it in (before, now, old, new))
        )

    def is_incidental(self, before: Any, now: Any, record: Mapping[str, Any]) -> bool:
        """Whether a number is a time stamp, or a member of the context such as `steps`."""
        if not isinstance(now, int | float):
            return False
        return (
            (before, now) in zip(record.get("context", ()), self.record["context"], strict=False)
            or any(abs(now / unit - time.time()) < _DAY for unit in _CLOCK_UNITS)
            or any(self._entered <= now / unit <= time.monotonic() for unit in _CLOCK_UNITS)
        )

    def warn(self, text: str) -> None:
        if self._context.rank == 0:
            self._context.warn(text)

    def _changes(self, record: Mapping[str, Any]) -> list[tuple[Any, Any]]:
        old, new = record.get("config", {}), self.record["config"]
        pairs = ((old.get(key), new.get(key)) for key in old.keys() | new.keys())
        return [pair for pair in pairs if pair[0] != pair[1]]


current: ContextVar[Origin | None] = ContextVar("origin", default=None)
"""The worker sets this before each call of the training function."""


def _number_or_digest(value: Any) -> Any:
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    return f"{zlib.crc32(repr(value).encode()) >> 12:05x}"


def _equal(one: Any, other: Any) -> bool:
    """A tensor may hold a number with the precision of float32."""
    if isinstance(one, float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-7)
    return bool(one == other)


def _related(before: float, now: float, old: float, new: float) -> bool:
    if math.isclose(abs(now - before), abs(new - old), rel_tol=1e-6):
        return True
    # A whole number may have been rounded.
    if (
        isinstance(now, int)
        and min(before, now) >= 20
        and old
        and abs(now - before * new / old) < 1 + abs(new / old)
    ):
        return True
    return any(
        math.isclose(own, theirs, rel_tol=1e-6)
        for own in _ratios(before, now)
        for theirs in _ratios(old, new)
    )


def _ratios(before: float, now: float) -> list[float]:
    ratios = []
    for form in _FORMS:
        try:
            ratios.append(form(now) / form(before))
        except (ArithmeticError, ValueError):
            continue
    return [ratio for ratio in ratios if ratio != 0]
