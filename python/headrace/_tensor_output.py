"""Turns a loader's arrays into tensors, on the device that they are wanted on."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from headrace import _native, _private_torch
from headrace._device_ops import DeviceOp, Normalizer, as_bfloat16
from headrace._torch import Step, Take
from headrace.batch import Ragged
from headrace.errors import ArgumentError, Error

_PLAIN_DTYPES = {np.dtype(code).name for code in "?bhiqBHIQefd"}
_FEW_COLUMNS = 16  # The shortcut looks each column up by name, which is slow for many.


class TensorOutput:
    def __init__(
        self,
        device: Any,
        pin_memory: bool,
        normalize_on_device: bool | None,
        dtypes: dict[str, str],
    ) -> None:
        try:
            self.device = torch.device("cpu" if device is None else device)
        except (RuntimeError, TypeError) as error:
            raise ArgumentError(f"device={device!r} is no device: {error}") from None
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise ArgumentError(f"device={device!r} needs a GPU, but PyTorch finds none")
        if pin_memory and not torch.cuda.is_available():
            warnings.warn("pin_memory does nothing, as PyTorch finds no GPU", stacklevel=4)
            pin_memory = False
        self._pin_memory = pin_memory
        self._stream: torch.cuda.Stream | None = None
        self._normalize_on_device = normalize_on_device
        self._dtypes = dtypes
        self._ops: dict[str, DeviceOp] | None = None

    def shortcut(self, source: _native.Pass, loader: _native.Loader) -> Take | None:
        """Returns a function that makes tensors without NumPy, or None if the columns need more
        work. Most of a small batch's time would otherwise go to making arrays and converting them.
        """
        plain = not self._device_ops(loader) and set(self._dtypes.values()) <= _PLAIN_DTYPES
        if not plain or len(self._dtypes) > _FEW_COLUMNS or self._copies():
            return None
        return functools.partial(source.next_tensors, _private_torch.from_dlpack_capsule)

    def wrap(self, take: Take, loader: _native.Loader) -> Take:
        """Converts `take`'s batches to tensors. Unpinned CPU tensors share the batch's memory."""
        self._device_ops(loader)
        if not self._copies():
            return lambda: (step := take()) and self._apply_ops(_convert(step, torch.from_numpy))
        if self.device.type == "cuda" and self._stream is None:
            self._stream = torch.cuda.Stream(self.device)
        return _CopyAhead(take, loader.peek, self._copy)

    def _copies(self) -> bool:
        return self.device.type != "cpu" or self._pin_memory

    def _device_ops(self, loader: _native.Loader) -> dict[str, DeviceOp]:
        if self._ops is None:
            self._ops = self._choose_ops(loader)
        return self._ops

    def _choose_ops(self, loader: _native.Loader) -> dict[str, DeviceOp]:
        ops: dict[str, DeviceOp] = {
            name: as_bfloat16 for name, dtype in self._dtypes.items() if "bfloat16" in dtype
        }
        wanted = self._normalize_on_device
        if self.device.type != "cpu" if wanted is None else wanted:
            for name, (offset, scale) in loader.defer_normalization().items():
                ops[name] = Normalizer(offset, scale, getattr(torch, self._dtypes[name]))
        return ops

    def _apply_ops(self, step: Step) -> Step:
        for name, op in (self._ops or {}).items():
            step[0][name] = op(step[0][name])
        return step

    def _copy(self, step: Step) -> "_Copy":
        stream = self._stream
        pin = self._pin_memory or stream is not None
        target = self.device if stream is None else stream.device
        tensors = []

        def move(array: Any) -> torch.Tensor:
            tensor = torch.from_numpy(array)
            tensors.append((tensor.pin_memory() if pin else tensor).to(target, non_blocking=pin))
            return tensors[-1]

        with contextlib.nullcontext() if stream is None else torch.cuda.stream(stream):
            moved = self._apply_ops(_convert(step, move))
        tensors += [value for value in moved[0].values() if isinstance(value, torch.Tensor)]
        return _Copy(step, moved, tensors, None if stream is None else stream.record_event())


@dataclass(frozen=True)
class _Copy:
    source: Step
    moved: Step
    tensors: list[torch.Tensor]
    arrival: Any

    def is_of(self, step: Step) -> bool:
        return bool(self.source[1].ctypes.data == step[1].ctypes.data)

    def hand_over(self) -> Step:
        if self.arrival is not None and self.tensors:
            stream = torch.cuda.current_stream(self.tensors[0].device)
            stream.wait_event(self.arrival)
            for tensor in self.tensors:
                # Otherwise the copy stream could reuse the memory while this stream still reads it.
                tensor.record_stream(stream)
        return self.moved


class _CopyAhead:
    """Copies the next batch on a thread of its own. Peeking leaves the loader's cursor alone."""

    def __init__(self, take: Take, peek: Take, copy: Callable[[Step], _Copy]) -> None:
        self._take = take
        self._peek = peek
        self._copy = copy
        self._thread = ThreadPoolExecutor(1, "hr-copy")
        self._early: Future[_Copy | None] | None = None

    def __call__(self) -> Step | None:
        pending, self._early = self._early, None
        early = pending.result() if pending else None
        step = self._take()
        if step is None:
            return None
        copy = early if early and early.is_of(step) else self._copy(step)
        self._early = self._thread.submit(self._copy_next)
        return copy.hand_over()

    def _copy_next(self) -> _Copy | None:
        try:
            step = self._peek()
        except Error:
            return None  # Taking that batch raises it again, at its own step.
        return self._copy(step) if step else None


def _convert(step: Step, to_tensor: Callable[[Any], torch.Tensor]) -> Step:
    columns = {name: _convert_column(values, to_tensor) for name, values in step[0].items()}
    return columns, torch.from_numpy(step[1]), step[2], step[3], step[4]


def _convert_column(values: Any, to_tensor: Callable[[Any], torch.Tensor]) -> Any:
    if type(values) is np.ndarray:
        return to_tensor(values.view(np.int64) if values.dtype.kind in "mM" else values)
    if type(values) is Ragged:
        return Ragged(_convert_column(values.values, to_tensor), to_tensor(values.offsets))
    if values and not isinstance(values[0], str | bytes):
        return [to_tensor(picture) for picture in values]
    return values
