"""The steps that change colours and move nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments
from headrace.image import _forms as forms
from headrace.image._transform import Transform


@dataclass(frozen=True)
class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Each is a range, or one number for the largest change. The first three are factors, and the hue
    is a share of the colour circle, from -0.5 to 0.5.
    """

    brightness: forms.Numbers | None = None
    contrast: forms.Numbers | None = None
    saturation: forms.Numbers | None = None
    hue: forms.Numbers | None = None

    def _arguments(self) -> dict[str, Any]:
        return {
            "brightness": _jitter("brightness", self.brightness, neutral=1.0),
            "contrast": _jitter("contrast", self.contrast, neutral=1.0),
            "saturation": _jitter("saturation", self.saturation, neutral=1.0),
            "hue": _jitter("hue", self.hue, neutral=0.0),
        }


def _jitter(name: str, value: Any, neutral: float) -> list[float] | None:
    """The range to draw from, or None if it would change nothing."""
    if value is None:
        return None
    bounds = forms.reals(name, value, (1, 2))
    if len(bounds) == 1:
        lowest = neutral - bounds[0]
        bounds = [lowest if name == "hue" else max(lowest, 0.0), neutral + bounds[0]]
    return None if bounds == [neutral, neutral] else bounds


@dataclass(frozen=True)
class RandomGrayscale(Transform):
    """Makes the image grey with probability `p`. It keeps its number of channels."""

    p: float = 0.1

    def _arguments(self) -> dict[str, Any]:
        return {"p": arguments.real("p", self.p)}


@dataclass(frozen=True)
class GaussianBlur(Transform):
    """Blurs with a `sigma` drawn from a range. `kernel_size` is odd, and may be (across, down)."""

    kernel_size: int | Sequence[int]
    sigma: forms.Numbers = (0.1, 2.0)

    def _arguments(self) -> dict[str, Any]:
        sides = forms.integers("kernel_size", self.kernel_size, (1, 2))
        sigma = forms.reals("sigma", self.sigma, (1, 2))
        return {"kernel_size": [sides[0], sides[-1]], "sigma": [sigma[0], sigma[-1]]}


@dataclass(frozen=True)
class RandomSolarize(Transform):
    """Inverts the values from `threshold` up, with probability `p`."""

    threshold: float
    p: float = 0.5

    def _arguments(self) -> dict[str, Any]:
        return {
            "threshold": arguments.real("threshold", self.threshold),
            "p": arguments.real("p", self.p),
        }
