"""Operations that are applied to a column after it has been copied to its device."""

from collections.abc import Callable
from typing import Any

import torch

from headrace.batch import Ragged

DeviceOp = Callable[[Any], Any]


def as_bfloat16(bits: Any) -> Any:
    if isinstance(bits, Ragged):
        return Ragged(as_bfloat16(bits.values), bits.offsets)
    return bits.view(torch.bfloat16)


class Normalizer:
    """Normalises uint8 pixels to the same floats as the native kernel, bit for bit."""

    def __init__(self, offset: list[float], scale: list[float], dtype: torch.dtype) -> None:
        self._values = torch.tensor([offset, scale], dtype=torch.float32, device="cpu")
        self._by_device: dict[torch.device, torch.Tensor] = {}
        self._dtype = dtype

    def __call__(self, levels: torch.Tensor) -> torch.Tensor:
        offset, scale = self._values_on(levels.device)[:, : levels.shape[1]]
        return torch.sub(levels, offset).mul_(scale).to(self._dtype)

    def _values_on(self, device: torch.device) -> torch.Tensor:
        if device not in self._by_device:
            # Only a copy from pinned memory is sure not to wait for the device.
            values = self._values.pin_memory() if device.type == "cuda" else self._values
            self._by_device[device] = values.to(device, non_blocking=True).view(2, 3, 1, 1)
        return self._by_device[device]
