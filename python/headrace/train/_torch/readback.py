"""Brings values from a device to the host together, so that a step waits for it only once."""

import weakref
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

Bytes = npt.NDArray[np.uint8]

_unsent: "weakref.WeakSet[Readback]" = weakref.WeakSet()


class Readback:
    """The bytes of a contiguous tensor, which must not change before `start` or `bytes`."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._source = bytes_of(tensor)
        self._transfer: _Transfer | None = None
        self._place = slice(None)
        if not tensor.is_cpu:
            _unsent.add(self)

    def bytes(self) -> Bytes:
        if self in _unsent:
            start()
        return self._transfer.wait()[self._place] if self._transfer else self._source.numpy()


class _Transfer:
    def __init__(self, data: torch.Tensor) -> None:
        self._host = data.to("cpu", non_blocking=data.is_cuda)
        self._arrival: Any = None
        if data.is_cuda:
            self._arrival = torch.cuda.current_stream(data.device).record_event()
        self._bytes: Bytes | None = None

    def wait(self) -> Bytes:
        if self._bytes is None:
            if self._arrival is not None and not self._arrival.query():
                self._arrival.synchronize()
            self._bytes = self._host.numpy()
        return self._bytes


def start() -> None:
    """Starts one copy of everything that has been asked for, without waiting."""
    by_device: dict[torch.device, list[Readback]] = {}
    for readback in _unsent:
        by_device.setdefault(readback._source.device, []).append(readback)
    for readbacks in by_device.values():
        transfer = _Transfer(torch.cat([it._source for it in readbacks]))
        end = 0
        for it in readbacks:
            it._transfer, it._place = transfer, slice(end, end := end + it._source.numel())
            _unsent.remove(it)


def bytes_of(contiguous: torch.Tensor) -> torch.Tensor:
    return contiguous.as_strided((contiguous.numel(),), (1,)).view(torch.uint8)
