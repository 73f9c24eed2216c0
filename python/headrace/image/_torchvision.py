"""Finds the native twins of torchvision's transforms.

Classes are known by their names, so torchvision is never imported here.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from headrace import _arguments as arguments
from headrace import _native, image
from headrace.errors import ArgumentError
from headrace.image import _forms as forms
from headrace.image._conversions import Conversion, ToChannels, ToDtype, ToPillow, ToTensor

Twin = image.Transform | Conversion

_OUTSIDE_TORCHVISION = {
    "torch.nn.modules.container.ModuleList": "Sequential",
    "torch.nn.modules.container.Sequential": "Sequential",
    "torch.nn.modules.linear.Identity": "Identity",
    "timm.data.transforms.MaybePILToTensor": "PILToTensor",
    "timm.data.transforms.MaybeToTensor": "ToTensor",
    "timm.data.transforms.RandomResizedCropAndInterpolation": "RandomResizedCropAndInterpolation",
}
"""The classes of other libraries that behave as one of the names below."""

_MIRRORS = ("reflect", "symmetric")
_MOST_SIDES = 10_000

_HARMLESS_OVERRIDES = {
    *("__annotations__", "__dict__", "__doc__", "__firstlineno__", "__init__", "__module__"),
    *("__repr__", "__slotnames__", "__static_attributes__", "__str__", "__weakref__"),
    "extra_repr",
}


@dataclasses.dataclass(frozen=True)
class SanitizeBoundingBoxes(image.Transform):
    """Drops small boxes. `box_labels=` takes the place of torchvision's `labels_getter`."""

    min_size: float
    min_area: float

    def _arguments(self) -> dict[str, Any]:
        return {
            "min_size": arguments.real("min_size", self.min_size),
            "min_area": arguments.real("min_area", self.min_area),
        }


@dataclasses.dataclass(frozen=True)
class ConvertBoundingBoxFormat(image.Transform):
    """Gives the boxes in another format."""

    format: str

    def _arguments(self) -> dict[str, Any]:
        return {"format": forms.member("format", self.format, _native.BoxFormat)}


def flattened(steps: Any) -> list[Any]:
    """The single steps within lists, tuples, `Compose` and `nn.Sequential`, in order."""
    name = known_name(steps)
    if name == "Compose":
        steps = steps.transforms
    elif name != "Sequential" and not isinstance(steps, list | tuple):
        return [steps]
    return [step for part in steps for step in flattened(part)]


def known_name(step: Any) -> str | None:
    """The name of the class of torchvision that `step` behaves as, if there is one."""
    base = _known_base(step)
    if base is None or _overrides(step, base):
        return None
    return _OUTSIDE_TORCHVISION.get(_full_name(base), base.__name__)


def is_v2(step: Any) -> bool:
    """Whether it takes masks and boxes along with the image."""
    return any(it.__module__.startswith("torchvision.transforms.v2") for it in type(step).__mro__)


def twins(step: Any) -> list[Twin]:
    """What stands for one step of `flattened`. If nothing can, an `ArgumentError` says why."""
    base = _known_base(step)
    name = base and _OUTSIDE_TORCHVISION.get(_full_name(base), base.__name__)
    if base is None or name not in {*_SPECIAL, *_ALIKE, "Compose", "Sequential"}:
        alike = type(step).__name__
        hint = f", though headrace.image.{alike} may be close enough" if alike in _ALIKE else ""
        raise ArgumentError(f"it has no native twin{hint}")
    if changed := _overrides(step, base):
        raise ArgumentError(f"it overrides {changed[0]} of {name}, and so has no native twin")
    return _SPECIAL[name](step) if name in _SPECIAL else [_copied(step, getattr(image, name))]


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _known_base(step: Any) -> type | None:
    for base in type(step).__mro__:
        name = _full_name(base)
        if name.startswith("torchvision.transforms.") or name in _OUTSIDE_TORCHVISION:
            return base
    return None


def _overrides(step: Any, base: type) -> list[str]:
    """The attributes of `base` that a subclass or the object itself replaces, and its hooks."""
    owners = [step, *(it for it in type(step).__mro__ if it not in base.__mro__)]
    names = {name for owner in owners for name in vars(owner)} - _HARMLESS_OVERRIDES
    replaced = [
        name
        for name in sorted(names)
        if hasattr(base, name)
        and (name in vars(step) or getattr(type(step), name) is not getattr(base, name))
    ]
    from headrace import _private_torch

    return [*replaced, "forward"] if _private_torch.has_forward_hooks(step) else replaced


