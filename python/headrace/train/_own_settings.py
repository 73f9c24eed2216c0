"""Lets a trial's config take effect on an optimiser whose state comes from another trial."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler

_KEY = "attached_with"
_SCHEDULER_RATES = ("base_lrs", "max_lrs")


class OwnSettings:
    """Remembers how the function has set its optimisers up. A state carries the same record, and
    where the two differ the config does, so this trial's settings win."""

    def __init__(self, objects: Mapping[str, Any]) -> None:
        self._optimizers = {
            name: it for name, it in objects.items() if isinstance(it, torch.optim.Optimizer)
        }
        self._settings = {
            name: [_numbers_of(group) for group in optimizer.param_groups]
            for name, optimizer in self._optimizers.items()
        }
        self._rates = [
            (scheduler, name, list(getattr(scheduler, name)))
            for it in objects.values()
            for scheduler in _schedulers_in(it)
            for name in _SCHEDULER_RATES
            if hasattr(scheduler, name)
        ]

    def add_to(self, states: dict[str, Any]) -> None:
        for name, settings in self._settings.items():
            states[name][_KEY] = settings

    def impose(self, states: Mapping[str, Any]) -> None:
        """After `states` were loaded. A rate keeps its place in its schedule."""
        changed = False
        for name, optimizer in self._optimizers.items():
            records = self._settings[name], states[name].get(_KEY, [])
            for group, own, theirs in zip(optimizer.param_groups, *records, strict=False):
                news = {key: value for key, value in own.items() if theirs.get(key) != value}
                start = "initial_lr" if "initial_lr" in own else "lr"
                if start in news and theirs.get(start):
                    news["lr"] = group["lr"] / theirs[start] * own[start]
                group.update(news)
                changed = changed or bool(news)
        for scheduler, name, rates in self._rates if changed else ():
            setattr(scheduler, name, list(rates))


def _numbers_of(group: Mapping[str, Any]) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for key, value in group.items():
        parts = value if isinstance(value, tuple) else (value,)
        if all(isinstance(part, int | float) for part in parts):
            plain = tuple(float(part) if isinstance(part, float) else part for part in parts)
            numbers[key] = plain if isinstance(value, tuple) else plain[0]
    return numbers


def _schedulers_in(value: Any) -> Iterator[LRScheduler]:
    if isinstance(value, LRScheduler):
        yield value
        for inner in getattr(value, "_schedulers", ()):
            yield from _schedulers_in(inner)
