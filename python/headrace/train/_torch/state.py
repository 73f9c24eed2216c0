"""Saves and restores what was attached. See `Trainable` in the C++ interface."""

import contextlib
import functools
import pickle
from collections.abc import Collection, Mapping
from typing import Any

import torch

from headrace.errors import ArgumentError, Regroup
from headrace.train._sharding import pieces
from headrace.train._sharding.layouts import Layouts
from headrace.train._torch import drift
from headrace.train._torch.attributes_part import AttributesPart
from headrace.train._torch.device_errors import has_lost_device
from headrace.train._torch.frozen import FrozenParameters
from headrace.train._torch.inner_objects import has_state_dict
from headrace.train._torch.module_part import ModulePart
from headrace.train._torch.plain_state import PlainCopier
from headrace.train._torch.readback import Bytes
from headrace.train._torch.settings import Settings
from headrace.train._torch.shared_buffers import SharedBuffers
from headrace.train._torch.state_buffers import LentState, StateBuffer, to_buffers
from headrace.train._torch.state_parts import Part, part_for
from headrace.train._torch.sums import Sums
from headrace.train._torch.tensor_snapshot import TensorSnapshot

Saved = list[tuple[str, int, Bytes]]
"""The name, the digest and the memory of each buffer."""


class State:
    def __init__(
        self,
        objects: Mapping[str, Any],
        inner: Mapping[str, Any],
        device: torch.device,
        sums: Sums,
        first_generators: bytes | None,
    ) -> None:
        """`inner` holds what was found inside `objects`, by dotted names. With
        `first_generators`, checkpoints leave out the frozen parameters."""
        self._names = objects.keys()
        self._device = device
        self._apart = {id(it) for it in (*objects.values(), *inner.values())}
        everything = self._everything = {**objects, **inner}
        modules = [it for it in everything.values() if isinstance(it, torch.nn.Module)]
        self._parts: dict[str, Part] = {}
        for name, value in everything.items():
            if isinstance(value, torch.nn.Module):
                self._parts[name] = _module_part(name, value, objects, everything)
                continue
            part = part_for(name, value, modules, self._apart)
            if name in objects or self._can_save(part):
                self._parts[name] = part
        self._settings = Settings({name: everything[name] for name in self._parts})
        self._modules = [part for part in self._parts.values() if isinstance(part, ModulePart)]
        # Modules and optimisers come first, as they know best how their tensors change.
        first = torch.nn.Module | torch.optim.Optimizer
        names = sorted(self._parts, key=lambda name: not isinstance(everything[name], first))
        self._in_order = [self._parts[name] for name in names]
        self._buffers = SharedBuffers(self._modules, device)
        self._tensors = TensorSnapshot()
        self._copier = PlainCopier(self._tensors, self._apart)
        self._frozen = FrozenParameters(
            {name: it for name, it in everything.items() if isinstance(it, torch.nn.Module)},
            first_generators,
        )
        self._sums = sums
        self._earlier_sums = sums.succeeded
        self._drifted: set[str] = set()
        self._loaded: tuple[list[int], object] | None = None
        """The digests of the buffers that were loaded last, and what they made of the objects."""

    def snapshot(self) -> None:
        self._loaded = None
        self._earlier_sums = self._sums.succeeded
        self._tensors.begin()
        self._copier = PlainCopier(self._tensors, self._apart)
        for part in self._in_order:
            part.snapshot(self._copier)
        self._tensors.end()

    def snapshot_to_save(self) -> None:
        self._data_intact()
        self.snapshot()

    def snapshot_after_loops(self) -> None:
        modes = [module.modes for module in self._modules]
        self.snapshot_to_save()
        for module, earlier in zip(self._modules, modes, strict=True):
            module.modes = earlier

    def intact(self) -> bool:
        return self._sums_succeeded() and self._tensors.intact() & self._data_intact()

    def digest(self) -> int:
        return hash((self._tensors.digest(), self._copier.digest())) % 2**64 | 1

    def summary(self) -> bytes:
        states = {name: part.save() for name, part in self._parts.items()}
        return pickle.dumps(drift.summarize(states, self._tensors.digests_by_id()))

    def describe_drift(self, summaries: list[bytes]) -> bytes | None:
        found = drift.first_differences([pickle.loads(summary) for summary in summaries])
        # An inner object and its owner may name the same value.
        paths = [*dict.fromkeys(it for name, it in found.items() if name not in self._drifted)]
        self._drifted |= found.keys()
        return drift.warning(paths).encode(errors="backslashreplace") if paths else None

    def shard_key(self) -> str | None:
        return None

    def wanted_pieces(self, others: Saved) -> list[tuple[str, tuple[int, ...], tuple[int, ...]]]:
        return pieces.wanted_pieces(self._lent(others), self._layouts)

    def save(self) -> list[StateBuffer]:
        if self._tensors.sharded():
            raise ArgumentError(
                "attached state has gained a DTensor, but had none at attach. Shard the model "
                "before attach, and attach it too"
            )
        states = self._states()
        known = self._tensors.known_digests()
        frozen = self._frozen.take_from(states, known)
        return to_buffers(states, known) + frozen

    def rebuilt_buffers(self, saved: Saved) -> list[StateBuffer]:
        return self._frozen.rebuilt(self._lent(saved))

    def load(self, saved: Saved) -> None:
        """A recovery loads its state twice, to undo what the function did on its way back. That
        is usually nothing."""
        digests = [digest for _, digest, _ in saved]
        loaded = self._loaded
        if not (loaded and loaded == (digests, self._outline()) and self._data_intact()):
            self._load(self._lent(saved))
            self._loaded = digests, self._outline()

    @functools.cached_property
    def _layouts(self) -> Layouts:
        return Layouts(self._everything)

    def _states(self) -> dict[str, Any]:
        if not self._sums_succeeded():
            raise Regroup
        states = {name: part.save() for name, part in self._parts.items()}
        self._settings.add_to(states)
        return states

    def _lent(self, saved: Saved) -> LentState:
        return LentState({name: data for name, _, data in saved}, self._device)

    def _sums_succeeded(self) -> bool:
        return self._earlier_sums is None or self._earlier_sums.result()

    def _outline(self) -> object:
        self.snapshot()
        modules = [module.outline() for module in self._modules]
        return self._tensors.all_digests(), self._copier.digest(), modules

    def _load(self, lent: LentState) -> None:
        in_pieces = pieces.is_in_pieces(lent)
        states = pieces.from_pieces(lent, self._layouts) if in_pieces else lent.read()
        names = _outer_names(states)
        if names != _outer_names(self._names):
            raise ArgumentError(
                f"attach was given {sorted(self._names)}, but the run has {sorted(names)}. Attach "
                "the same, or pass another storage to start afresh"
            )
        with self._frozen.loading(states, lent), self._settings.loading(states):
            for name, part in self._parts.items():
                if name in states:
                    _load_part(name, part, states[name], lent)
        self._buffers.reset()

    def fetch_buffers(self) -> None:
        self._buffers.fetch()

    def save_buffers(self) -> bytes | None:
        return self._buffers.save()

    def has_more_buffers(self) -> bool:
        return self._buffers.has_more()

    def load_buffers(self, saved: bytes) -> None:
        self._buffers.load(saved)

    def buffers_changed(self) -> bool:
        return self._buffers.changed()

    def _data_intact(self) -> bool:
        parts = [it for it in self._in_order if isinstance(it, AttributesPart)]
        return sum(not part.intact() for part in parts) == 0

    def _can_save(self, part: Part) -> bool:
        with contextlib.suppress(ArgumentError):
            part.snapshot(PlainCopier(TensorSnapshot(), self._apart))
            return True
        return False


def _load_part(name: str, part: Part, state: Any, lent: LentState) -> None:
    try:
        part.load(state, lent)
    except (RuntimeError, ValueError, LookupError) as error:
        if isinstance(error, torch.cuda.OutOfMemoryError) or has_lost_device(error, lent.device):
            raise
        raise ArgumentError(
            f"'{name}' does not fit the run's state; to start afresh, pass another storage: {error}"
        ) from error


def _module_part(
    name: str, module: torch.nn.Module, objects: Mapping[str, Any], everything: Mapping[str, Any]
) -> ModulePart:
    owners = (it for outer, it in everything.items() if name.startswith(f"{outer}."))
    return ModulePart(name, module, name in objects or not any(map(has_state_dict, owners)))


def _outer_names(states: Collection[str]) -> set[str]:
    """Leaves out the inner objects, which a state may lack, and Headrace's own entries."""
    return {
        name
        for name in states
        if not name.startswith(("headrace/", *(f"{outer}." for outer in states)))
    }