def _copied(step: Any, twin: Any, **differing: Any) -> image.Transform:
    """Makes `twin` from the attributes of `step` that have the names of its arguments."""
    given = {field.name: getattr(step, field.name) for field in dataclasses.fields(twin)}
    made: image.Transform = twin(**given | differing)
    return made


def _resize(step: Any) -> list[Twin]:
    if step.size is None:
        raise ArgumentError("the native Resize needs a size, and cannot go by max_size alone")
    return [_copied(step, image.Resize)]


def _random_crop(step: Any) -> list[Twin]:
    padding = step.padding
    if is_v2(step) and padding is not None:
        left, right, top, bottom = padding
        padding = left, top, right, bottom
    elif padding is not None and step.pad_if_needed and step.padding_mode in _MIRRORS:
        raise ArgumentError(
            "with padding and pad_if_needed it mirrors twice, and the native RandomCrop mirrors "
            "once, as that of transforms.v2 does"
        )
    return [_copied(step, image.RandomCrop, padding=padding)]


def _random_resize(step: Any) -> list[Twin]:
    sides = range(step.min_size, step.max_size)
    if not 0 < len(sides) <= _MOST_SIDES:
        raise ArgumentError(f"the native one chooses among 1 to {_MOST_SIDES} sizes")
    resizes = [image.Resize(side, step.interpolation, None, step.antialias) for side in sides]
    return [image.RandomChoice(resizes)]


def _timm_crop(step: Any) -> list[Twin]:
    modes = step.interpolation if isinstance(step.interpolation, tuple) else [step.interpolation]
    crops = [image.RandomResizedCrop(step.size, step.scale, step.ratio, mode) for mode in modes]
    return [image.RandomChoice(crops) if len(crops) > 1 else crops[0]]


def _box_format(step: Any) -> list[Twin]:
    return [ConvertBoundingBoxFormat(getattr(step.format, "value", step.format).lower())]


def _random_erasing(step: Any) -> list[Twin]:
    value = "random" if step.value is None else step.value
    return [_copied(step, image.RandomErasing, value=value)]


def _auto_augment(step: Any) -> list[Twin]:
    from headrace import _private_torch

    if _private_torch.has_edited_policy(step):
        raise ArgumentError("its policy was edited, and only the three published ones are native")
    return [_copied(step, image.AutoAugment)]


def _to_dtype(step: Any) -> list[Twin]:
    dtypes = step.dtype if isinstance(step.dtype, Mapping) else {"image": step.dtype}
    names = {
        kind: None if dtype is None else arguments.dtype_name(dtype)
        for kind, dtype in forms.by_kind("dtype", dtypes).items()
    }
    return [ToDtype(bool(getattr(step, "scale", True)), **names)]


def _preset(step: Any) -> list[Twin]:
    """The steps of what `weights.transforms()` gives for a model of still images."""
    steps: list[Twin] = []
    if getattr(step, "resize_size", None) is not None:
        steps.append(image.Resize(step.resize_size, step.interpolation, None, step.antialias))
    if hasattr(step, "crop_size"):
        steps.append(image.CenterCrop(step.crop_size))
    steps += [ToTensor(scale=False), ToDtype(scale=True, image="float32")]
    if hasattr(step, "mean"):
        steps.append(image.Normalize(step.mean, step.std))
    return steps


_ALIKE = set(image.__all__) - {"Transform"}
"""These keep their arguments in attributes of the same names, unless `_SPECIAL` has them."""

_SPECIAL: dict[str, Callable[[Any], list[Twin]]] = {
    "AutoAugment": _auto_augment,
    "ClampBoundingBoxes": lambda step: [],
    "ConvertBoundingBoxFormat": _box_format,
    "ConvertImageDtype": _to_dtype,
    "Grayscale": lambda step: [ToChannels(step.num_output_channels, gray=True)],
    "Identity": lambda step: [],
    "ImageClassification": _preset,
    "ObjectDetection": _preset,
    "PILToTensor": lambda step: [ToTensor(scale=False)],
    "RGB": lambda step: [ToChannels(3, gray=False)],
    "RandomCrop": _random_crop,
    "RandomErasing": _random_erasing,
    "RandomResize": _random_resize,
    "RandomResizedCropAndInterpolation": _timm_crop,
    "Resize": _resize,
    "SanitizeBoundingBoxes": lambda step: [_copied(step, SanitizeBoundingBoxes)],
    "SemanticSegmentation": _preset,
    "ToDtype": _to_dtype,
    "ToImage": lambda step: [ToTensor(scale=False)],
    "ToPILImage": lambda step: [ToPillow(step.mode)],
    "ToPureTensor": lambda step: [],
    "ToTensor": lambda step: [ToTensor(scale=True)],
}
