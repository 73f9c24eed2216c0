"""Changes the tensors within a collated batch, whatever holds them."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np
import torch


def converted(batch: Any, convert: Callable[[Any], Any], method: str) -> Any:
    """Applies `convert` to each part that has `method`, as tensors and some batch classes do."""
    if hasattr(batch, method):
        return convert(batch)
    parts = _parts_of(batch) if _is_container(batch) else None
    if parts is None:
        return batch
    return _rebuilt(batch, {key: converted(it, convert, method) for key, it in parts.items()})


def emptied(one: Any, two: Any) -> Any:
    """Takes the batches of one sample and of that sample twice, and returns that of none. Whatever
    grows with the samples, be it an axis, a list or a count, shrinks by as much."""
    if type(one) is not type(two):
        return one
    if isinstance(one, torch.Tensor | np.ndarray) and one.ndim == two.ndim:
        sizes = zip(one.shape, two.shape, strict=True)
        cut: Any = (*(slice(max(2 * a - b, 0)) for a, b in sizes), ...)
        return one[cut]
    if type(one) is int:
        return 2 * one - two
    if isinstance(one, list | tuple) and len(one) != len(two):
        return one[: max(2 * len(one) - len(two), 0)]
    parts, others = _parts_of(one), _parts_of(two)
    if one is two or parts is None or others is None or parts.keys() != others.keys():
        return one
    return _rebuilt(one, {key: emptied(it, others[key]) for key, it in parts.items()})


def _is_container(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple) or dataclasses.is_dataclass(value)


def _parts_of(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
    return getattr(value, "__dict__", None)


def _rebuilt(value: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(value, MutableMapping):
        clone = copy.copy(value)
        clone.update(parts)
        return clone
    if isinstance(value, Mapping):
        return parts
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(parts.values())
    clone = copy.copy(value)
    for name, part in parts.items():
        object.__setattr__(clone, name, part)  # A dataclass may be frozen.
    return clone
