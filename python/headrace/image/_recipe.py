"""Turns a list of steps, ours and torchvision's, into native steps and casts of the result."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from headrace import image
from headrace.errors import ArgumentError
from headrace.image import _torchvision as torchvision
from headrace.image._conversions import ToChannels, ToDtype, ToPillow, ToTensor
from headrace.image._transform import NativeStep

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_WHITE = {"uint8": 255, "uint16": 65535}


class Pixels(NamedTuple):
    """What the images of a column are when they have been decoded."""

    dtype: str
    channels: int


class NotNativeError(Exception):
    """The engine cannot do what `step` does. The text says why."""

    def __init__(self, step: Any, reason: str) -> None:
        super().__init__(reason)
        self.step = step


@dataclass
class Recipe:
    """The steps so far, and what torchvision would hold after them."""

    decoded: set[Pixels]
    """The pixels of the image and of those that are paired with it."""

    steps: list[NativeStep] = field(default_factory=list)

    casts: list[tuple[str, str]] = field(default_factory=list)
    """Each is a kind of column ("image", "mask" or "boxes") and a dtype, for after the steps."""

    floats: str | None = None
    """The image's dtype, once it no longer holds whole numbers."""

    is_tensor: bool = False
    """Whether a step has made a tensor of what may have been a Pillow image."""

    box_format: str | None = None
    """What a step has converted the boxes to."""

    def branch(self) -> "Recipe":
        """Returns a recipe without steps that goes on from this one."""
        return replace(self, steps=[], casts=list(self.casts))

    def add(self, step: Any) -> None:
        """Takes one step of `flattened`."""
        if isinstance(step, image.Transform):
            self._add_native(step)
            return
        if isinstance(step, type):
            raise ArgumentError(f"decode_image takes {step.__name__}(...), not the class itself")
        if not callable(step):
            raise ArgumentError(
                f"decode_image takes transforms of headrace.image or torchvision, not {step!r:.80}"
            )
        try:
            for twin in torchvision.twins(step):
                self._add_twin(twin)
        except ArgumentError as error:
            raise NotNativeError(step, str(error)) from None

    def _add_twin(self, twin: torchvision.Twin) -> None:
        match twin:
            case ToTensor():
                self._to_tensor(twin)
            case ToPillow():
                self._to_pillow(twin)
            case ToDtype():
                self._to_dtype(twin)
            case ToChannels():
                self._to_channels(twin)
            case _:
                self._add_native(twin)

    def _add_native(self, step: image.Transform) -> None:
        name, members = step._step()
        if isinstance(step, image.RandomApply):
            members["steps"] = self._by_chance(name, members["steps"])
        elif isinstance(step, image.RandomChoice):
            members["choices"] = [self._by_chance(name, it) for it in members["choices"]]
        elif isinstance(step, image.Normalize):
            self.floats = self.floats or "float32"
            self.is_tensor = True
        elif isinstance(step, torchvision.ConvertBoundingBoxFormat):
            self.box_format = step.format
        self.steps.append((name, members))

    def _by_chance(self, container: str, steps: Any) -> list[NativeStep]:
        inner = self.branch()
        for step in torchvision.flattened(steps):
            inner.add(step)
            if (inner.floats, inner.casts) != (self.floats, self.casts):
                raise ArgumentError(
                    f"{type(step).__name__} within {container} would give some rows another dtype "
                    f"than others; put it after the {container}"
                )
        return inner.steps

    def _pixels(self) -> Pixels:
        first, *others = self.decoded
        if others:
            raise ArgumentError(
                "the image and those paired with it differ in depth or channels, which mode= "
                "would make the same"
            )
        return first

    def _to_tensor(self, conversion: ToTensor) -> None:
        if conversion.scale and not self.is_tensor:
            if any(pixels.dtype != "uint8" for pixels in self.decoded):
                raise ArgumentError(
                    "torchvision's does not scale 16-bit pixels, which "
                    "ToDtype(torch.float32, scale=True) and image.Normalize(0, 1) do"
                )
            self._add_native(image.Normalize(0, 1))
        self.is_tensor = True

    def _to_pillow(self, conversion: ToPillow) -> None:
        if self.floats:
            raise ArgumentError("no native step turns floats back into whole numbers")
        if conversion.mode is not None:
            same = {"RGB": ("uint8", 3), "L": ("uint8", 1), "I;16": ("uint16", 1)}
            if same.get(conversion.mode) != self._pixels():
                raise ArgumentError(f"the pixels are not in mode {conversion.mode}")
        self.is_tensor = False

    def _to_dtype(self, conversion: ToDtype) -> None:
        wanted = conversion.image
        if wanted in _FLOATS:
            if not self.floats:
                std = 1 if conversion.scale else 1 / _WHITE[self._pixels().dtype]
                self._add_native(image.Normalize(0, std))
            if wanted != self.floats:
                self.casts.append(("image", wanted))
                self.floats = wanted
        elif wanted is not None and wanted != (held := self.floats or self._pixels().dtype):
            raise ArgumentError(f"no native step turns {held} pixels into {wanted}")
        if conversion.mask is not None:
            self.casts.append(("mask", conversion.mask))
        if conversion.boxes is not None:
            self.casts.append(("boxes", conversion.boxes))

    def _to_channels(self, conversion: ToChannels) -> None:
        channels = self._pixels().channels
        if channels != conversion.count:
            mode = "gray" if conversion.count == 1 else "rgb"
            raise ArgumentError(
                f'no native step changes the number of channels, but mode="{mode}" decodes to '
                f"{conversion.count}"
            )
        if conversion.gray and channels == 3:
            self._add_native(image.RandomGrayscale(p=1))
