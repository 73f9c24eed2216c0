"""Finds the models that a function of a batch uses, and tells one set of weights from another."""

import contextlib
import functools
import hashlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

from headrace.mapping._usage import Usage
from headrace.prediction import _estimators

_MAX_DEPTH = 6
_MAX_ITEMS = 1000
_MAX_VISITS = 100_000
_SAMPLED_VALUES = 65536


def models_of(function: Any) -> list[Any]:
    """Returns those that it reaches through variables, attributes and containers. Each is a module
    of PyTorch or an estimator."""
    owner = getattr(function, "__self__", function)
    # An object's methods may use a global model, or one that its class holds.
    members = [] if _is_module(owner) else [dict(vars(kind)) for kind in type(owner).__mro__]
    return _find(_is_model, [function, *members])


def _is_module(value: Any) -> bool:
    return issubclass(type(value), torch.nn.Module)


def _is_model(value: Any) -> bool:
    """An estimator that wraps a module is known by that module."""
    return _is_module(value) or (_estimators.is_estimator(value) and not _find(_is_module, [value]))


def _find(is_wanted: Callable[[Any], bool], roots: list[Any]) -> list[Any]:
    found = []
    seen: dict[int, Any] = {}
    waiting = deque((root, 0) for root in roots)
    while waiting and len(seen) < _MAX_VISITS:
        value, depth = waiting.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if is_wanted(value):
            found.append(value)
        elif depth < _MAX_DEPTH:
            # Looking at an object can run any code, which must not end the prediction.
            with contextlib.suppress(Exception):
                parts = itertools.islice(_parts_of(value), _MAX_ITEMS)
                waiting.extend((part, depth + 1) for part in parts)
    return found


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


def digest(models: list[Any]) -> str:
    """It covers the models' weights, each module's mode, and the code of each `forward` that is not
    PyTorch's own. It is the same on any device, and empty if there is nothing to cover."""
    covered: list[Any] = [it for model in models for it in _digests_of_weights(model)]
    for module in _modules_of(models):
        covered.append(_is_training(module))
        code = getattr(vars(type(module)).get("forward"), "__code__", None)
        if code is not None and not type(module).__module__.startswith("torch."):
            numbers = [it for it in code.co_consts if isinstance(it, int | float)]
            covered.append((code.co_code, code.co_names, numbers))
    return hashlib.sha256(ascii(covered).encode()).hexdigest() if covered else ""


def _digests_of_weights(model: Any) -> Iterator[bytes]:
    """Each covers evenly spaced values of a tensor."""
    if not _is_module(model):
        yield from _estimators.digests(model)
        return
    values = list(model.state_dict().values())
    if isinstance(model, torch.jit.ScriptModule):
        # Freezing turns the weights into constants of `forward`, if there is one.
        with contextlib.suppress(Exception):
            values += model.code_with_constants[1].const_mapping.values()
    # A quantized layer has its weight and its bias in a tuple.
    for tensor in (it for value in values for it in (value if type(value) is tuple else [value])):
        # A lazy, sparse or packed tensor has no values to take in this way.
        with contextlib.suppress(Exception):
            sample = tensor.reshape(-1)[:: tensor.numel() // _SAMPLED_VALUES | 1].cpu()
            sample = sample.dequantize() if sample.is_quantized else sample
            yield hashlib.sha256(sample.detach().double().numpy().tobytes()).digest()


def _modules_of(models: list[Any]) -> list[torch.nn.Module]:
    return [it for model in models if _is_module(model) for it in model.modules()]


def _is_training(module: torch.nn.Module) -> bool:
    return getattr(module, "training", False)  # A frozen module has no mode.


def training_mode_warning(models: list[Any]) -> str | None:
    for model in models:
        for module in _modules_of([model]):
            kind = type(module).__name__
            drops = "Dropout" in kind and getattr(module, "p", 0) != 0
            if _is_training(module) and (drops or "BatchNorm" in kind):
                return (
                    f"the {type(model).__name__} that predict runs has a {kind} in training mode, "
                    "so a row's result depends on chance or on its batch. Call eval() on the model"
                )
    return None
