"""Finds the models, optimisers and the like that lie inside attached objects."""

import collections
import random
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

_MAX_DEPTH = 4
_MAX_ITEMS = 1000  # A longer container holds data.
_ENGINES = (torch.nn.Module, torch.optim.Optimizer, torch.amp.GradScaler)
GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_OPAQUE = (
    *(type, types.ModuleType, types.FunctionType, types.MethodType, torch.Tensor),
    *(torch.optim.Optimizer, torch.utils.data.DataLoader, torch.utils.data.Dataset),
)


def has_state_dict(value: Any) -> bool:
    return hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict")


def inner_objects(objects: Mapping[str, Any]) -> dict[str, Any]:
    """Returns them by dotted names, the nearest first. Each object comes once, and no submodule.

    An object with a `state_dict` says what its state is, so only what trains counts inside it.
    """
    seen = {id(it) for value in objects.values() for it in _with_submodules(value)}
    found = {}
    queue = collections.deque((name, value, 0, False) for name, value in objects.items())
    while queue:
        path, owner, depth, declared = queue.popleft()
        declared = declared or has_state_dict(owner)
        for key, value in _members(owner):
            if isinstance(value, int | float | str | None) or id(value) in seen or _is_ours(value):
                continue
            if isinstance(value, torch.nn.parallel.DistributedDataParallel):
                continue
            name = f"{path}.{key}"
            stateful = has_state_dict(value) or isinstance(value, GENERATORS)
            trains = isinstance(value, _ENGINES) or (stateful and hasattr(value, "optimizer"))
            if trains or (stateful and not declared):
                found[name] = value
            seen.update(map(id, _with_submodules(value)))
            if depth < _MAX_DEPTH:
                queue.append((name, value, depth + 1, declared))
    return found


def _is_ours(value: Any) -> bool:
    return str(type(value).__module__).startswith("headrace.")


def _with_submodules(value: Any) -> Iterator[Any]:
    return value.modules() if isinstance(value, torch.nn.Module) else iter([value])


def _members(owner: Any) -> list[tuple[Any, Any]]:
    if isinstance(owner, dict | list | tuple):
        if len(owner) > _MAX_ITEMS:
            return []
        return list(owner.items() if isinstance(owner, dict) else enumerate(owner))
    if isinstance(owner, _OPAQUE):
        return []
    members = list(getattr(owner, "__dict__", {}).items())
    if isinstance(owner, torch.nn.Module):
        # Its private attributes are PyTorch's tables of parameters and hooks.
        return [(key, value) for key, value in members if not key.startswith("_")]
    if isinstance(owner, torch.optim.lr_scheduler.LRScheduler):
        return [(key, value) for key, value in members if key == "optimizer"]
    return members
