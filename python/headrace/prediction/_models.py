"""Finds the models that a function of a batch uses, and tells one set of weights from another."""

import contextlib
import functools
import hashlib
import itertools
from collections import deque
from collections.abc import Iterable, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

from headrace.mapping._usage import Usage

_MAX_DEPTH = 6
_MAX_ITEMS = 1000
_MAX_VISITS = 100_000
_SAMPLED_VALUES = 65536


def models_of(function: Any) -> list[torch.nn.Module]:
    """Returns those that it reaches through variables, attributes and containers."""
    models = []
    seen: dict[int, Any] = {}
    waiting = deque([(function, 0)])
    while waiting and len(seen) < _MAX_VISITS:
        value, depth = waiting.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if issubclass(type(value), torch.nn.Module):
            models.append(value)
        elif depth < _MAX_DEPTH:
            # Looking at an object can run any code, which must not end the prediction.
            with contextlib.suppress(Exception):
                parts = itertools.islice(_parts_of(value), _MAX_ITEMS)
                waiting.extend((part, depth + 1) for part in parts)
    return models


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, FunctionType):
        parts = [value.__defaults__, value.__kwdefaults__]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # The variable may not have been assigned yet.
                parts.append(cell.cell_contents)
        return parts + [value.__globals__.get(name) for name in sorted(Usage(value).globals)]
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, type | ModuleType):
        return ()
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()


def digest(models: list[torch.nn.Module]) -> str:
    """It covers evenly spaced values of each tensor, and the code of each `forward` that is not
    PyTorch's own. It is the same on any device, and empty if there is no model."""
    hashed = hashlib.sha256()
    for model in models:
        for module in model.modules():
            code = getattr(vars(type(module)).get("forward"), "__code__", None)
            if code is not None and not type(module).__module__.startswith("torch."):
                numbers = [it for it in code.co_consts if isinstance(it, int | float)]
                hashed.update(code.co_code + repr((code.co_names, numbers)).encode())
        for tensor in model.state_dict().values():
            # A lazy, sparse or packed tensor has no values to take in this way.
            with contextlib.suppress(Exception):
                sample = tensor.reshape(-1)[:: tensor.numel() // _SAMPLED_VALUES | 1]
                hashed.update(sample.cpu().double().numpy().tobytes())
    return hashed.hexdigest() if models else ""


def training_mode_warning(models: list[torch.nn.Module]) -> str | None:
    for model in models:
        for module in model.modules():
            kind = type(module).__name__
            drops = "Dropout" in kind and getattr(module, "p", 0) != 0
            if module.training and (drops or "BatchNorm" in kind):
                return (
                    f"the {type(model).__name__} that predict runs has a {kind} in training mode, "
                    "so a row's result depends on chance or on its batch. Call eval() on the model"
                )
    return None
