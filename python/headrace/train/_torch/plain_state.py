"""States as tensors and plain values, which can be read back without running any code."""

import collections
import io
from typing import Any

import numpy as np
import torch

from headrace.errors import ArgumentError

LARGE = 65536
"""Snapshots do not copy tensors with more elements, assuming that only updates change them."""

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device})
_MAPPINGS = (collections.OrderedDict, collections.Counter)
_ARRAY_MAKERS: list[Any] = [
    np.zeros(0).__reduce__()[0],
    np.ndarray,
    np.dtype,
    *{type(np.dtype(code)) for code in "?bhilqBHILQefdFD"},
]


def copy_plain(value: Any, owner: str) -> Any:
    """Copies `value`, but shares its large tensors. Raises for what a checkpoint cannot hold."""
    if type(value) in _ATOMS:
        return value
    if isinstance(value, torch.Tensor):
        return value.detach() if value.numel() > LARGE else value.detach().clone()
    if isinstance(value, dict):
        items = {copy_plain(k, owner): copy_plain(v, owner) for k, v in value.items()}
        return type(value)(items) if type(value) in _MAPPINGS else items
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(copy_plain(item, owner) for item in value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufcU":
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return np.array(value)
    raise ArgumentError(
        f"the state of '{owner}' holds a {type(value).__qualname__}, which a checkpoint cannot. "
        "Keep to tensors, arrays, numbers, strings, lists and dicts"
    )


def refill(target: Any, state: Any, taken: set[int]) -> Any:
    """Copies `state` into `target` and returns `target`, or returns `state` if it does not fit.

    `taken` holds the addresses of objects that are already restored. An alias of one of them must
    not overwrite it.
    """
    if isinstance(target, torch.Tensor) and isinstance(state, torch.Tensor):
        fits = (target.shape, target.dtype) == (state.shape, state.dtype) and not target.is_sparse
        if not fits or target.data_ptr() in taken:
            return state
        taken.add(target.data_ptr())
        target.detach().copy_(state)
    elif id(target) in taken:
        return state
    elif isinstance(target, dict) and isinstance(state, dict):
        taken.add(id(target))
        items = {key: refill(target.get(key), item, taken) for key, item in state.items()}
        target.clear()
        for key, item in items.items():
            target[key] = item
    elif isinstance(target, list) and isinstance(state, list):
        taken.add(id(target))
        before = [*target, *[None] * len(state)]
        target[:] = [refill(old, item, taken) for old, item in zip(before, state, strict=False)]
    else:
        return state
    return target


def to_bytes(state: Any) -> bytes:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def from_bytes(saved: bytes, device: torch.device) -> Any:
    """Loads a state. Tensors that were saved on any GPU are put on `device`."""

    def place(storage: Any, location: str) -> Any:
        return storage if location == "cpu" or device.type == "cpu" else storage.cuda(device)

    with torch.serialization.safe_globals(_ARRAY_MAKERS):
        return torch.load(io.BytesIO(saved), map_location=place, weights_only=True)
