"""Lets a trial's config take effect on an optimiser whose state comes from another trial."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler

from headrace._private_torch import inner_schedulers, scheduler_attributes, update_scheduler

_KEY = "attached_with"
_SCHEDULERS_KEY = "schedulers_attached_with"


class TrialSettings:
    """Records the settings that the function gave its optimisers and their schedulers.

    A saved state holds the same record. A setting that differs between the two records must come
    from the trials' configs, so this trial's value replaces the loaded one.
    """

    def __init__(self, objects: Mapping[str, Any]) -> None:
        self._optimizers = {
            name: it for name, it in objects.items() if isinstance(it, torch.optim.Optimizer)
        }
        self._settings = {
            name: [_numbers_of(group) for group in optimizer.param_groups]
            for name, optimizer in self._optimizers.items()
        }
        schedulers = [inner for it in objects.values() for inner in _schedulers_in(it)]
        self._schedulers = {
            name: [
                (it, _numbers_of(scheduler_attributes(it)))
                for it in schedulers
                if it.optimizer is optimizer
            ]
            for name, optimizer in self._optimizers.items()
        }

    def add_to(self, states: dict[str, Any]) -> None:
        for name, settings in self._settings.items():
            states[name][_KEY] = settings
            states[name][_SCHEDULERS_KEY] = [own for _, own in self._schedulers[name]]

    def reapply(self, states: Mapping[str, Any]) -> None:
        """Call after loading `states`. A changed learning rate keeps its place in its schedule."""
        for name, optimizer in self._optimizers.items():
            records = self._settings[name], states[name].get(_KEY, [])
            for group, own, theirs in zip(optimizer.param_groups, *records, strict=False):
                changes = _changes(own, theirs)
                start = "initial_lr" if "initial_lr" in own else "lr"
                if start in changes and theirs.get(start):
                    changes["lr"] = group["lr"] / theirs[start] * own[start]
                group.update(changes)
            recorded = states[name].get(_SCHEDULERS_KEY, [])
            for (scheduler, own), theirs in zip(self._schedulers[name], recorded, strict=False):
                update_scheduler(scheduler, _changes(own, theirs))


def _changes(own: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    return {key: copy.copy(value) for key, value in own.items() if theirs.get(key) != value}


def _numbers_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for key, value in settings.items():
        several = type(value) in (tuple, list)
        parts = value if several else (value,)
        if all(isinstance(part, int | float) for part in parts):
            plain = [float(part) if isinstance(part, float) else part for part in parts]
            numbers[key] = type(value)(plain) if several else plain[0]
    return numbers


def _schedulers_in(value: Any) -> Iterator[LRScheduler]:
    if isinstance(value, LRScheduler):
        yield value
        for inner in inner_schedulers(value):
            yield from _schedulers_in(inner)
