"""The steps of torchvision whose effect depends on the pixels that reach them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ToTensor:
    """Makes a tensor of a Pillow image, which with `scale` holds floats from 0 to 1."""

    scale: bool


@dataclass(frozen=True)
class ToPillow:
    """Makes a Pillow image of a tensor."""

    mode: str | None


@dataclass(frozen=True)
class ToDtype:
    """Holds the name of a dtype for each kind of column, or None to leave it as it is."""

    scale: bool
    image: str | None
    mask: str | None = None
    boxes: str | None = None


@dataclass(frozen=True)
class ToChannels:
    """Gives the image `count` channels, which with `gray` all hold its brightness."""

    count: int
    gray: bool


Conversion = ToTensor | ToPillow | ToDtype | ToChannels
