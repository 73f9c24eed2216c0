"""Reads and replaces the small values in an attached object's state, each of which has a path."""

import collections
import copy
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

_MAX_ITEMS = 1024
_MAX_VALUES = 4096
_MAX_DEPTH = 8
_PARAMETER_LISTS = ("params", "param_names")


def read_values(owner: Any) -> dict[str, Any]:
    return values_in(_state_of(owner))


def values_in(state: Any) -> dict[str, Any]:
    """Returns copies of the numbers, short texts and lists of numbers."""
    return {path: _plain(holder[key]) for path, holder, key in _slots(state)}


def write_values(owner: Any, values: Mapping[str, Any]) -> None:
    if not values:
        return
    state = _state_of(owner)
    for path, holder, key in _slots(state):
        if path not in values:
            continue
        if isinstance(holder[key], torch.Tensor):
            holder[key].detach().fill_(values[path])
        else:
            holder[key] = copy.copy(values[path])
    if _has_state_dict(owner):
        owner.load_state_dict(state)


def _has_state_dict(owner: Any) -> bool:
    """An optimiser's groups are changed in place, since loading would copy its moments."""
    loads = hasattr(owner, "state_dict") and hasattr(owner, "load_state_dict")
    return loads and not isinstance(owner, torch.optim.Optimizer)


def _state_of(owner: Any) -> Any:
    if _has_state_dict(owner):
        return owner.state_dict()
    if isinstance(owner, torch.optim.Optimizer):
        return owner.param_groups
    if isinstance(owner, torch.Tensor):
        return [owner]
    return owner if isinstance(owner, dict | list) else getattr(owner, "__dict__", {})


def _slots(state: Any) -> list[tuple[str, Any, Any]]:
    return list(itertools.islice(_walk(state, "", _MAX_DEPTH), _MAX_VALUES))


def _walk(holder: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any, Any]]:
    if not isinstance(holder, dict | list | tuple) or depth == 0:
        return
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if key in _PARAMETER_LISTS:
            continue
        if _is_value(value):
            if not isinstance(holder, tuple):
                yield f"{prefix}{key}", holder, key
        elif isinstance(value, dict | list | tuple) and len(value) <= _MAX_ITEMS:
            yield from _walk(value, f"{prefix}{key}/", depth - 1)


def _is_number(value: Any) -> bool:
    return type(value) in (bool, int, float) or isinstance(value, np.integer | np.floating)


def _is_value(value: Any) -> bool:
    if type(value) in (torch.Tensor, torch.nn.Parameter):
        return bool(value.ndim == 0 and value.is_floating_point() and not value.is_meta)
    # The milestones of `MultiStepLR` are the keys of a counter.
    if type(value) in (list, tuple, collections.Counter):
        return len(value) <= _MAX_ITEMS and all(map(_is_number, value))
    return value is None or _is_number(value) or (type(value) is str and len(value) <= 200)


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor | np.generic):
        return value.item()
    if isinstance(value, collections.Counter):
        return collections.Counter({_plain(key): _plain(count) for key, count in value.items()})
    return type(value)(map(_plain, value)) if isinstance(value, list | tuple) else value
