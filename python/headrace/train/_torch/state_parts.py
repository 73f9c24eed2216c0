"""How each kind of attached object, other than a module, is snapshotted, saved and restored."""

import collections
import random
import types
from collections.abc import Callable, Collection
from typing import Any, Protocol

import numpy as np
import torch

from headrace._private_torch import scaler_state
from headrace.errors import ArgumentError
from headrace.train._sharding.layouts import sharded_like
from headrace.train._torch.attributes_part import AttributesPart
from headrace.train._torch.plain_state import ATOMS, PlainCopier, Refiller, RefillerFactory
from headrace.train._torch.state_buffers import LentState
from headrace.train._torch.tensor_snapshot import address_of

_CONTAINERS = (torch.Tensor, np.ndarray, dict, list, collections.deque)


class Part(Protocol):
    def snapshot(self, copier: PlainCopier) -> None: ...
    def save(self) -> Any: ...
    def load(self, state: Any, lent: LentState) -> None: ...


class OptimizerPart:
    def __init__(
        self,
        name: str,
        optimizer: torch.optim.Optimizer,
        modules: list[torch.nn.Module],
        refiller: RefillerFactory,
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
        self._refiller = refiller
        self._settings: list[dict[str, Any]] = []
        self._kept_loose: list[torch.Tensor] = []
        self._kept: dict[int, dict[Any, Any]] = {}

    def snapshot(self, copier: PlainCopier) -> None:
        keep = copier.tensors.keep
        self._settings = [
            {key: copier.copy(value, self._name) for key, value in group.items() if key != "params"}
            for group in self._optimizer.param_groups
        ]
        self._kept_loose = [keep(parameter) for parameter in self._loose]
        # The order must be the same on all ranks, and that of `state` is not after a load.
        states = self._optimizer.state
        self._kept = {
            id(parameter): {
                key: keep(value) if isinstance(value, torch.Tensor) else copier.note(value)
                for key, value in states[parameter].items()
            }
            for parameter in (self._parameters if states else ())
            if parameter in states
        }

    def save(self) -> Any:
        state = self._optimizer.state_dict()
        own_groups = self._optimizer.param_groups
        if type(self._optimizer).state_dict is torch.optim.Optimizer.state_dict:
            for saved, group in zip(state["param_groups"], own_groups, strict=True):
                for index, parameter in zip(saved["params"], group["params"], strict=True):
                    state["state"].pop(index, None)
                    if id(parameter) in self._kept:
                        state["state"][index] = self._kept[id(parameter)]
            own_groups = own_groups[: len(self._settings)]
            del state["param_groups"][len(own_groups) :]
        for group, settings in zip(state["param_groups"], self._settings, strict=False):
            group.update(settings)
        numbers = {id(parameter): n for n, parameter in enumerate(self._parameters)}
        try:
            groups = [[numbers[id(p)] for p in it["params"]] for it in own_groups]
        except KeyError:
            raise ArgumentError(
                f"'{self._name}' has gained a parameter that was not there at attach"
            ) from None
        state["headrace"] = {"groups": groups, "loose": self._kept_loose}
        return state

    def parameters_in(self, state: Any) -> list[torch.Tensor]:
        """Returns the parameters, by their indices in what `save` has returned."""
        return [self._parameters[n] for group in state["headrace"]["groups"] for n in group]

    def load(self, state: Any, lent: LentState) -> None:
        if own := state.pop("headrace", None):
            for parameter, value in zip(self._loose, own["loose"], strict=True):
                parameter.detach().copy_(sharded_like(value, parameter))
            if [len(it["params"]) for it in self._optimizer.param_groups] != [
                *map(len, own["groups"])
            ]:
                self._optimizer.param_groups = [
                    {"params": [self._parameters[n] for n in group]} for group in own["groups"]
                ]
                vars(self._optimizer)["add_param_group"] = self._add_group_once
        groups = self._optimizer.param_groups
        moments = self._refilled_moments(state, lent)
        self._optimizer.load_state_dict(lent.own(state, but=moments) | moments)
        if type(self._optimizer).load_state_dict is torch.optim.Optimizer.load_state_dict:
            # Loading makes new groups, but the function may hold the old ones.
            for group, loaded in zip(groups, self._optimizer.param_groups, strict=True):
                group.clear()
                group.update(loaded)
            self._optimizer.param_groups = groups

    def _refilled_moments(self, state: Any, lent: LentState) -> dict[str, Any]:
        """Restores the tensors that the optimiser has already, as a second set may not fit."""
        if type(self._optimizer).state_dict is not torch.optim.Optimizer.state_dict:
            return {}
        parameters = [p for group in self._optimizer.param_groups for p in group["params"]]
        for n, parameter in enumerate(parameters):
            moments = state["state"].get(n, {})
            moments.update({key: sharded_like(it, parameter) for key, it in moments.items()})
        present = {n: dict(self._optimizer.state.get(p, {})) for n, p in enumerate(parameters)}
        return {"state": self._refiller(lent).refill(present, state["state"])}

    def _add_group_once(self, param_group: dict[str, Any]) -> None:
        """On its way back, the function may add a group that has been restored already."""
        given = param_group["params"]
        parameters = param_group["params"] = [given] if torch.is_tensor(given) else list(given)
        ids = [id(it[1] if isinstance(it, tuple) else it) for it in parameters]
        if all([*map(id, it["params"])] != ids for it in self._optimizer.param_groups):
            type(self._optimizer).add_param_group(self._optimizer, param_group)


class _PlainPart:
    def __init__(
        self, name: str, get: Callable[[], Any], put: Callable[[Any, LentState], object]
    ) -> None:
        self._name = name
        self._get = get
        self._put = put
        self._state: Any = None

    def snapshot(self, copier: PlainCopier) -> None:
        self._state = copier.copy(self._get(), self._name)

    def save(self) -> Any:
        return self._state

    def load(self, state: Any, lent: LentState) -> None:
        self._put(state, lent)


class _ScalerPart(_PlainPart):
    def __init__(self, name: str, scaler: torch.amp.GradScaler) -> None:
        super().__init__(
            name, lambda: scaler_state(scaler), lambda state, _: scaler.load_state_dict(state)
        )

    def save(self) -> Any:
        return {key: it.item() if torch.is_tensor(it) else it for key, it in self._state.items()}


def part_for(name: str, value: Any, modules: list[torch.nn.Module], apart: Collection[int]) -> Part:
    """`apart` holds the ids of the objects that have parts of their own."""

    def refiller(lent: LentState) -> Refiller:
        tensors = (t for module in modules for t in (*module.parameters(), *module.buffers()))
        return Refiller({*filter(None, map(address_of, tensors))}, apart, lent)

    def put(state: Any, lent: LentState) -> None:
        if refiller(lent).refill(value, state) is not value and not isinstance(value, tuple):
            if not isinstance(value, torch.Tensor):
                raise ValueError(f"it was another {type(state).__qualname__}")
            value.detach().copy_(state)

    if isinstance(value, torch.optim.Optimizer):
        return OptimizerPart(name, value, modules, refiller)
    if getattr(type(value), "state_dict", None) is torch.amp.GradScaler.state_dict:
        return _ScalerPart(name, value)
    if accessors := _accessors_of(value):
        get, restore = accessors
        return _PlainPart(name, get, lambda state, lent: restore(lent.own(state)))
    if isinstance(value, _CONTAINERS) or (
        isinstance(value, tuple) and not any(type(item) in ATOMS for item in value)
    ):
        return _PlainPart(name, lambda: value, put)
    if hasattr(value, "__dict__") and not isinstance(value, type | types.FunctionType):
        return AttributesPart(name, value, refiller)
    raise ArgumentError(
        f"attach cannot restore '{name}', a {type(value).__qualname__}. It takes objects that can "
        "be changed in place, such as models, tensors, dicts and lists; put a number in a dict"
    )


def _accessors_of(value: Any) -> tuple[Callable[[], Any], Callable[[Any], object]] | None:
    if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return value.state_dict, value.load_state_dict
    if isinstance(value, torch.Generator):
        return value.get_state, value.set_state
    if isinstance(value, random.Random):
        return value.getstate, value.setstate
    if isinstance(value, np.random.RandomState):
        return value.get_state, value.set_state
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return lambda: bits.state, lambda state: setattr(bits, "state", state)
    return None
