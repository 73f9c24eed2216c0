"""A state as named buffers, which are the records of a file that `torch.save` would write.

Neither direction copies a tensor. The native worker reads the buffers that have changed, and lends
its own memory for loading.
"""

import functools
import sys
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from headrace import _native
from headrace._private_sharding import is_dtensor, local_of
from headrace._private_torch import pickle_without_storages, sparse_values, unpickle_weights
from headrace.train._sharding.layouts import Layout
from headrace.train._torch.digests import Digests
from headrace.train._torch.readback import Bytes

_ARRAY_MAKERS: list[Any] = [
    np.zeros(0).__reduce__()[0],
    np.ndarray,
    np.dtype,
    *{type(np.dtype(code)) for code in "?bhilqBHILQefdFD"},
]

KnownDigest = Callable[[Any], int | None]
"""Returns the digest of a tensor or a storage, if that is known already."""

StatePath = tuple[str | int, ...]
_Extents = tuple[int, ...]


class StateBuffer(NamedTuple):
    """See `StateBuffer` in the C++ interface."""

    name: str
    size: int
    digest: int
    frozen: bool
    read: Callable[[int, Bytes], None]
    piece: tuple[_Extents, _Extents, _Extents, str, int, bool] | None = None
    paths: Sequence[StatePath] = ()


def buffer_of(name: str, data: bytes, frozen: bool = False) -> StateBuffer:
    array = np.frombuffer(data, np.uint8)

    def read(offset: int, out: Bytes) -> None:
        out[:] = array[offset : offset + out.size]

    (digest,) = _native.memory_digests([array.ctypes.data], [array.size])
    return StateBuffer(name, array.size, digest, frozen, read)


def to_buffers(
    state: Any, known: KnownDigest, folder: str = "", frozen: bool = False
) -> list[StateBuffer]:
    """`folder` comes before each name, so that several states can share a file."""
    pickled, storages = pickle_without_storages(state)
    sources = [torch.empty(0, dtype=torch.uint8, device=it.device).set_(it) for it in storages]
    digests = [known(storage) for storage in storages]
    unknown = [source for source, digest in zip(sources, digests, strict=True) if digest is None]
    computed = iter(Digests(unknown).read())
    records = {"data.pkl": pickled, "byteorder": sys.byteorder.encode(), "version": b"3\n"}
    return [buffer_of(folder + name, data, frozen) for name, data in records.items()] + [
        StateBuffer(
            f"{folder}data/{key}",
            source.numel(),
            next(computed) if digest is None else digest,
            frozen,
            functools.partial(_read, source),
        )
        for key, (source, digest) in enumerate(zip(sources, digests, strict=True))
    ]


def _read(source: torch.Tensor, offset: int, out: Bytes) -> None:
    if out.size:
        torch.from_numpy(out).copy_(source[offset : offset + out.size])


class LentState:
    """Reads states whose tensors lie in a snapshot's memory. Such a tensor may only be copied from:
    whatever is kept must first go through `own`."""

    def __init__(self, buffers: Mapping[str, Bytes], device: torch.device) -> None:
        self.buffers = buffers
        self.device = device
        self._was_on_host: dict[int, bool] = {}
        """By the address of each storage."""
        self._owned: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def read(self, folder: str = "") -> Any:
        def storage_of(key: str, location: str) -> torch.UntypedStorage:
            storage = torch.from_numpy(self.buffers[f"{folder}data/{key}"]).untyped_storage()
            self._was_on_host[storage.data_ptr()] = location == "cpu"
            return storage

        with torch.serialization.safe_globals(_ARRAY_MAKERS):
            return unpickle_weights(self.buffers[f"{folder}data.pkl"].tobytes(), storage_of)

    def tensor(self, name: str, dtype: torch.dtype, shape: _Extents, on_host: bool) -> torch.Tensor:
        """Reads a buffer that holds only a tensor's items."""
        if self.buffers[name].size == 0:
            return torch.empty(shape, dtype=dtype, device="cpu" if on_host else self.device)
        tensor = torch.from_numpy(self.buffers[name]).view(dtype).view(shape)
        self._was_on_host[tensor.data_ptr()] = on_host
        return tensor

    def own(self, value: Any, but: Container[Any] = ()) -> Any:
        """Replaces the tensors in `value` by copies, apart from those under the keys in `but`. One
        that was saved on any GPU is put on this worker's device."""
        if isinstance(value, torch.Tensor):
            return self._own_tensor(value)
        if isinstance(value, dict):
            for key, item in value.items():
                if key not in but:
                    value[key] = self.own(item)
        elif isinstance(value, list):
            value[:] = map(self.own, value)
        elif type(value) is tuple:
            return tuple(map(self.own, value))
        return value

    def _own_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in self._owned and is_dtensor(tensor):
            copy = Layout.of(tensor).wrap(self._own_tensor(local_of(tensor)), tensor.shape)
            self._owned[id(tensor)] = tensor, copy.requires_grad_(tensor.requires_grad)
            self._owned[id(copy)] = copy, copy
        if id(tensor) not in self._owned and not tensor.is_meta:
            values = tensor if tensor.layout == torch.strided else sparse_values(tensor)
            # A subclass that only wraps other tensors has no storage, and goes to the device.
            plain = type(values) in (torch.Tensor, torch.nn.Parameter)
            on_host = plain and self._was_on_host.get(
                values.untyped_storage().data_ptr(), values.is_cpu
            )
            copy = tensor.detach().to("cpu" if on_host else self.device, copy=True)
            if isinstance(tensor, torch.nn.Parameter):
                copy = torch.nn.Parameter(copy)
            self._owned[id(tensor)] = tensor, copy.requires_grad_(tensor.requires_grad)
            self._owned[id(copy)] = copy, copy
        return self._owned.get(id(tensor), (tensor, tensor))[1]
