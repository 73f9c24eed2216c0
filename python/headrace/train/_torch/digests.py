"""Hashes of tensors' bits, which show whether they have changed. They are not for storing."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch

from headrace import _native
from headrace._private_torch import version_of
from headrace.train._torch.readback import Readback, bytes_of

_MAX_MIXED_BYTES = 2**18  # Of one tensor. A larger one is first reduced to sums.
_CHUNK_WORDS = 2**22  # It bounds the temporary memory.
_ROW_WORDS = 1021  # It is odd, so that flipping the top bit of every word changes a row's sum.
_MULTIPLIERS = (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D)


class Digests:
    """A number for each tensor, which changes with its values. Those of a device stay there until
    they are read, so that taking them does not wait for it."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self._values = [0] * len(tensors)
        self._on_device: list[tuple[list[int], Readback]] = []
        on_host: dict[int, torch.Tensor] = {}
        by_device: dict[torch.device, list[int]] = {}
        for index, tensor in enumerate(tensors):
            if type(tensor) is not torch.Tensor or tensor.is_meta:
                self._values[index] = version_of(tensor)
            elif tensor.is_cpu:
                on_host[index] = dense(tensor)
            else:
                by_device.setdefault(tensor.device, []).append(index)
        addresses = [tensor.data_ptr() for tensor in on_host.values()]
        sizes = [tensor.nbytes for tensor in on_host.values()]
        for index, digest in zip(on_host, _native.memory_digests(addresses, sizes), strict=True):
            self._values[index] = digest
        for indices in by_device.values():
            digests = device_digests([tensors[i] for i in indices])
            self._on_device.append((indices, Readback(digests)))

    def read(self) -> list[int]:
        while self._on_device:
            indices, digests = self._on_device[-1]
            for index, digest in zip(indices, digests.bytes().view(np.uint64), strict=True):
                self._values[index] = int(digest)
            self._on_device.pop()
        return self._values


def device_digests(tensors: list[torch.Tensor]) -> torch.Tensor:
    """Uses only integer arithmetic, so the results are the same on every device.

    Mixing takes a dozen passes over its input. So a large tensor is seen as a matrix of words, and
    only the sums of its rows and columns are mixed, which takes two passes over it.
    """
    padding = tensors[0].new_zeros(8, dtype=torch.uint8)
    paddings = [padding[: 8 - filled] for filled in range(8)]
    digests, pieces, lengths, words = [], [], [], 0
    for number, tensor in enumerate(tensors, 1):
        own = _condensed(bytes_of(dense(tensor).resolve_conj()))
        size = sum(piece.numel() for piece in own)
        pieces += [*own, paddings[size % 8]]
        lengths.append(size // 8 + 1)
        words += lengths[-1]
        if words > _CHUNK_WORDS or number == len(tensors):
            digests.append(_mixed_sums(torch.cat(pieces).view(torch.int64), lengths))
            pieces, lengths, words = [], [], 0
    return torch.cat(digests)


def _condensed(data: torch.Tensor) -> list[torch.Tensor]:
    if data.numel() <= _MAX_MIXED_BYTES:
        return [data]
    if data.storage_offset() % 8:
        data = data.clone()
    rest = data.numel() % (8 * _ROW_WORDS)
    body, tail = data.split_with_sizes([data.numel() - rest, rest])
    matrix = body.view(torch.int64).view(-1, _ROW_WORDS)
    return [matrix.sum(0).view(torch.uint8), matrix.sum(1).view(torch.uint8), tail]


def _mixed_sums(words: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """Mixes each word with its position in its tensor, and adds up those of each tensor."""
    edges = torch.tensor([0, *itertools.accumulate(lengths)], device="cpu")
    edges = edges.to(words.device, non_blocking=True)
    positions = torch.arange(1, words.numel() + 1, device=words.device)
    positions -= edges[:-1].repeat_interleave(edges.diff(), output_size=words.numel())
    words.add_(positions, alpha=_MULTIPLIERS[0])
    for multiplier in _MULTIPLIERS:
        words ^= (words >> 32) & 0xFFFFFFFF
        words *= multiplier
    words ^= (words >> 32) & 0xFFFFFFFF
    totals = words.cumsum(0).index_select(0, edges[1:] - 1)
    return totals.diff(prepend=totals.new_zeros(1))


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the values in contiguous memory. A format like channels last needs no copy."""
    if tensor.layout != torch.strided:
        sparse: torch.Tensor = tensor.to_sparse_coo()
        return sparse.coalesce().values().contiguous()
    if tensor.is_contiguous() or 0 in tensor.stride():
        return tensor.contiguous()
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).contiguous()
