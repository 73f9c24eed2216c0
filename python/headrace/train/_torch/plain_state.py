"""States as tensors and plain values, which can be read back without running any code."""

import collections
import zlib
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch

from headrace.errors import ArgumentError
from headrace.train._sharding.layouts import sharded_like
from headrace.train._torch.state_buffers import LentState
from headrace.train._torch.tensor_snapshot import TensorSnapshot, address_of

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes}
    | {torch.dtype, torch.device, torch.qscheme, torch.layout}
)
_MAPPINGS = (collections.OrderedDict, collections.Counter)


class PlainCopier:
    """Copies the states of one snapshot. Objects in `apart` are saved by themselves, so they become
    None."""

    def __init__(self, tensors: TensorSnapshot, apart: Collection[int]) -> None:
        self.tensors = tensors
        self._apart = apart
        self._atoms: list[Any] = []

    def copy(self, value: Any, owner: str) -> Any:
        """Raises for what a checkpoint cannot hold."""
        if type(value) in ATOMS:
            self._atoms.append(value)
            return value
        if isinstance(value, torch.Tensor | np.ndarray):
            self._atoms.append((value.shape, value.dtype))
        elif isinstance(value, dict | list | tuple | set):
            self._atoms.append([len(value)])
        return self._copy_whole(value, owner)

    def note(self, value: Any) -> Any:
        """Counts a value towards the digest, and returns it without a copy."""
        if type(value) in ATOMS:
            self._atoms.append(value)
        return value

    def _copy_whole(self, value: Any, owner: str) -> Any:
        if isinstance(value, torch.Tensor):
            return self.tensors.keep_small(value)
        if isinstance(value, dict):
            items = {self.copy(k, owner): self.copy(v, owner) for k, v in value.items()}
            return type(value)(items) if type(value) in _MAPPINGS else items
        for kind in (list, tuple, set, bytearray):
            if isinstance(value, kind):
                return kind([self.copy(item, owner) for item in value])
        if isinstance(value, collections.deque):
            return self.copy(list(value), owner)
        if isinstance(value, np.generic) and value.dtype.kind in "biufcU":
            return self.copy(value.item(), owner)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            array = np.array(value, order="C")
            self._atoms.append(zlib.crc32(array.reshape(-1).view(np.uint8).data))
            return array
        if id(value) in self._apart:
            return None
        raise ArgumentError(
            f"the state of '{owner}' holds a {type(value).__qualname__}, which a checkpoint "
            "cannot. Keep to tensors, arrays, numbers, strings, lists and dicts"
        )

    def digest(self) -> int:
        """A hash of all that was copied, other than the values of tensors."""
        return zlib.crc32(repr(self._atoms).encode())


class Refiller:
    """Restores states in place. It leaves the objects in `apart` alone.

    `taken` holds the addresses of objects that are already restored. An alias of one of them must
    not overwrite it.
    """

    def __init__(self, taken: set[int], apart: Collection[int], lent: LentState) -> None:
        self._taken = taken
        self._filled_from: dict[int, torch.Tensor] = {}
        self._lent = lent
        self._apart = apart

    def refill(self, target: Any, state: Any) -> Any:
        """Copies `state` into `target` and returns that. If it does not fit, returns a copy."""
        refilled = self._refill(target, state)
        return self._lent.own(state) if refilled is state else refilled

    def _refill(self, target: Any, state: Any) -> Any:
        if state is None and id(target) in self._apart:
            return target
        if isinstance(target, torch.Tensor) and isinstance(state, torch.Tensor):
            return self._refill_tensor(target, state)
        if id(target) in self._taken:
            return state
        if isinstance(target, np.ndarray) and isinstance(state, np.ndarray):
            fits = (target.shape, target.dtype) == (state.shape, state.dtype)
            if not (fits and target.flags.writeable):
                return state
            target[...] = state
        elif isinstance(target, dict) and isinstance(state, dict):
            items = {key: self.refill(target.get(key), item) for key, item in state.items()}
            target.clear()
            for key, item in items.items():
                target[key] = item
        elif isinstance(target, list | collections.deque) and isinstance(state, list):
            refilled = self._refill_items(target, state)
            target.clear()
            target.extend(refilled)
        elif isinstance(target, tuple) and isinstance(state, tuple):
            return getattr(target, "_make", tuple)(self._refill_items(target, state))
        else:
            return state
        self._taken.add(id(target))
        return target

    def _refill_items(self, target: Any, state: Any) -> list[Any]:
        before = [*target, *[None] * len(state)]
        return [self.refill(old, item) for old, item in zip(before, state, strict=False)]

    def _refill_tensor(self, target: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        address = address_of(target)
        fits = (target.shape, target.dtype) == (state.shape, state.dtype)
        if not fits or target.layout != torch.strided:
            return state
        if address in self._taken:
            shared = self._filled_from.get(address) is state
            return target if shared or isinstance(target, torch.nn.Parameter) else state
        if address:
            self._taken.add(address)
            self._filled_from[address] = state
        target.detach().copy_(sharded_like(state, target))
        return target


RefillerFactory = Callable[[LentState], Refiller]
