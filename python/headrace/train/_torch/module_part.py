"""How an attached module is snapshotted, saved and restored."""

from typing import Any

import torch
from torch.nn.parameter import is_lazy

from headrace._private_torch import (
    EXTRA_STATE_KEY,
    Slot,
    loads_by_own_code,
    state_dict_metadata,
    tensor_slots,
)
from headrace.train._sharding.layouts import sharded_like
from headrace.train._torch.digests import Digests
from headrace.train._torch.plain_state import PlainCopier
from headrace.train._torch.state_buffers import LentState
from headrace.train._torch.tensor_snapshot import TensorSnapshot


class ModulePart:
    """What `state_dict` lacks is saved in its metadata, so a plain model still loads the state.

    That is each submodule's mode, and the non-persistent buffers and float attributes that have
    changed, such as a dropout rate. A module that is not `whole` lies inside an object with a state
    of its own, which may leave out frozen weights on purpose; so only its trained and changed
    tensors are saved.
    """

    def __init__(self, name: str, module: torch.nn.Module, whole: bool) -> None:
        self._name = name
        self._module = module
        self._whole = whole
        self._find_slots()
        optional = self._others if whole else self._parameters | self.buffers | self._others
        self._first_digests = _digests(_tensors_in(optional))
        self._first_shapes = {key: it.shape for key, it in _tensors_in(self.buffers).items()}
        self._snapshot = TensorSnapshot()
        self._kept: dict[str, Any] = {}
        self._first_numbers = [
            (f"{path}.{key}", vars(inner), key, value)
            for path, inner in module.named_modules()
            for key, value in vars(inner).items()
            if type(value) in (int, float)
        ]
        self._numbers: dict[str, float] = {}
        self.modes = self._read_modes()
        """At the last snapshot or load: each submodule's mode, and which parameters train."""

    def save_other_buffers(self) -> None:
        """Saves the buffers that `state_dict` leaves out from now on, even if they never change."""
        for key in self._others:
            self._first_digests.pop(key, None)

    def snapshot(self, copier: PlainCopier) -> None:
        tensors = self._snapshot = copier.tensors
        self._kept = {key: tensors.keep(it) for key, it in _tensors_in(self._parameters).items()}
        for slots in (self.buffers, self._others):
            self._kept |= {key: tensors.keep_small(it) for key, it in _tensors_in(slots).items()}
        for key, module in self._with_extra_state.items():
            self._kept[key] = copier.copy(module.get_extra_state(), self._name)
        self._numbers = {
            path: float(value)
            for path, attributes, key, first in self._first_numbers
            if isinstance(value := attributes.get(key), float) and value != first
        }
        self.modes = self._read_modes()

    def outline(self) -> object:
        """What the last snapshot holds apart from tensors."""
        return self.modes, self._numbers

    def save(self) -> Any:
        slots = self._parameters | self.buffers
        kept = {id(it): self._kept.get(key) for key, it in _tensors_in(slots).items()}
        state = self._module.state_dict(keep_vars=True)
        for key, value in list(state.items()):
            if key in self._with_extra_state:
                state[key] = self._kept[key]
            elif isinstance(value, torch.Tensor) and not is_lazy(value):
                state[key] = kept.get(id(value), value.detach())
                if state[key] is None:  # It was set after the snapshot.
                    del state[key]
        if not self._whole:
            trained = {key for key, it in _tensors_in(slots).items() if it.requires_grad}
            for key in state.keys() - trained - self._changed(slots).keys():
                del state[key]
        metadata = state_dict_metadata(state)
        metadata["headrace"] = self.modes[1]
        metadata["headrace_extra"] = {
            "modes": self.modes[0],
            "numbers": self._numbers,
            "buffers": self._changed(self._others),
            "reshaped": [
                key
                for key in self.buffers.keys() & self._kept.keys() & state.keys()
                if self._kept[key].shape != self._first_shapes.get(key)
            ],
        }
        self._find_slots()
        return state

    def load(self, state: Any, lent: LentState) -> None:
        self._find_slots()
        metadata = state_dict_metadata(state)
        extra = metadata.get("headrace_extra", {})
        for key in self.buffers.keys() & extra.get("reshaped", ()):
            put_buffer(self.buffers[key], lent.own(state[key]))
        live = self._module.state_dict(keep_vars=True)
        state.update({key: sharded_like(it, live.get(key)) for key, it in state.items()})
        lent.own(state, but=self._only_copied_from(live))
        self._module.load_state_dict(state, strict=self._whole)
        for key in self._others.keys() & extra.get("buffers", {}).keys():
            put_buffer(self._others[key], lent.own(extra["buffers"][key]))
        for path, attributes, key, _ in self._first_numbers:
            if path in extra.get("numbers", ()):
                attributes[key] = extra["numbers"][path]
        trained = metadata.get("headrace", ())
        for parameter, flag in zip(self._weights, trained, strict=False):
            parameter.requires_grad_(flag)
        if len(modes := extra.get("modes") or ()) == len(self._modules):
            # Parents come first. `train` is called since a module may do more in it.
            for module, mode in zip(self._modules, modes, strict=True):
                if module.training != mode:
                    module.train(mode)
                    module.training = mode
        self.modes = self._read_modes()

    def _only_copied_from(self, live: dict[str, Any]) -> set[str]:
        """The keys of the parameters and buffers that PyTorch's own code loads, which neither keeps
        nor changes what it is given. They are found by identity, as hooks may rename them."""
        ids = {id(it) for it in _tensors_in(self._parameters | self.buffers).values()}
        for module in filter(loads_by_own_code, self._modules):
            ids -= {id(it) for it in (*module.parameters(), *module.buffers())}
        return {key for key, it in live.items() if id(it) in ids}

    def _read_modes(self) -> tuple[list[bool], list[bool]]:
        return [it.training for it in self._modules], [it.requires_grad for it in self._weights]

    def _find_slots(self) -> None:
        self._parameters: dict[str, Slot] = {}
        self.buffers: dict[str, Slot] = {}
        """Those that `state_dict` saves, by their keys in it."""
        self._others: dict[str, Slot] = {}
        self._with_extra_state: dict[str, torch.nn.Module] = {}
        self._modules = []
        self._weights = list(self._module.parameters())
        for path, module in self._module.named_modules():
            prefix = f"{path}." if path else ""
            self._modules.append(module)
            kinds = self._parameters, self.buffers, self._others
            for found, slots in zip(kinds, tensor_slots(module), strict=True):
                found |= {prefix + name: (owner, name) for owner, name in slots}
            if type(module).get_extra_state is not torch.nn.Module.get_extra_state:
                self._with_extra_state[prefix + EXTRA_STATE_KEY] = module

    def _changed(self, slots: dict[str, Slot]) -> dict[str, torch.Tensor]:
        """Returns the snapshot's tensors that differ from those which the function had made."""
        kept = {key: self._kept[key] for key in slots if key in self._kept}
        digests, first = self._snapshot.digests_by_id(), self._first_digests
        return {key: it for key, it in kept.items() if digests[id(it)] != first.get(key)}


def put_buffer(slot: Slot, value: torch.Tensor) -> None:
    """Writes in place where it fits, and through `data`, so that a live graph stays usable."""
    owner, name = slot
    buffer = tensor_at(slot)
    if buffer is not None and _has_room_for(buffer, value):
        buffer.data.copy_(value)
    else:
        owner[name] = value.to(value.device if buffer is None else buffer.device, copy=True)


def tensor_at(slot: Slot) -> Any:
    """A TorchScript module's tables have no `get`."""
    owner, name = slot
    return owner[name] if name in owner else None  # noqa: SIM401


def _has_room_for(buffer: torch.Tensor, value: torch.Tensor) -> bool:
    expanded = buffer.layout == torch.strided and 0 in buffer.stride()
    return (buffer.shape, buffer.dtype) == (value.shape, value.dtype) and not expanded


def _tensors_in(slots: dict[str, Slot]) -> dict[str, torch.Tensor]:
    return {
        key: tensor
        for key, slot in slots.items()
        if (tensor := tensor_at(slot)) is not None and not is_lazy(tensor)
    }


def _digests(tensors: dict[str, torch.Tensor]) -> dict[str, int]:
    return dict(zip(tensors, Digests([t.detach() for t in tensors.values()]).read(), strict=True))
