"""Hashes of tensors' bits, which show whether they have changed. They are not for storing."""

import operator
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from headrace import _native
from headrace._private_sharding import local_of
from headrace._private_torch import version_of
from headrace.train._torch.readback import Readback, bytes_of

_CHUNK_BYTES = 2**25  # It bounds the temporary memory.
_MULTIPLIERS = (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D)


class Regions:
    """Where some tensors' values lie. Finding that out takes longer than hashing them on a GPU."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self.tensors = tensors
        self.versions = [0] * len(tensors)
        """They stand in for the digests of the tensors whose memory cannot be read."""
        self.by_device: dict[torch.device, dict[int, torch.Tensor]] = defaultdict(dict)
        self._in_place = 0
        for index, given in enumerate(tensors):
            tensor = given if type(given) is torch.Tensor else local_of(given)
            if type(tensor) is not torch.Tensor or tensor.is_meta:
                self.versions[index] = version_of(tensor)
                continue
            values = self.by_device[tensor.device][index] = dense(tensor)
            if tensor is given and given.layout == torch.strided:
                self._in_place += values is given or values.data_ptr() == given.data_ptr()

    def serve(self, tensors: Sequence[torch.Tensor]) -> bool:
        """Whether they show the present values of these tensors, whose shapes and memory the caller
        knows to be unchanged."""
        same = len(tensors) == len(self.tensors) and all(map(operator.is_, tensors, self.tensors))
        return same and self._in_place == len(tensors)


class Digests:
    """A number for each tensor, which changes with its values. Those of a device stay there until
    they are read, so that taking them does not wait for it."""

    def __init__(self, tensors: Sequence[torch.Tensor] | Regions) -> None:
        regions = tensors if isinstance(tensors, Regions) else Regions(tensors)
        self._values = regions.versions.copy()
        self._on_device: list[tuple[list[int], Readback]] = []
        for by_index in regions.by_device.values():
            values = [*by_index.values()]
            if not values[0].is_cpu:
                self._on_device.append(([*by_index], Readback(device_digests(values))))
                continue
            digests = _native.memory_digests(*_addresses_and_sizes(values))
            for index, digest in zip(by_index, digests, strict=True):
                self._values[index] = digest

    def read(self) -> list[int]:
        while self._on_device:
            indices, digests = self._on_device[-1]
            numbers = digests.bytes().view(np.uint64).tolist()
            for index, digest in zip(indices, numbers, strict=True):
                self._values[index] = digest
            self._on_device.pop()
        return self._values


def device_digests(tensors: list[torch.Tensor]) -> torch.Tensor:
    """Takes contiguous tensors on one device. On NVIDIA's GPUs, one kernel reads them all once."""
    device = tensors[0].device
    if device.type != "cuda" or torch.version.hip:
        return torch.stack([plain_digest(tensor) for tensor in tensors])
    with torch.cuda.device(device):
        # Filling these also makes the GPU's context current on a thread that has not used it yet.
        sums = torch.zeros(len(tensors), dtype=torch.int64, device=device)
        stream = torch.cuda.current_stream().cuda_stream
        _native.add_cuda_digests(*_addresses_and_sizes(tensors), sums.data_ptr(), stream)
    return sums


def plain_digest(contiguous: torch.Tensor) -> torch.Tensor:
    """What that kernel computes, in PyTorch's operations."""
    data = bytes_of(contiguous.resolve_conj())
    total = data.new_zeros((), dtype=torch.int64)
    for start in range(0, len(data), _CHUNK_BYTES):
        chunk = data[start : start + _CHUNK_BYTES]
        words = torch.cat([chunk, chunk.new_zeros(-len(chunk) % 8)]).view(torch.int64)
        ends = torch.arange(start + 8, start + len(chunk) + 8, 8, device=data.device)
        words.add_(ends.clamp_(max=len(data)), alpha=_MULTIPLIERS[0])
        for multiplier in _MULTIPLIERS:
            words ^= (words >> 32) & 0xFFFFFFFF
            words *= multiplier
        words ^= (words >> 32) & 0xFFFFFFFF
        total += words.sum()
    return total


def _addresses_and_sizes(tensors: list[torch.Tensor]) -> tuple[list[int], list[int]]:
    return [it.data_ptr() for it in tensors], [it.nbytes for it in tensors]


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the values in contiguous memory. A format like channels last needs no copy."""
    if tensor.layout != torch.strided:
        sparse: torch.Tensor = tensor.to_sparse_coo()
        return sparse.coalesce().values().contiguous()
    if tensor.is_contiguous():
        return tensor
    if 0 in (strides := tensor.stride()):
        return tensor.contiguous()
    order = sorted(range(len(strides)), key=strides.__getitem__, reverse=True)
    return tensor.permute(order).contiguous()
