"""The steps that rotate and shear."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace.image import _forms as forms
from headrace.image._transform import Transform


@dataclass(frozen=True)
class RandomRotation(Transform):
    """Rotates anticlockwise by a random angle. With `expand`, the result holds the whole image."""

    degrees: forms.Numbers
    interpolation: Any = "nearest"
    expand: bool = False
    center: Sequence[float] | None = None
    fill: forms.Fill = 0

    def _arguments(self) -> dict[str, Any]:
        return {
            "degrees": forms.angles("degrees", self.degrees),
            "interpolation": forms.warp_interpolation(self.interpolation),
            "expand": bool(self.expand),
            "center": _pair("center", self.center),
            **forms.fills(self.fill),
        }


@dataclass(frozen=True)
class RandomAffine(Transform):
    """Rotates clockwise, moves, scales and shears by random amounts, and keeps the size.

    `translate` holds the largest shares of the width and the height. `shear` is a range of degrees
    along x, which one along y may follow.
    """

    degrees: forms.Numbers
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: forms.Numbers | None = None
    interpolation: Any = "nearest"
    fill: forms.Fill = 0
    center: Sequence[float] | None = None

    def _arguments(self) -> dict[str, Any]:
        shear = [] if self.shear is None else forms.angles("shear", self.shear, (1, 2, 4))
        return {
            "degrees": forms.angles("degrees", self.degrees),
            "translate": _pair("translate", self.translate) or [0.0, 0.0],
            "scale": _pair("scale", self.scale) or [1.0, 1.0],
            "shear_x": shear[:2] or [0.0, 0.0],
            "shear_y": shear[2:] or [0.0, 0.0],
            "interpolation": forms.warp_interpolation(self.interpolation),
            "center": _pair("center", self.center),
            **forms.fills(self.fill),
        }


def _pair(name: str, value: Any) -> list[float] | None:
    return None if value is None else forms.reals(name, value, (2,))
