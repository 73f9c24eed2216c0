"""Saves and restores what was attached. See `Trainable` in the C++ interface."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import torch

from headrace.errors import ArgumentError
from headrace.train._plain_state import LARGE, copy_plain, from_bytes, to_bytes


class State:
    def __init__(self, objects: Mapping[str, Any], device: torch.device) -> None:
        self._device = device
        self._parts = {name: _part_for(name, value) for name, value in objects.items()}
        self._modules = [part for part in self._parts.values() if isinstance(part, _ModulePart)]
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            torch.cuda.init()
            self._generators.append(torch.cuda.default_generators[device.index])

    def snapshot(self) -> None:
        for part in self._parts.values():
            part.snapshot()

    def save(self) -> bytes:
        return to_bytes({name: part.save() for name, part in self._parts.items()})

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
            except (RuntimeError, ValueError, KeyError) as error:
                if isinstance(error, torch.cuda.OutOfMemoryError):
                    raise
                raise ArgumentError(
                    f"'{name}' does not fit the run's state; to start afresh, pass another "
                    f"storage: {error}"
                ) from error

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


class _Part(Protocol):
    def snapshot(self) -> None: ...
    def save(self) -> Any: ...
    def load(self, state: Any) -> None: ...


class _ModulePart:
    """Its buffers change in the forward pass, and so are copied each step."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module
        self._places = [
            (owner._buffers, name)
            for owner in module.modules()
            for name in owner._buffers
            if name not in owner._non_persistent_buffers_set
        ]
        self._copies: list[torch.Tensor] = []
        self._large: dict[int, tuple[torch.Tensor, int]] = {}

    def buffers(self) -> list[torch.Tensor]:
        return [buffer for owner, name in self._places if (buffer := owner[name]) is not None]

    def snapshot(self) -> None:
        if not self._places:
            return
        buffers = self.buffers()
        if [b.shape for b in buffers] != [copy.shape for copy in self._copies]:
            self._copies = [torch.empty_like(buffer) for buffer in buffers]
            self._large.clear()
        changed = [i for i, b in enumerate(buffers) if b.numel() <= LARGE or self._changed(i, b)]
        if changed:
            with torch.no_grad():
                torch._foreach_copy_(
                    [self._copies[i] for i in changed], [buffers[i] for i in changed]
                )

    def save(self) -> Any:
        copies = dict(zip(map(id, self.buffers()), self._copies, strict=False))
        state = self._module.state_dict(keep_vars=True)
        for key, value in state.items():
            if isinstance(value, torch.Tensor):
                state[key] = copies.get(id(value), value).detach()
        return state

    def load(self, state: Any) -> None:
        self._module.load_state_dict(state)

    def _changed(self, index: int, buffer: torch.Tensor) -> bool:
        """Spares the copy of a large constant, such as a mask."""
        before = self._large.get(index)
        self._large[index] = buffer, buffer._version
        return before is None or before[0] is not buffer or before[1] != buffer._version


class _OptimizerPart:
    """Its rates change between updates, and its moments only within them."""

    def __init__(self, name: str, optimizer: torch.optim.Optimizer) -> None:
        self._name = name
        self._optimizer = optimizer
        self._settings: list[dict[str, Any]] = []

    def snapshot(self) -> None:
        self._settings = [
            {key: copy_plain(value, self._name) for key, value in group.items() if key != "params"}
            for group in self._optimizer.param_groups
        ]

    def save(self) -> Any:
        state = self._optimizer.state_dict()
        for group, settings in zip(state["param_groups"], self._settings, strict=False):
            group.update(settings)
        return state

    def load(self, state: Any) -> None:
        self._optimizer.load_state_dict(state)


class _PlainPart:
    def __init__(self, name: str, get: Callable[[], Any], put: Callable[[Any], object]) -> None:
        self._name = name
        self._get = get
        self._put = put
        self._state: Any = None

    def snapshot(self) -> None:
        self._state = copy_plain(self._get(), self._name)

    def save(self) -> Any:
        return self._state

    def load(self, state: Any) -> None:
        self._put(state)


def _part_for(name: str, value: Any) -> _Part:
    if isinstance(value, torch.nn.parallel.DistributedDataParallel):
        raise ArgumentError(
            f"'{name}' is wrapped in DistributedDataParallel. Attach the plain model, whose "
            "gradients ctx.step() averages; or keep DDP, and use report(checkpoint=folder)"
        )
    if isinstance(value, torch.nn.Module):
        return _ModulePart(value)
    if isinstance(value, torch.optim.Optimizer):
        return _OptimizerPart(name, value)
    if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return _PlainPart(name, value.state_dict, value.load_state_dict)
    if isinstance(value, torch.Generator):
        return _PlainPart(name, value.get_state, value.set_state)
    if isinstance(value, torch.Tensor | dict | list):
        return _PlainPart(name, lambda: value, lambda state: _refill(value, state))
    raise ArgumentError(
        f"attach cannot restore '{name}', a {type(value).__qualname__}. It takes objects with "
        "state_dict and load_state_dict, tensors, dicts and lists; put a number in a dict"
    )


def _refill(target: torch.Tensor | dict[Any, Any] | list[Any], state: Any) -> None:
    if isinstance(target, torch.Tensor):
        target.detach().copy_(state)
    elif isinstance(target, list):
        target[:] = state
    else:
        target.clear()
        dict.update(target, state)
