"""Notices that the user has cleared gradients which were waiting for a step."""

import weakref
from collections.abc import Iterable

import torch


class EarlierGradients:
    def __init__(self) -> None:
        self._noted: list[tuple[torch.Tensor, weakref.ref[torch.Tensor], int]] = []

    def note(self, parameters: Iterable[torch.Tensor]) -> None:
        self._noted = [
            (parameter, weakref.ref(gradient), gradient._version)
            for parameter in parameters
            if (gradient := parameter.grad) is not None and not gradient.is_sparse
        ]

    def were_cleared(self, growing: torch.Tensor | None) -> bool:
        """Whether all that were noted are gone or zeroed, and forgets them. `growing` is a
        parameter that has just had another gradient added, and so says little."""
        noted, self._noted = self._noted, []
        if len(noted) == 1 and noted[0][0] is growing:
            return growing is not None and growing.grad is not noted[0][1]()
        return bool(noted) and all(
            parameter is growing
            or parameter.grad is None
            or (parameter.grad._version != version and not parameter.grad.any())
            for parameter, _, version in noted
        )
