"""Small summaries of values, which differ if the values do, and are the same in every process."""

import collections
import itertools
import random
import zlib
from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from headrace._private_sharding import local_of
from headrace.train._hazards.shards import is_freed, showing_shards
from headrace.train._hazards.user_code import attributes_of, is_a

SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic, PurePath)
CONTAINERS = (list, tuple, set, frozenset, dict, collections.deque)

_ELEMENTS = 1 << 14
_ITEMS = 16

# These change without carrying anything over: a mode, timm's last argument and a constant.
_IGNORED = {"training", "metric", "param_groups"}


def fingerprint(value: Any, skipped: Collection[int] = (), depth: int = 3) -> Any:
    """It looks at a sample of what is large, and leaves out the objects with `skipped` ids. Of
    what is sharded, it sees only this rank's shard."""
    if is_a(value, SCALARS):
        return repr(value)[:200]
    if id(value) in skipped:
        return None
    if is_a(value, torch.Tensor | np.ndarray):
        return _of_array(value)
    if (state := _random_state(value)) is not None:
        return state
    if depth < 0 or (
        callable(value) and not is_a(value, torch.nn.Module) and not attributes_of(value)
    ):
        return None
    if is_a(value, range | itertools.count):
        return repr(value)
    parts = _parts_of(value, skipped)
    size = len(value) if is_a(value, CONTAINERS) else None
    return size, *(fingerprint(part, skipped, depth - 1) for part in parts)


def items_of(container: Any) -> list[Any]:
    return sample(dict.values(container) if is_a(container, dict) else container)


def _parts_of(value: Any, skipped: Collection[int]) -> Iterable[Any]:
    if is_a(value, CONTAINERS):
        return items_of(value)
    if is_a(value, torch.optim.Optimizer):
        trained = [
            p for group in value.param_groups for p in group["params"] if id(p) not in skipped
        ]
        return [*sample(trained), *sample(value.state.values())]
    attributes = [part for name, part in attributes_of(value).items() if name not in _IGNORED]
    if not is_a(value, torch.nn.Module):
        return attributes[:64]
    if not hasattr(type(value), "compute"):
        # A library's layer keeps caches in plain attributes, but a metric keeps its sums there.
        attributes = []
    with showing_shards([value]):
        own = [
            [it for it in kind if id(it) not in skipped]
            for kind in (value.parameters(), value.buffers())
        ]
    return [*attributes, *(it for kind in own for it in sample(kind))]


def sample(items: Collection[Any]) -> list[Any]:
    """Evenly spaced items, with the first and the last."""
    if len(items) <= _ITEMS:
        return list(items)
    if not is_a(items, list | tuple):
        ends = [iter(items), *([reversed(items)] if hasattr(items, "__reversed__") else [])]  # type: ignore[call-overload]
        return [item for end in ends for item in itertools.islice(end, _ITEMS // 2)]
    return [items[n * (len(items) - 1) // (_ITEMS - 1)] for n in range(_ITEMS)]  # type: ignore[index]


def _of_array(array: Any) -> Any:
    try:
        if is_a(array, torch.Tensor):
            # Almost any operation on a DTensor may start a collective.
            array = local_of(array).detach()
            if is_freed(array):
                return None
        # An odd stride meets every column of a matrix whose width is a power of two.
        stride = int(np.prod(array.shape)) // _ELEMENTS | 1
        if is_a(array, np.ndarray):
            part = array.flat[::stride]
        elif stride == 1 or array.is_contiguous():
            # FSDP could no longer free a gathered parameter whose memory NumPy has seen.
            copy = array.reshape(-1)[::stride].clone(memory_format=torch.contiguous_format)
            part = copy.cpu().view(torch.uint8).numpy()
        else:
            return _of_array(array[0])
        return tuple(array.shape), zlib.crc32(part)
    except (RuntimeError, TypeError, ValueError, BufferError):
        # Sparse and meta tensors have no plain bytes.
        return None


def _random_state(value: Any) -> Any:
    if is_a(value, torch.Generator):
        return _of_array(value.get_state())
    if type(value) is random.Random:
        return hash(value.getstate()[1])
    if is_a(value, np.random.RandomState):
        return fingerprint(value.get_state())
    return fingerprint(value.bit_generator.state) if is_a(value, np.random.Generator) else None
