"""Gradients packed into flat tensors, which are all-reduced during the backward pass."""

from collections.abc import Sequence
from typing import cast

import torch

from headrace._private_torch import copy_all, version_of
from headrace.train._torch.all_reduce import AllReducer
from headrace.train._torch.digests import Digests

# A small first bucket starts communication early. NCCL is faster with large buckets after that.
_FIRST_BYTES = 2**20
_CPU_BYTES = 4 * 2**20
_GPU_BYTES = 25 * 2**20


class Bucket:
    """A bucket owns its memory, so an abandoned all-reduce cannot overwrite any other tensor."""

    def __init__(
        self, indices: list[int], parameters: Sequence[torch.Tensor], reducer: AllReducer
    ) -> None:
        self.indices = indices
        self._reducer = reducer
        own = [parameters[index] for index in indices]
        sizes = [parameter.numel() for parameter in own]
        self.flat = torch.empty(sum(sizes), dtype=reducer.dtype_for(own[0]), device=own[0].device)
        self.views = [
            part.as_strided(parameter.shape, torch.empty_like(parameter, device="meta").stride())
            for part, parameter in zip(self.flat.split(sizes), own, strict=True)
        ]
        self._sent: list[tuple[torch.Tensor | None, int]] = []
        self._scale = 0.0
        self.sent_digests = Digests([])
        """Those of the gradients that `send_early` was given."""

    def send(self, gradients: Sequence[torch.Tensor | None], scale: float) -> None:
        """Starts the all-reduce of `gradients`, one for each of `indices`, times `scale`."""
        if self.flat.is_cuda and all(it is not None and not it.is_sparse for it in gradients):
            # On a GPU, a second pass costs less than a kernel for each gradient.
            copy_all(self.views, cast(list[torch.Tensor], gradients))
            self.flat.mul_(scale)
        else:
            self._fill(gradients, scale)
        self._reducer.start(self.flat)

    def _fill(self, gradients: Sequence[torch.Tensor | None], scale: float) -> None:
        for view, gradient in zip(self.views, gradients, strict=True):
            if gradient is None:
                view.zero_()
            elif gradient.dtype == view.dtype and not gradient.is_sparse:
                torch.mul(gradient, scale, out=view)
            else:
                view.copy_(gradient.to_dense()).mul_(scale)

    def send_early(self, gradients: Sequence[torch.Tensor | None], scale: float) -> None:
        self._sent = [(g, 0 if g is None else version_of(g)) for g in gradients]
        self._scale = scale
        self.sent_digests = digests_of(gradients)
        self.send(gradients, scale)

    def seems_sent(self, gradients: Sequence[torch.Tensor | None], scale: float) -> bool:
        """Whether these gradients and this scale are what `send_early` sent. An edit through
        `.data` does not change a tensor's version, and shows only in the digests."""
        return scale == self._scale and all(
            now is then and (now is None or version_of(now) == version)
            for now, (then, version) in zip(gradients, self._sent, strict=True)
        )

    def forget(self) -> None:
        self._sent = []


def digests_of(gradients: Sequence[torch.Tensor | None]) -> Digests:
    return Digests([gradient.to_dense() for gradient in gradients if gradient is not None])


def plan_buckets(
    indices: Sequence[int], parameters: Sequence[torch.Tensor], reducer: AllReducer
) -> list[Bucket]:
    """`indices` are in the order in which their gradients arrive, and so are the buckets."""
    full: list[list[int]] = []
    filling: dict[tuple[torch.dtype, torch.device], tuple[list[int], int]] = {}
    for index in indices:
        parameter = parameters[index]
        kind = reducer.dtype_for(parameter), parameter.device
        members, size = filling.pop(kind, ([], 0))
        members.append(index)
        size += parameter.numel() * kind[0].itemsize
        limit = _CPU_BYTES if parameter.device.type == "cpu" else _GPU_BYTES
        if size >= (limit if full else _FIRST_BYTES):
            full.append(members)
        else:
            filling[kind] = members, size
    full += (members for members, _ in filling.values())
    place = {index: number for number, index in enumerate(indices)}
    full.sort(key=lambda members: place[members[-1]])
    return [Bucket(members, parameters, reducer) for members in full]
