"""The transforms of `Dataset.decode_image`, with torchvision's arguments and meanings."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError

__all__ = [
    "CenterCrop",
    "Normalize",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "Resize",
    "Transform",
]


def _values(name: str, value: Any, counts: tuple[int, ...]) -> list[Any]:
    """A number, or a sequence, array or tensor of them, as a list of an allowed length."""
    values: list[Any] = np.asarray(value, dtype=object).reshape(-1).tolist()
    if len(values) not in counts:
        raise ArgumentError(f"{name} takes {' or '.join(map(str, counts))} numbers, not {value!r}")
    return values


def _integers(name: str, value: Any, counts: tuple[int, ...], most: int = 2**31 - 1) -> list[int]:
    return [arguments.whole(name, item, 0, most) for item in _values(name, value, counts)]


def _reals(name: str, value: Any, counts: tuple[int, ...]) -> list[float]:
    return [arguments.real(name, item) for item in _values(name, value, counts)]


def _size(value: Any) -> dict[str, int]:
    sides = _integers("size", value, (1, 2))
    return {"height": sides[0], "width": sides[-1]}


def _interpolation(value: Any, antialias: bool | None) -> int:
    """From a name, torchvision's `InterpolationMode` or Pillow's number."""
    name = getattr(value, "value", value)
    if isinstance(name, int):
        name = {0: "nearest", 2: "bilinear", 3: "bicubic"}.get(name, name)
    modes = {mode.name.replace("_", "-"): mode for mode in _native.Interpolation}
    mode = arguments.choice("interpolation", name, modes)
    if not antialias and not name.startswith("nearest"):
        raise ArgumentError(f"{name} resizing is always antialiased, as Pillow's is")
    return mode.value


class Transform(abc.ABC):
    """The base of the transforms below. They run natively, so it is not for subclassing."""

    def __post_init__(self) -> None:
        self._arguments()

    def _step(self) -> tuple[str, dict[str, Any]]:
        """The native step is the struct with the name of this module's class."""
        name = next(base for base in type(self).__mro__ if base.__module__ == __name__).__name__
        return name, self._arguments()

    @abc.abstractmethod
    def _arguments(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Resize(Transform):
    """Scales to (height, width), or for one number scales the shorter side to it."""

    size: int | Sequence[int]
    interpolation: Any = "bilinear"
    max_size: int | None = None
    antialias: bool | None = True

    def _arguments(self) -> dict[str, Any]:
        sides = _integers("size", self.size, (1, 2))
        return {
            "size": _size(sides) if len(sides) == 2 else None,
            "shorter_side": sides[0] if len(sides) == 1 else None,
            "max_size": None
            if self.max_size is None
            else _integers("max_size", self.max_size, (1,))[0],
            "interpolation": _interpolation(self.interpolation, self.antialias),
        }


@dataclass(frozen=True)
class CenterCrop(Transform):
    """Cuts out the centre. A smaller image is padded with zeros."""

    size: int | Sequence[int]

    def _arguments(self) -> dict[str, Any]:
        return {"size": _size(self.size)}


@dataclass(frozen=True)
class RandomCrop(Transform):
    """Pads, then cuts out a part at a random place."""

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: int | Sequence[int] = 0
    padding_mode: str = "constant"

    def _arguments(self) -> dict[str, Any]:
        padding = _integers("padding", 0 if self.padding is None else self.padding, (1, 2, 4))
        fill = _integers("fill", self.fill, (1, 3), most=255)
        return {
            "size": _size(self.size),
            "padding": padding * (4 // len(padding)),
            "pad_if_needed": bool(self.pad_if_needed),
            "fill": fill * (3 // len(fill)),
            "padding_mode": arguments.choice(
                "padding_mode", self.padding_mode, _native.PaddingMode.__members__
            ).value,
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
            "size": _size(self.size),
            "scale": _reals("scale", self.scale, (2,)),
            "ratio": _reals("ratio", self.ratio, (2,)),
            "interpolation": _interpolation(self.interpolation, self.antialias),
        }


@dataclass(frozen=True)
class RandomHorizontalFlip(Transform):
    """Mirrors the image with probability `p`."""

    p: float = 0.5

    def _arguments(self) -> dict[str, Any]:
        return {"p": arguments.real("p", self.p)}


@dataclass(frozen=True)
class Normalize(Transform):
    """Gives float32 `(pixel / 255 - mean) / std`: torchvision's `ToTensor`, then `Normalize`."""

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def _arguments(self) -> dict[str, Any]:
        return {"mean": _reals("mean", self.mean, (1, 3)), "std": _reals("std", self.std, (1, 3))}
