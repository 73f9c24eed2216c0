"""Brings the forms that torchvision allows for an argument into the one that the engine takes.

The engine checks the ranges.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError

Numbers = float | Sequence[float]
Fill = Numbers | Mapping[Any, Numbers | None] | None

_LARGEST = 2**31 - 1
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}
_KINDS_OF_TYPES = {"Image": "image", "Tensor": "image", "Mask": "mask", "BoundingBoxes": "boxes"}


def _values(name: str, value: Any, counts: tuple[int, ...] | None) -> list[Any]:
    """A number, or a sequence, array or tensor of them, as a list of an allowed length."""
    values: list[Any] = np.asarray(value, dtype=object).reshape(-1).tolist()
    if counts is not None and len(values) not in counts:
        raise ArgumentError(f"{name} takes {' or '.join(map(str, counts))} numbers, not {value!r}")
    return values


def integers(
    name: str, value: Any, counts: tuple[int, ...] | None, least: int = 0, most: int = _LARGEST
) -> list[int]:
    return [arguments.whole(name, item, least, most) for item in _values(name, value, counts)]


def integer(name: str, value: Any) -> int:
    return integers(name, value, (1,))[0]


def reals(name: str, value: Any, counts: tuple[int, ...] | None) -> list[float]:
    return [arguments.real(name, item) for item in _values(name, value, counts)]


def size(value: Any) -> dict[str, int]:
    sides = integers("size", value, (1, 2))
    return {"height": sides[0], "width": sides[-1]}


def angles(name: str, value: Any, counts: tuple[int, ...] = (1, 2)) -> list[float]:
    """One number stands for the range from its negative to itself."""
    bounds = reals(name, value, counts)
    return [-bounds[0], bounds[0]] if len(bounds) == 1 else bounds


def padding(value: Any, *, signed: bool) -> list[int]:
    """Left, top, right and bottom."""
    sides = integers("padding", value, (1, 2, 4), least=-_LARGEST if signed else 0)
    return sides * (4 // len(sides))


def member(name: str, value: Any, enum: Any) -> int:
    """The number of a native enum's member, from its name or torchvision's enum."""
    members = {it.name.replace("_", "-"): int(it.value) for it in enum}
    return arguments.choice(name, getattr(value, "value", value), members)


def _filter_name(value: Any) -> Any:
    """From a name, torchvision's `InterpolationMode` or Pillow's number."""
    name = getattr(value, "value", value)
    return _PILLOW_FILTERS.get(name, name) if isinstance(name, int) else name


def interpolation(value: Any, antialias: bool | None) -> int:
    name = _filter_name(value)
    mode = member("interpolation", name, _native.Interpolation)
    if not antialias and not name.startswith("nearest"):
        raise ArgumentError(f"{name} resizing is always antialiased, as Pillow's is")
    return mode


def warp_interpolation(value: Any) -> int:
    modes = [mode for mode in _native.Interpolation if mode.name != "nearest_exact"]
    return member("interpolation", _filter_name(value), modes)


def by_kind(name: str, entries: Mapping[Any, Any]) -> dict[str, Any]:
    """What a dict by torchvision's types holds for "image", "mask" and "boxes", or else None."""
    found: dict[str, Any] = {}
    for key, entry in entries.items():
        if isinstance(key, type):
            kind = _KINDS_OF_TYPES.get(key.__name__, key.__name__)
        else:
            kinds = {it: it for it in ("image", "mask", "others")}
            kind = arguments.choice(f"a key of {name} that is no type", key, kinds)
        if not np.array_equal(found.setdefault(kind, entry), entry):
            raise ArgumentError(
                f"{name} has both {found[kind]!r} and {entry!r} for the {kind}; keep one of them"
            )
    return {kind: found.get(kind, found.get("others")) for kind in ("image", "mask", "boxes")}


def per_channel(name: str, value: Any) -> list[float]:
    values = reals(name, value, (1, 3))
    return values * (3 // len(values))


def fills(value: Fill, *, optional: bool = False) -> dict[str, Any]:
    """The members `fill` and `mask_fill`. Unless `fill` is `optional`, None becomes zeros."""
    mask_fill = None
    if isinstance(value, Mapping):
        entries = by_kind("fill", value)
        value, for_masks = entries["image"], entries["mask"]
        # A colour under "others" is meant for images, as no mask can hold it.
        if for_masks is None or (for_masks is value and np.size(for_masks) == 3):
            for_masks = 0
        mask_fill = integers("the fill of masks", for_masks, (1,), -(2**63), 2**63 - 1)[0]
    if value is None and optional:
        return {"fill": None, "mask_fill": mask_fill}
    return {"fill": per_channel("fill", 0 if value is None else value), "mask_fill": mask_fill}
