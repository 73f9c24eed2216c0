"""Detects a `zero_grad` that discards gradients which were being accumulated for a step."""

import weakref
from collections.abc import Iterable

import torch

from headrace._private_torch import version_of


class ClearedGradients:
    def __init__(self) -> None:
        self._noted: list[tuple[torch.Tensor, weakref.ref[torch.Tensor], int]] = []
        self._first: tuple[torch.Tensor, int] | None = None

    def note_first(self, parameter: torch.Tensor) -> None:
        """Call it when a batch has made its first gradient, which is that of `parameter`."""
        self._first = None if parameter.grad is None else (parameter, version_of(parameter.grad))

    def were_zeroed(self, parameters: Iterable[torch.Tensor]) -> bool:
        """Whether all gradients were zeroed in place since `note_first`, and so before `note`."""
        first, self._first = self._first, None
        if first is None or first[0].grad is None or version_of(first[0].grad) == first[1]:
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
