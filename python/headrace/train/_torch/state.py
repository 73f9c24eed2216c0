"""Saves and restores what was attached. See `Trainable` in the C++ interface."""

from collections.abc import Mapping
from typing import Any

import torch

from headrace._private_torch import version_of
from headrace.errors import ArgumentError
from headrace.train._torch.plain_state import from_bytes, to_bytes
from headrace.train._torch.state_parts import ModulePart, part_for
from headrace.train._torch.trial_settings import TrialSettings


class State:
    def __init__(self, objects: Mapping[str, Any], device: torch.device, tuned: bool) -> None:
        self._settings = TrialSettings(objects) if tuned else None
        self._device = device
        modules = [it for it in objects.values() if isinstance(it, torch.nn.Module)]
        self._weights = [parameter for module in modules for parameter in module.parameters()]
        self._versions = 0
        self._parts = {name: part_for(name, it, modules) for name, it in objects.items()}
        self._modules = [part for part in self._parts.values() if isinstance(part, ModulePart)]
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            torch.cuda.init()
            self._generators.append(torch.cuda.default_generators[device.index])

    def snapshot(self) -> None:
        for part in self._parts.values():
            part.snapshot()
        self._versions = self._count_versions()

    def intact(self) -> bool:
        return self._versions == self._count_versions()

    def save(self) -> bytes:
        states = {name: part.save() for name, part in self._parts.items()}
        if self._settings:
            self._settings.add_to(states)
        return to_bytes(states)

    def load(self, saved: bytes) -> None:
        states = from_bytes(saved, self._device)
        if states.keys() != self._parts.keys():
            raise ArgumentError(
                f"attach was given {sorted(self._parts)}, but the run has {sorted(states)}. Attach "
                "the same, or pass another storage to start afresh"
            )
        for name, part in self._parts.items():
            try:
                part.load(states[name])
            except (RuntimeError, ValueError, LookupError) as error:
                if isinstance(error, torch.cuda.OutOfMemoryError):
                    raise
                raise ArgumentError(
                    f"'{name}' does not fit the run's state; to start afresh, pass another "
                    f"storage: {error}"
                ) from error
        if self._settings:
            self._settings.reapply(states)

    def save_buffers(self) -> bytes | None:
        buffers = [buffer for module in self._modules for buffer in module.buffers()]
        return to_bytes(buffers) if buffers else None

    def load_buffers(self, saved: bytes) -> None:
        buffers = [buffer for module in self._modules for buffer in module.buffers()]
        for buffer, value in zip(buffers, from_bytes(saved, self._device), strict=True):
            buffer.detach().copy_(value)

    def reseed(self, seed: int) -> None:
        for generator in self._generators:
            generator.manual_seed(seed)

    def _count_versions(self) -> int:
        return sum(map(version_of, self._weights))
