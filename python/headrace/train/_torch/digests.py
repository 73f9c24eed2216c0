"""Hashes of tensors' bits, which show whether they have changed. They are not for storing."""

from collections.abc import Sequence

import numpy as np
import torch

from headrace import _native
from headrace._private_sharding import local_of
from headrace._private_torch import flatten, version_of
from headrace.train._torch.readback import Readback

_MAX_MIXED_BYTES = 2**20  # Of one tensor. A larger one is first reduced to sums.
_CHUNK_WORDS = 2**22  # It bounds the temporary memory.
_ROW_WORDS = 1021  # It is odd, so that flipping the top bit of every word changes a row's sum.
_MULTIPLIERS = (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D)
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

_Pieces = dict[torch.dtype, list[tuple[int, torch.Tensor]]]
"""Each comes with the index of the tensor that it stands for."""


class Digests:
    """A number for each tensor, which changes with its values. Those of a device stay there until
    they are read, so that taking them does not wait for it."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self._values = [0] * len(tensors)
        self._on_device: list[tuple[list[int], Readback]] = []
        on_host: dict[int, torch.Tensor] = {}
        by_device: dict[torch.device, list[int]] = {}
        tensors = [it if type(it) is torch.Tensor else local_of(it) for it in tensors]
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
    digests = torch.zeros(len(tensors), dtype=torch.int64, device=tensors[0].device)
    pieces: _Pieces = {}
    words = 0
    for index, tensor in enumerate(tensors):
        for piece in _condensed(tensor):
            pieces.setdefault(piece.dtype, []).append((index, piece))
            words += piece.numel()
        if words > _CHUNK_WORDS or index + 1 == len(tensors):
            _add_mixed(digests, pieces)
            pieces, words = {}, 0
    return digests


def _condensed(tensor: torch.Tensor) -> list[torch.Tensor]:
    values = dense(tensor)
    if values.is_complex():
        values = torch.view_as_real(values.resolve_conj())
    if values.nbytes <= _MAX_MIXED_BYTES:
        return [values]
    if values.data_ptr() % 8:
        values = values.clone()
    width = 8 * _ROW_WORDS // values.itemsize
    rows, rest = divmod(values.numel(), width)
    matrix = values.as_strided((rows, width), (width, 1)).view(torch.int64)
    tail = values.as_strided((rest,), (1,), values.storage_offset() + rows * width)
    return [matrix.sum(0), matrix.sum(1), tail]


def _add_mixed(digests: torch.Tensor, pieces: _Pieces) -> None:
    """Mixes each number's bits with its position in its piece, and adds it to its tensor's digest.
    The number of calls does not grow with that of the pieces."""
    flats = [flatten([piece for _, piece in group]) for group in pieces.values()]
    words = torch.cat([flat.view(_INTEGERS[flat.itemsize]).long() for flat in flats])
    ordered = [it for group in pieces.values() for it in group]
    layout = [[index for index, _ in ordered], [piece.numel() for _, piece in ordered]]
    owners, lengths = torch.tensor(layout, device="cpu").to(words.device, non_blocking=True)
    ends = lengths.cumsum(0)
    starts = ends - lengths
    positions = torch.arange(1, words.numel() + 1, device=words.device)
    positions -= starts.repeat_interleave(lengths, output_size=words.numel())
    words.add_(positions, alpha=_MULTIPLIERS[0])
    for multiplier in _MULTIPLIERS:
        words ^= (words >> 32) & 0xFFFFFFFF
        words *= multiplier
    words ^= (words >> 32) & 0xFFFFFFFF
    totals = torch.cat([words.new_zeros(1), words]).cumsum(0)
    digests.index_add_(0, owners, totals.index_select(0, ends) - totals.index_select(0, starts))


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the values in contiguous memory. A format like channels last needs no copy."""
    if tensor.layout != torch.strided:
        sparse: torch.Tensor = tensor.to_sparse_coo()
        return sparse.coalesce().values().contiguous()
    if tensor.is_contiguous() or 0 in tensor.stride():
        return tensor.contiguous()
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).contiguous()
