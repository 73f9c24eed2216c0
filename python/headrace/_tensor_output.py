"""Turns a loader's arrays into tensors, on the device that they are wanted on."""

import contextlib
import functools
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from headrace import _native, _private_torch
from headrace._copy_ahead import CopyAhead
from headrace._device_ops import DeviceOp, Normalizer, as_bfloat16
from headrace._pinned_memory import PinnedMemory
from headrace._torch import Step, Take
from headrace.batch import Ragged
from headrace.errors import ArgumentError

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
        self._pinned: PinnedMemory | None = None
        self._streams: dict[torch.device, torch.cuda.Stream] = {}
        self._passes: weakref.WeakSet[CopyAhead] = weakref.WeakSet()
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
        """Converts `take`'s batches to tensors. CPU tensors share the batch's memory."""
        self._device_ops(loader)
        if self._pinned is None and (self._pin_memory or self.device.type == "cuda"):
            pinned = PinnedMemory()
            loader.set_allocator(pinned.allocate)
            self._pinned = pinned
        to_tensor = torch.from_numpy if self._pinned is None else self._pinned.to_tensor
        if self.device.type == "cpu" and not self._pins_by_copying():
            return lambda: (step := take()) and self._apply_ops(_convert(step, to_tensor))
        gpu = self._gpu()
        ahead = CopyAhead(
            loader,
            functools.partial(self._copy, to_tensor, self._stream_on(gpu)),
            # A new thread starts on GPU 0, and would open a context there.
            lambda: None if gpu is None else torch.cuda.set_device(gpu),
        )
        self._passes.add(ahead)
        return ahead.wrap(take)

    def stop_passes(self) -> None:
        """Frees what was copied ahead for passes that will not go on, but may still be held."""
        for ahead in list(self._passes):
            ahead.stop()

    def _copies(self) -> bool:
        return self.device.type != "cpu" or self._pin_memory

    def _pins_by_copying(self) -> bool:
        """Rows of differing sizes cannot be made in pinned memory, as it is allocated ahead."""
        arrays = set(self._dtypes.values()) - {"list<string>", "list<bytes>"}
        return self._pin_memory and any(
            dtype.startswith(("list", "image", "nested")) or "?" in dtype for dtype in arrays
        )

    def _gpu(self) -> torch.device | None:
        """The GPU that a pass uses. Unless `device` names one, it is the calling thread's."""
        if self._pinned is None:
            return None
        if self.device.type == "cuda" and self.device.index is not None:
            return self.device
        return torch.device("cuda", torch.cuda.current_device())

    def _stream_on(self, gpu: torch.device | None) -> torch.cuda.Stream | None:
        if gpu is None or self.device.type != "cuda":
            return None
        if gpu not in self._streams:
            self._streams[gpu] = torch.cuda.Stream(gpu)
        return self._streams[gpu]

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

    def _copy(
        self, to_tensor: Callable[[Any], torch.Tensor], stream: torch.cuda.Stream | None, step: Step
    ) -> "_Copy":
        target = self.device if stream is None else stream.device

        def move(array: Any) -> torch.Tensor:
            return to_tensor(array).to(target, non_blocking=stream is not None)

        with _selected(stream):
            moved = self._apply_ops(_convert(step, move))
            return _Copy(step[1], moved, None if stream is None else stream.record_event(), target)


@contextlib.contextmanager
def _selected(stream: torch.cuda.Stream | None) -> Iterator[None]:
    if stream is None:
        yield
        return
    # Leaving a stream selects the earlier one, and opens a context on its GPU. Leaving a device
    # opens none.
    with torch.cuda.device(stream.device), torch.cuda.stream(stream):
        yield


@dataclass(frozen=True)
class _Copy:
    ids: Any
    """The source's ids. While they are held, no other batch has their address."""
    moved: Step
    arrival: Any
    device: torch.device

    def is_of(self, step: Step) -> bool:
        return bool(self.ids.ctypes.data == step[1].ctypes.data)

    def hand_over(self) -> Step:
        if self.arrival is not None:
            stream = torch.cuda.current_stream(self.device)
            stream.wait_event(self.arrival)
            for tensor in _tensors_in(list(self.moved[0].values())):
                # Otherwise the copy stream could reuse the memory while this stream still reads it.
                tensor.record_stream(stream)
        return self.moved


def _tensors_in(values: Any) -> Iterator[torch.Tensor]:
    if isinstance(values, torch.Tensor):
        yield values
    elif type(values) is Ragged:
        yield from _tensors_in(values.values)
        yield values.offsets
    elif type(values) is dict:
        yield from _tensors_in(list(values.values()))
    elif type(values) is list:
        for part in values:
            yield from _tensors_in(part)


def _convert(step: Step, to_tensor: Callable[[Any], torch.Tensor]) -> Step:
    columns = {name: _convert_column(values, to_tensor) for name, values in step[0].items()}
    return columns, torch.from_numpy(step[1]), *step[2:]


def _convert_column(values: Any, to_tensor: Callable[[Any], torch.Tensor]) -> Any:
    if type(values) is np.ndarray:
        return to_tensor(values.view(np.int64) if values.dtype.kind in "mM" else values)
    if type(values) is Ragged:
        return Ragged(_convert_column(values.values, to_tensor), to_tensor(values.offsets))
    if type(values) is dict:
        return {key: _convert_column(item, to_tensor) for key, item in values.items()}
    if type(values) is list and not set(map(type, values)) <= {str, bytes}:
        return [_convert_column(item, to_tensor) for item in values]
    return values
