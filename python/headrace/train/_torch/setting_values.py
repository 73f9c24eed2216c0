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
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")

# The ends of the paths of a module's values that are not single numbers in its state.
MODES = " (of all its parts)"
BUFFER = " (a buffer)"


def read_values(owner: Any) -> dict[str, Any]:
    values = values_in(_state_of(owner))
    if isinstance(owner, torch.nn.Module):
        values[f"training{MODES}"] = [it.training for it in owner.modules()]
        values[f"requires_grad{MODES}"] = [it.requires_grad for it in owner.parameters()]
        values |= {path: it.flatten().tolist() for path, it in _small_buffers(owner).items()}
        values |= {path: attributes[key] for path, attributes, key in _floats(owner)}
    return values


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
    if isinstance(owner, torch.nn.Module):
        _write_module(owner, values)


def _write_module(module: torch.nn.Module, values: Mapping[str, Any]) -> None:
    for inner, mode in zip(module.modules(), values.get(f"training{MODES}", ()), strict=False):
        inner.training = mode
    flags = values.get(f"requires_grad{MODES}", ())
    for parameter, flag in zip(module.parameters(), flags, strict=False):
        parameter.requires_grad_(flag)
    for path, buffer in _small_buffers(module).items():
        if path in values:
            buffer.copy_(torch.tensor(values[path], dtype=buffer.dtype).view(buffer.shape))
    for path, attributes, key in _floats(module):
        attributes[key] = values.get(path, attributes[key])


def _floats(module: torch.nn.Module) -> list[tuple[str, dict[str, Any], str]]:
    return [
        (f"{name}.{key} (an attribute)", vars(inner), key)
        for name, inner in module.named_modules()
        for key, value in vars(inner).items()
        if type(value) is float
    ]


def _small_buffers(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Those that may be settings, such as class weights or a noise schedule."""
    return {
        f"{name}{BUFFER}": it.detach()
        for name, it in module.named_buffers()
        if type(it) is torch.Tensor and it.layout == torch.strided
        if not (it.is_meta or it.is_quantized or it.is_complex() or _is_value(it))
        if it.numel() <= _MAX_VALUES and not name.endswith(_STATISTICS)
    }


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
