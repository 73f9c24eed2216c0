"""Gradients packed into flat tensors, which are all-reduced during the backward pass."""

from collections.abc import Iterable, Sequence

import torch

from headrace._private_torch import norms, version_of
from headrace.train._torch.all_reduce import AllReducer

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
        self._digest: torch.Tensor | None = None

    def send(self, gradients: Sequence[torch.Tensor | None], scale: float) -> None:
        """Starts the all-reduce of `gradients`, one for each of `indices`, times `scale`."""
        for view, gradient in zip(self.views, gradients, strict=True):
            if gradient is None:
                view.zero_()
            elif gradient.dtype == view.dtype and not gradient.is_sparse:
                torch.mul(gradient, scale, out=view)
            else:
                view.copy_(gradient.to_dense()).mul_(scale)
        self._reducer.start(self.flat)

    def send_early(self, gradients: Sequence[torch.Tensor | None], scale: float) -> None:
        self._sent = [(g, 0 if g is None else version_of(g)) for g in gradients]
        self._scale = scale
        self._digest = _digest(gradients)
        self.send(gradients, scale)

    def was_sent(self, gradients: Sequence[torch.Tensor | None], scale: float) -> bool:
        """Whether these gradients and this scale are exactly what `send_early` sent."""
        same = scale == self._scale and all(
            now is then and (now is None or version_of(now) == version)
            for now, (then, version) in zip(gradients, self._sent, strict=True)
        )
        # An edit through `.data` does not change a tensor's version, so compare digests too.
        return same and self._digest is not None and self._digest.equal(_digest(gradients))

    def forget(self) -> None:
        self._sent = []


def _digest(gradients: Sequence[torch.Tensor | None]) -> torch.Tensor:
    given = [gradient.to_dense() for gradient in gradients if gradient is not None]
    if not given:
        return torch.zeros(0)
    # On a CPU, summing each tensor is fastest. On a GPU, one kernel computes all the norms.
    return torch.stack([g.sum() for g in given] if given[0].is_cpu else norms(given))


def plan_buckets(
    indices: Iterable[int], parameters: Sequence[torch.Tensor], reducer: AllReducer
) -> list[Bucket]:
    """Fills buckets from the last parameter to the first, roughly as the backward pass goes."""
    full: list[list[int]] = []
    filling: dict[tuple[torch.dtype, torch.device], tuple[list[int], int]] = {}
    for index in sorted(indices, reverse=True):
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
    return [Bucket(members, parameters, reducer) for members in full]
