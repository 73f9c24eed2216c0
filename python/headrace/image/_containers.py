"""The steps that draw which other steps to run.

Their members hold those steps as they were given. What a step of torchvision becomes depends on the
pixels that reach it, so a `Recipe` translates them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments
from headrace.errors import ArgumentError
from headrace.image import _forms as forms
from headrace.image._transform import Transform


@dataclass(frozen=True)
class RandomApply(Transform):
    """Runs all of `transforms` with probability `p`, and else none."""

    transforms: Sequence[Any]
    p: float = 0.5

    def _arguments(self) -> dict[str, Any]:
        return {"steps": self.transforms, "p": arguments.real("p", self.p)}


@dataclass(frozen=True)
class RandomChoice(Transform):
    """Runs one of `transforms`, each a step, a list or a `Compose`. `p` holds their weights."""

    transforms: Sequence[Any]
    p: Sequence[float] | None = None

    def _arguments(self) -> dict[str, Any]:
        if not isinstance(self.transforms, Sequence):
            raise ArgumentError(f"RandomChoice takes a list of choices, not {self.transforms!r}")
        return {
            "choices": self.transforms,
            "p": [] if self.p is None else forms.reals("p", self.p, (len(self.transforms),)),
        }
