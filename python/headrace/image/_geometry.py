"""The steps that scale, cut, pad and mirror."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.image import _forms as forms
from headrace.image._transform import Transform


@dataclass(frozen=True)
class Resize(Transform):
    """Scales to (height, width), or for one number scales the shorter side to it."""

    size: int | Sequence[int]
    interpolation: Any = "bilinear"
    max_size: int | None = None
    antialias: bool | None = True

    def _arguments(self) -> dict[str, Any]:
        sides = forms.integers("size", self.size, (1, 2))
        return {
            "size": forms.size(sides) if len(sides) == 2 else None,
            "shorter_side": sides[0] if len(sides) == 1 else None,
            "max_size": None if self.max_size is None else forms.integer("max_size", self.max_size),
            "interpolation": forms.interpolation(self.interpolation, self.antialias),
        }


@dataclass(frozen=True)
class ScaleJitter(Transform):
    """Scales the image to fit into `target_size`, times a random factor from `scale_range`.

    As in torchvision, `target_size` is read as (width, height).
    """

    target_size: Sequence[int]
    scale_range: Sequence[float] = (0.1, 2.0)
    interpolation: Any = "bilinear"
    antialias: bool | None = True

    def _arguments(self) -> dict[str, Any]:
        return {
            "target_size": forms.integers("target_size", self.target_size, (2,)),
            "scale_range": forms.reals("scale_range", self.scale_range, (2,)),
            "interpolation": forms.interpolation(self.interpolation, self.antialias),
        }


@dataclass(frozen=True)
class RandomShortestSize(Transform):
    """Scales the shorter side to one of `min_size`, unless the longer would pass `max_size`."""

    min_size: int | Sequence[int]
    max_size: int | None = None
    interpolation: Any = "bilinear"
    antialias: bool | None = True

    def _arguments(self) -> dict[str, Any]:
        return {
            "min_size": forms.integers("min_size", self.min_size, None),
            "max_size": None if self.max_size is None else forms.integer("max_size", self.max_size),
            "interpolation": forms.interpolation(self.interpolation, self.antialias),
        }


@dataclass(frozen=True)
class CenterCrop(Transform):
    """Cuts out the centre. A smaller image is padded with zeros."""

    size: int | Sequence[int]

    def _arguments(self) -> dict[str, Any]:
        return {"size": forms.size(self.size)}


@dataclass(frozen=True)
class RandomCrop(Transform):
    """Pads, then cuts out a part at a random place."""

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: forms.Fill = 0
    padding_mode: str = "constant"

    def _arguments(self) -> dict[str, Any]:
        fills = forms.fills(self.fill)
        return {
            "size": forms.size(self.size),
            "padding": forms.padding(0 if self.padding is None else self.padding, signed=False),
            "pad_if_needed": bool(self.pad_if_needed),
            "wide_fill": fills["fill"],
            "padding_mode": forms.member("padding_mode", self.padding_mode, _native.PaddingMode),
            "mask_fill": fills["mask_fill"],
        }


@dataclass(frozen=True)
class RandomResizedCrop(Transform):
    """Cuts out a part of random area and aspect ratio, and scales it to `size`."""

    size: int | Sequence[int]
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Any = "bilinear"
    antialias: bool | None = True

    def _arguments(self) -> dict[str, Any]:
        return {
            "size": forms.size(self.size),
            "scale": forms.reals("scale", self.scale, (2,)),
            "ratio": forms.reals("ratio", self.ratio, (2,)),
            "interpolation": forms.interpolation(self.interpolation, self.antialias),
        }


@dataclass(frozen=True)
class Pad(Transform):
    """Pads all sides, or (across, down), or (left, top, right, bottom). A negative one crops."""

    padding: int | Sequence[int]
    fill: forms.Fill = 0
    padding_mode: str = "constant"

    def _arguments(self) -> dict[str, Any]:
        return {
            "padding": forms.padding(self.padding, signed=True),
            "padding_mode": forms.member("padding_mode", self.padding_mode, _native.PaddingMode),
            **forms.fills(self.fill),
        }


@dataclass(frozen=True)
class RandomHorizontalFlip(Transform):
    """Mirrors the image with probability `p`."""

    p: float = 0.5

    def _arguments(self) -> dict[str, Any]:
        return {"p": arguments.real("p", self.p)}


@dataclass(frozen=True)
class RandomVerticalFlip(Transform):
    """Swaps the top and the bottom with probability `p`."""

    p: float = 0.5

    def _arguments(self) -> dict[str, Any]:
        return {"p": arguments.real("p", self.p)}
