"""The steps that may give values outside the range of pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments
from headrace.errors import ArgumentError
from headrace.image import _forms as forms
from headrace.image._transform import Transform


@dataclass(frozen=True)
class Normalize(Transform):
    """Gives float32 `(pixel / 255 - mean) / std`: torchvision's `ToTensor`, then `Normalize`.

    16-bit pixels are divided by 65535. Values that are floats already are not divided again.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def _arguments(self) -> dict[str, Any]:
        return {
            "mean": forms.reals("mean", self.mean, (1, 3)),
            "std": forms.reals("std", self.std, (1, 3)),
        }


@dataclass(frozen=True)
class RandomErasing(Transform):
    """Overwrites a random rectangle with probability `p`.

    `value` is one number, one for each channel, or "random" for standard normal noise. After
    `Normalize` it is written as it is.
    """

    p: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: forms.Numbers | str = 0.0
    inplace: bool = False

    def _arguments(self) -> dict[str, Any]:
        noise = isinstance(self.value, str)
        if noise and self.value != "random":
            raise ArgumentError(f"value must be 1 or 3 numbers or 'random', not {self.value!r}")
        return {
            "p": arguments.real("p", self.p),
            "scale": forms.reals("scale", self.scale, (2,)),
            "ratio": forms.reals("ratio", self.ratio, (2,)),
            "value": None if noise else forms.per_channel("value", self.value),
        }
