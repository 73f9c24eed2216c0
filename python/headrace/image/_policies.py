"""The steps that draw operations from a published policy."""

from dataclasses import dataclass
from typing import Any

from headrace import _native
from headrace.image import _forms as forms
from headrace.image._transform import Transform


@dataclass(frozen=True)
class RandAugment(Transform):
    """Runs `num_ops` random operations, each at `magnitude` out of `num_magnitude_bins`."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: forms.Fill = None

    def _arguments(self) -> dict[str, Any]:
        return {
            "num_ops": forms.integer("num_ops", self.num_ops),
            "magnitude": forms.integer("magnitude", self.magnitude),
            "num_magnitude_bins": forms.integer("num_magnitude_bins", self.num_magnitude_bins),
            "interpolation": forms.warp_interpolation(self.interpolation),
            **forms.fills(self.fill, optional=True),
        }


@dataclass(frozen=True)
class TrivialAugmentWide(Transform):
    """Runs one random operation at a random magnitude."""

    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: forms.Fill = None

    def _arguments(self) -> dict[str, Any]:
        return {
            "num_magnitude_bins": forms.integer("num_magnitude_bins", self.num_magnitude_bins),
            "interpolation": forms.warp_interpolation(self.interpolation),
            **forms.fills(self.fill, optional=True),
        }


@dataclass(frozen=True)
class AutoAugment(Transform):
    """Runs a random pair of operations from the policy "imagenet", "cifar10" or "svhn"."""

    policy: Any = "imagenet"
    interpolation: Any = "nearest"
    fill: forms.Fill = None

    def _arguments(self) -> dict[str, Any]:
        return {
            "policy": forms.member("policy", self.policy, _native.AutoAugmentPolicy),
            "interpolation": forms.warp_interpolation(self.interpolation),
            **forms.fills(self.fill, optional=True),
        }
