"""How an attached object without a `state_dict` is snapshotted, saved and restored."""

import collections
import contextlib
import zlib
from typing import Any

import numpy as np
import torch

from headrace._private_sharding import is_dtensor
from headrace.errors import ArgumentError
from headrace.train._torch.digests import Digests
from headrace.train._torch.plain_state import ATOMS, PlainCopier, RefillerFactory
from headrace.train._torch.state_buffers import LentState

_COLLECTIONS = (dict, list, tuple, set, collections.deque)
_SAVED = (*_COLLECTIONS, *ATOMS, torch.Tensor, np.ndarray, np.generic)
_MAX_ITEMS = 1000
_MAX_ELEMENTS = 2**20


class AttributesPart:
    """The plain attributes. A number or a text may be a setting or this worker's rank, and a very
    large value may be a dataset, so those are saved only once they have changed."""

    def __init__(self, name: str, value: Any, refiller: RefillerFactory) -> None:
        self._name = name
        self._attributes = vars(value)
        self._refiller = refiller
        self._first = {key: it for key, it in self._attributes.items() if type(it) in ATOMS}
        self._data = {key: _digest(it) for key, it in self._attributes.items() if _is_large(it)}
        self._state: dict[str, Any] = {}
        self._left_out: set[str] = set()

    def intact(self) -> bool:
        """Whether the large values that the last snapshot left out are unchanged. One that has
        changed is saved from now on."""
        before, current = self._data, self._attributes
        self._data = {
            key: digest
            for key, digest in before.items()
            if _is_large(current.get(key)) and _digest(current[key]) == digest
        }
        return self._left_out <= self._data.keys()

    def snapshot(self, copier: PlainCopier) -> None:
        self._state, self._left_out = {}, set(self._data)
        for key, value in self._attributes.items():
            same = type(value) in ATOMS and key in self._first and self._first[key] == value
            if not same and key not in self._data and isinstance(value, _SAVED):
                with contextlib.suppress(ArgumentError):
                    self._state[key] = copier.copy(value, self._name)

    def save(self) -> Any:
        return self._state

    def load(self, state: Any, lent: LentState) -> None:
        refill = self._refiller(lent).refill
        self._attributes |= {k: it for k, it in self._first.items() if it is not None}
        self._attributes |= {k: refill(self._attributes.get(k), it) for k, it in state.items()}
        self._data = {key: it for key, it in self._data.items() if key not in state}


def _is_large(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.numel() > _MAX_ELEMENTS and not (value.requires_grad or is_dtensor(value))
    if isinstance(value, np.ndarray):
        return value.size > _MAX_ELEMENTS and value.dtype.kind in "biufc"
    return isinstance(value, _COLLECTIONS) and len(value) > _MAX_ITEMS


def _digest(value: Any) -> int:
    if isinstance(value, torch.Tensor):
        return Digests([value.detach()]).read()[0]
    if isinstance(value, np.ndarray):
        return zlib.crc32(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    items = (*value, *value.values()) if isinstance(value, dict) else value
    return hash(tuple(it if type(it) in ATOMS else id(it) for it in items))
