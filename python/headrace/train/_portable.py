"""Pickles values whose tensors must open in a process that lacks the sender's GPU.

A plain pickle puts a tensor back on the GPU that it came from, and gives each view a copy of the
whole storage. Neither function here imports PyTorch unless the value has a tensor.
"""

import functools
import io
import operator
import pickle
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cloudpickle

if TYPE_CHECKING:
    import torch


Replace = Callable[[Any], Any]
"""Returns what is to be pickled in place of an object, or None."""


def dumps(value: Any, replace: Replace | None = None) -> bytes:
    file = io.BytesIO()
    _Pickler(file, replace).dump(value)
    return file.getvalue()


def loads(pickled: bytes, device: "torch.device | str" = "cpu") -> Any:
    """Puts tensors that were on any accelerator on `device`. It opens plain pickles too."""
    return _Unpickler(io.BytesIO(pickled), device).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, replace: Replace | None) -> None:
        super().__init__(file)
        self._replace = replace
        self._whole: dict[torch.UntypedStorage, torch.Tensor] = {}
        """For each storage, a tensor of all its bytes, which is pickled once and as usual."""

    def reducer_override(self, value: Any) -> Any:
        if self._replace is not None and (other := self._replace(value)) is not None:
            return operator.getitem, ([other], 0)
        if not _is_plain_tensor(value):
            return super().reducer_override(value)
        import torch

        storage = value.untyped_storage()
        if storage not in self._whole:
            self._whole[storage] = torch.empty(0, dtype=torch.uint8, device=value.device)
            self._whole[storage].set_(storage)
        if (whole := self._whole[storage]) is value:
            return NotImplemented
        layout = value.storage_offset(), tuple(value.shape), value.stride()
        return _view, (whole, value.dtype, layout, value.requires_grad, vars(value))


def _is_plain_tensor(value: Any) -> bool:
    """Parameters and sparse tensors reduce to such tensors."""
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not torch.Tensor or value.layout != torch.strided:
        return False
    unusual = value.is_meta or value.is_quantized or value.is_nested
    return not (unusual or value.is_conj() or value.is_neg())


def _view(
    whole: "torch.Tensor",
    dtype: "torch.dtype",
    layout: tuple[int, tuple[int, ...], tuple[int, ...]],
    requires_grad: bool,
    attributes: dict[str, Any],
) -> "torch.Tensor":
    tensor = whole.new_empty(0, dtype=dtype).set_(whole.untyped_storage(), *layout)
    vars(tensor).update(attributes)
    return tensor.requires_grad_(requires_grad)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, device: "torch.device | str") -> None:
        super().__init__(file)
        self._device = device

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if not module.startswith("torch."):
            return found
        from headrace._private_torch import STORAGE_LOADER, WRAPPER_LOADER

        if found is STORAGE_LOADER:
            return functools.partial(_load_storage, str(self._device))
        if found is WRAPPER_LOADER:
            return functools.partial(_load_wrapper, found, str(self._device))
        return found


def _load_storage(device: str, saved: bytes) -> Any:
    import torch

    def place(storage: Any, location: str) -> Any:
        if "cpu" in (location, device):
            return storage
        return torch.serialization.default_restore_location(storage, device)

    return torch.load(io.BytesIO(saved), map_location=place, weights_only=False)


def _load_wrapper(rebuild: Callable[..., Any], device: str, *arguments: Any) -> Any:
    """A subclass that only wraps other tensors, such as a quantised weight, names its device."""
    import torch

    def placed(argument: Any) -> Any:
        moves = isinstance(argument, torch.device) and argument.type not in ("cpu", "meta")
        return torch.device(device) if moves else argument

    return rebuild(*map(placed, arguments))
