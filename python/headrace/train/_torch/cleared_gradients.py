"""Detects a `zero_grad` that discards gradients which were being accumulated for a step."""

import weakref
from collections.abc import Iterable

import torch

from headrace._private_torch import version_of


class ClearedGradients:
    def __init__(self) -> None:
        self._noted: list[tuple[torch.Tensor, weakref.ref[torch.Tensor], int]] = []
        self._latest: tuple[torch.Tensor, int] | None = None

    def note_growth(self, parameter: torch.Tensor) -> None:
        """Call it whenever autograd has added to the gradient of `parameter`."""
        self._latest = None if parameter.grad is None else (parameter, version_of(parameter.grad))

    def were_zeroed(self, parameters: Iterable[torch.Tensor]) -> bool:
        """Whether all gradients were zeroed in place since `note_growth`, and so before `note`."""
        last, self._latest = self._latest, None
        if last is None or last[0].grad is None or version_of(last[0].grad) == last[1]:
            return False
        return all(
            it.grad is None or (version_of(it.grad) and not it.grad.any()) for it in parameters
        )

    def note(self, parameters: Iterable[torch.Tensor]) -> None:
        self._noted = [
            (parameter, weakref.ref(gradient), version_of(gradient))
            for parameter in parameters
            if (gradient := parameter.grad) is not None and not gradient.is_sparse
        ]

    def were_cleared(self, growing: torch.Tensor | None) -> bool:
        """Whether all the noted gradients have been removed or zeroed. It also forgets them.

        `growing` is a parameter that has just accumulated a new gradient, so its value does not
        show whether it was cleared.
        """
        noted, self._noted = self._noted, []
        if len(noted) == 1 and noted[0][0] is growing:
            return growing is not None and growing.grad is not noted[0][1]()
        return bool(noted) and all(
            parameter is growing
            or parameter.grad is None
            or (version_of(parameter.grad) != version and not parameter.grad.any())
            for parameter, _, version in noted
        )
