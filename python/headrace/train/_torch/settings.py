"""Lets a changed config take effect on attached objects whose state was saved under another."""

import contextlib
import math
from collections.abc import Container, Iterator, Mapping
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from headrace._private_torch import (
    refresh_last_rates,
    scheduled_rates,
    scheduler_parts,
)
from headrace.train._torch import setting_origin
from headrace.train._torch.setting_values import BUFFER, MODES, read_values, values_in, write_values

_KEY = "headrace/settings"
_OPTIONAL_MOMENTS = (
    ("amsgrad", "exp_avg_sq", "max_exp_avg_sq"),
    ("momentum", "square_avg", "momentum_buffer"),
    ("centered", "square_avg", "grad_avg"),
)

Values = dict[str, Any]


class Settings:
    """Records the values that the function built its objects with, and the config of that call.

    A saved state holds the same record. Under another config, a value that the function now builds
    differently replaces the loaded one, unless training has changed that since it was built.
    """

    def __init__(self, objects: Mapping[str, Any]) -> None:
        self._origin = setting_origin.current.get()
        self._objects = dict(objects)
        self._optimizers = {k: it for k, it in objects.items() if isinstance(it, Optimizer)}
        self._schedulers = {k: it for k, it in objects.items() if _is_scheduler(it)}
        self._built = {name: read_values(it) for name, it in objects.items()}
        self._inherited: Mapping[str, Any] | None = None
        self._reapplied: dict[str, Values] = {}
        """The values after the last load of a state that was saved under another config."""

    def add_to(self, states: dict[str, Any]) -> None:
        if self._origin is None or not any(self._built.values()):
            return
        # An optimiser ignores unknown keys in its state, which keeps the top level for the user.
        holders = (states[name] for name in self._optimizers if isinstance(states.get(name), dict))
        own = {**self._origin.record, "built": self._built}
        next(holders, states)[_KEY] = self._inherited or own

    @contextlib.contextmanager
    def loading(self, states: Mapping[str, Any]) -> Iterator[None]:
        """Wraps the loading of `states`. A second load undoes what the function did on its way
        back, but not where it assigned a changed value of the config."""
        assigned = {
            name: {path: (values[path], now) for path, now in current.items() if path in values}
            for name, values in self._reapplied.items()
            if (current := read_values(self._objects[name])) != values
        }
        yield
        record = self._record_in(states)
        self._reapply(record)
        self._reapplied = {}
        if self._origin is None or record is None or self._inherited:
            return
        self._reapplied = {name: read_values(it) for name, it in self._objects.items()}
        copies = self._origin.copies_config
        for name, pairs in assigned.items():
            kept = {path: it[1] for path, it in pairs.items() if copies(*it, record)}
            write_values(self._objects[name], kept)

    def _reapply(self, record: Mapping[str, Any] | None) -> None:
        self._inherited = None
        if self._origin is None:
            return
        if record is None:
            self._tell_of_kept_rates(self._origin)
            return
        if "config" in record and not self._origin.differs_from(record):
            # This call may have built other values, as from another world size, but they are gone.
            self._inherited = record
            return
        loaded = {name: read_values(it) for name, it in self._objects.items()}
        for name, optimizer in self._optimizers.items():
            self._update_optimizer(name, optimizer, record)
        # The state of another object may hold that of an optimiser or a scheduler, which is done.
        for name, owner in self._objects.items():
            if name not in self._optimizers:
                done = {k for k, it in read_values(owner).items() if it != loaded[name].get(k)}
                write_values(owner, self._new_values(name, record, done))

    def _tell_of_kept_rates(self, origin: setting_origin.Origin) -> None:
        """A state of the first release does not say what its objects were built with."""
        for name, optimizer in self._optimizers.items():
            built, loaded = self._built[name], read_values(optimizer)
            path = "0/initial_lr" if "0/initial_lr" in built else "0/lr"
            if loaded.get(path, built.get(path)) != built.get(path):
                origin.warn(
                    f"'{name}' is built with a rate of {built[path]}, but keeps the stored "
                    f"{loaded[path]}, since the run's folder has no record of its settings. For a "
                    "new rate, set it at the start of an epoch, or pass resume=False"
                )

    def _record_in(self, states: Mapping[str, Any]) -> Mapping[str, Any] | None:
        for holder in (states, *states.values()):
            if isinstance(holder, Mapping) and _KEY in holder:
                record: Mapping[str, Any] = holder[_KEY]
                return record
        return self._record_without_config(states)

    def _record_without_config(self, states: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """Reads the earlier form of the record, which only trials' optimisers have."""
        built: dict[str, Values] = {}
        for name, optimizer in self._optimizers.items():
            state = states.get(name)
            if not isinstance(state, Mapping) or "attached_with" not in state:
                continue
            built[name] = values_in(state["attached_with"])
            parts = [
                (owner, prefix)
                for owner, scheduler in self._schedulers_of(optimizer).items()
                for prefix, part in scheduler_parts(scheduler)
                if isinstance(part, LRScheduler)
            ]
            recorded = state.get("schedulers_attached_with", [])
            for (owner, prefix), values in zip(parts, recorded, strict=False):
                built.setdefault(owner, {}).update({prefix + k: it for k, it in values.items()})
        return {"built": built} if built else None

    def _schedulers_of(self, optimizer: Optimizer) -> dict[str, Any]:
        return {
            name: scheduler
            for name, scheduler in self._schedulers.items()
            if any(it is optimizer for it in vars(scheduler).values())
        }

    def _update_optimizer(self, name: str, optimizer: Optimizer, record: Mapping[str, Any]) -> None:
        """A learning rate keeps its place in its schedule."""
        schedulers = self._schedulers_of(optimizer)
        only = (
            next(iter(schedulers.values())) if len(set(map(id, schedulers.values()))) == 1 else None
        )
        on_schedule = only is not None and scheduled_rates(only, check=True) is not None
        scaled = self._scaled_rates(name, record)
        write_values(optimizer, self._new_values(name, record) | scaled)
        for owner, scheduler in schedulers.items():
            write_values(scheduler, self._new_values(owner, record))
        if on_schedule and (rates := scheduled_rates(only, check=False)) is not None:
            # A rate that only differs by rounding stays, so that an unchanged schedule is exact.
            current = read_values(optimizer)
            paths = {f"{group}/lr": rate for group, rate in enumerate(rates)}
            write_values(
                optimizer,
                {k: it for k, it in paths.items() if not math.isclose(it, current.get(k, it))},
            )
        for scheduler in schedulers.values():
            refresh_last_rates(scheduler)
        _add_missing_moments(optimizer)
        stalled = not on_schedule and all(it["lr"] == 0 for it in optimizer.param_groups)
        changed = any(self._built[it] != record["built"].get(it) for it in schedulers)
        if stalled and changed and self._origin is not None:
            self._origin.warn(
                f"the schedule of '{name}' had reached a rate of 0, and its schedulers may only "
                "multiply that. To follow the new schedule, use SequentialLR or LambdaLR, or pass "
                "resume=False"
            )

    def _scaled_rates(self, name: str, record: Mapping[str, Any]) -> Values:
        """Scales each rate that training has changed as the config has scaled its start."""
        own, theirs = self._built[name], record["built"].get(name, {})
        loaded = read_values(self._objects[name])
        rates = {}
        for group in range(len(self._optimizers[name].param_groups)):
            rate, initial = f"{group}/lr", f"{group}/initial_lr"
            start = initial if initial in own and initial in theirs else rate
            numbers = [loaded.get(rate), own.get(start), theirs.get(start)]
            if not all(isinstance(it, int | float) for it in numbers) or not theirs[start]:
                continue
            if loaded[rate] != theirs.get(rate) and own[start] != theirs[start]:
                rates[rate] = loaded[rate] / theirs[start] * own[start]
        return rates

    def _new_values(
        self, name: str, record: Mapping[str, Any], done: Container[str] = ()
    ) -> Values:
        own, theirs = self._built[name], record["built"].get(name, {})
        differing = [path for path in own if path in theirs and own[path] != theirs[path]]
        loaded = read_values(self._objects[name]) if differing else {}
        return {
            path: own[path]
            for path in differing
            if path in loaded
            and path not in done
            and loaded[path] == theirs[path]
            and self._comes_from_config(name, path, record)
        }

    def _comes_from_config(self, name: str, path: str, record: Mapping[str, Any]) -> bool:
        """An optimiser or a scheduler holds no random numbers. Any other object may, so its value
        must be seen to follow the config."""
        origin = self._origin
        assert origin is not None
        before, now = record["built"][name][path], self._built[name][path]
        pairs = [(before, now)]
        if isinstance(before, list | tuple) and isinstance(now, list | tuple):
            pairs = [it for it in zip(before, now, strict=False) if it[0] != it[1]]
        copies = [origin.copies_config(*pair, record) for pair in pairs]
        # A schedule in a buffer has a key of the config at one of its ends.
        if path.endswith(MODES) or (any(copies) and (all(copies) or path.endswith(BUFFER))):
            return True
        if any(origin.is_incidental(*pair, record) for pair in pairs):
            return False
        if name in self._optimizers or name in self._schedulers:
            return True
        if all(origin.follows_config(*pair, record) for pair in pairs):
            return True
        if not isinstance(now, str):
            origin.warn(
                f"'{path}' in the attached '{name}' keeps its stored value under the new config. "
                "The function now builds another, but not as a simple function of one changed key. "
                "If it is a setting, make it a key of the config, or keep it out of attached state"
            )
        return False


def _add_missing_moments(optimizer: Optimizer) -> None:
    """PyTorch makes these only at the first step, and a new setting may ask for them later."""
    for group in optimizer.param_groups:
        for state in filter(None, map(optimizer.state.get, group["params"])):
            for setting, beside, moment in _OPTIONAL_MOMENTS:
                if group.get(setting) and beside in state and moment not in state:
                    state[moment] = torch.zeros_like(state[beside])


def _is_scheduler(value: Any) -> bool:
    """Schedulers have no common base class. One holds an optimiser, and no model."""
    if isinstance(value, LRScheduler):
        return True
    held = getattr(value, "__dict__", {}).values()
    return any(isinstance(it, Optimizer) for it in held) and not any(
        isinstance(it, torch.nn.Module) for it in (value, *held)
    )
