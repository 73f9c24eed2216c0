"""The transforms of `Dataset.decode_image`, with torchvision's arguments and meanings.

A `fill` is one number or one for each channel. To give masks a value of their own, pass a dict such
as `{"image": 0, "mask": 255}`, whose keys may also be torchvision's types and "others".
"""

from headrace.image._color import ColorJitter, GaussianBlur, RandomGrayscale, RandomSolarize
from headrace.image._containers import RandomApply, RandomChoice
from headrace.image._geometry import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomShortestSize,
    RandomVerticalFlip,
    Resize,
    ScaleJitter,
)
from headrace.image._policies import AutoAugment, RandAugment, TrivialAugmentWide
from headrace.image._transform import Transform
from headrace.image._values import Normalize, RandomErasing
from headrace.image._warps import RandomAffine, RandomRotation

__all__ = [
    "AutoAugment",
    "CenterCrop",
    "ColorJitter",
    "GaussianBlur",
    "Normalize",
    "Pad",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSolarize",
    "RandomVerticalFlip",
    "Resize",
    "ScaleJitter",
    "Transform",
    "TrivialAugmentWide",
]

# A pickle names a class by its module, and must outlive the layout of this package.
for _name in __all__:
    globals()[_name].__module__ = __name__
