"""How each kind of attached object is snapshotted, saved and restored."""

from collections.abc import Callable
from typing import Any, Protocol

import torch

from headrace._private_torch import (
    copy_all,
    persistent_buffer_slots,
    state_dict_metadata,
    version_of,
)
from headrace.errors import ArgumentError
from headrace.train._torch.plain_state import LARGE, copy_plain, refill


class Part(Protocol):
    def snapshot(self) -> None: ...
    def save(self) -> Any: ...
    def load(self, state: Any) -> None: ...


class ModulePart:
    """A module's buffers change in the forward pass, so each snapshot copies them."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module
        self._slots = persistent_buffer_slots(module)
        self._copies: list[torch.Tensor] = []
        self._large: dict[int, tuple[torch.Tensor, int]] = {}

    def buffers(self) -> list[torch.Tensor]:
        return [buffer for owner, name in self._slots if (buffer := owner[name]) is not None]

    def snapshot(self) -> None:
        if not self._slots:
            return
        buffers = self.buffers()
        if [b.shape for b in buffers] != [copy.shape for copy in self._copies]:
            self._copies = [torch.empty_like(buffer) for buffer in buffers]
            self._large.clear()
        changed = [i for i, b in enumerate(buffers) if b.numel() <= LARGE or self._changed(i, b)]
        if changed:
            with torch.no_grad():
                copy_all([self._copies[i] for i in changed], [buffers[i] for i in changed])

    def save(self) -> Any:
        copies = dict(zip(map(id, self.buffers()), self._copies, strict=False))
        state = self._module.state_dict(keep_vars=True)
        for key, value in state.items():
            if isinstance(value, torch.Tensor):
                state[key] = copies.get(id(value), value).detach()
        # `load_state_dict` ignores unknown metadata, so a plain model still loads this state.
        state_dict_metadata(state)["headrace"] = [
            p.requires_grad for p in self._module.parameters()
        ]
        return state

    def load(self, state: Any) -> None:
        self._module.load_state_dict(state)
        trained = state_dict_metadata(state).get("headrace", ())
        for parameter, flag in zip(self._module.parameters(), trained, strict=False):
            parameter.requires_grad_(flag)

    def _changed(self, index: int, buffer: torch.Tensor) -> bool:
        """Whether a large buffer needs copying. A constant one, such as a mask, is copied once."""
        before = self._large.get(index)
        self._large[index] = buffer, version_of(buffer)
        return before is None or before[0] is not buffer or before[1] != version_of(buffer)


class _OptimizerPart:
    """A snapshot copies settings such as the learning rate. Moments change only in an update."""

    def __init__(
        self, name: str, optimizer: torch.optim.Optimizer, modules: list[torch.nn.Module]
    ) -> None:
        # Parameters are numbered so that groups which were added later can be made again. Those
        # of no attached module are saved here.
        known = {id(p): p for module in modules for p in module.parameters()}
        self._loose = [
            p for it in optimizer.param_groups for p in it["params"] if id(p) not in known
        ]
        self._parameters = [*known.values(), *self._loose]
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
        numbers = {id(parameter): n for n, parameter in enumerate(self._parameters)}
        try:
            groups = [[numbers[id(p)] for p in it["params"]] for it in self._optimizer.param_groups]
        except KeyError:
            raise ArgumentError(
                f"'{self._name}' has gained a parameter that was not there at attach"
            ) from None
        state["headrace"] = {"groups": groups, "loose": [p.detach() for p in self._loose]}
        return state

    def load(self, state: Any) -> None:
        if own := state.pop("headrace", None):
            for parameter, value in zip(self._loose, own["loose"], strict=True):
                parameter.detach().copy_(value)
            if [len(it["params"]) for it in self._optimizer.param_groups] != [
                *map(len, own["groups"])
            ]:
                self._optimizer.param_groups = [
                    {"params": [self._parameters[n] for n in group]} for group in own["groups"]
                ]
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


def part_for(name: str, value: Any, modules: list[torch.nn.Module]) -> Part:
    if isinstance(value, torch.nn.parallel.DistributedDataParallel):
        raise ArgumentError(
            f"'{name}' is wrapped in DistributedDataParallel. Attach the plain model, whose "
            "gradients ctx.step() averages; or keep DDP, and use report(checkpoint=folder)"
        )
    if isinstance(value, torch.nn.Module):
        return ModulePart(value)
    if isinstance(value, torch.optim.Optimizer):
        return _OptimizerPart(name, value, modules)
    if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return _PlainPart(name, value.state_dict, value.load_state_dict)
    if isinstance(value, torch.Generator):
        return _PlainPart(name, value.get_state, value.set_state)
    if isinstance(value, torch.Tensor | dict | list):

        def put(state: Any) -> None:
            tensors = (t for module in modules for t in (*module.parameters(), *module.buffers()))
            if refill(value, state, {tensor.data_ptr() for tensor in tensors}) is not value:
                if not isinstance(value, torch.Tensor):
                    raise ValueError(f"it was a {type(state).__qualname__}")
                value.detach().copy_(state)

        return _PlainPart(name, lambda: value, put)
    raise ArgumentError(
        f"attach cannot restore '{name}', a {type(value).__qualname__}. It takes objects with "
        "state_dict and load_state_dict, tensors, dicts and lists; put a number in a dict"
    )
