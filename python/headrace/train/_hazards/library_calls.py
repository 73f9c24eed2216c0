"""What a call of code that the user did not write does to its arguments, judged by its name."""

from types import BuiltinFunctionType, FunctionType, ModuleType

import numpy as np
import torch

from headrace.train._hazards.effects import Effects
from headrace.train._hazards.fingerprints import CONTAINERS
from headrace.train._hazards.inventory import is_metric
from headrace.train._hazards.memory_model import CLOCK, TRAINED, Fields, Value
from headrace.train._hazards.user_code import is_a

_CLOCKS = {
    "time",
    "time_ns",
    "perf_counter",
    "perf_counter_ns",
    "monotonic",
    "process_time",
    "now",
    "elapsed_time",
}
_SAVES = {"save", "savez", "save_file", "save_pretrained"}
_RESETS = {"reset", "clear", "zero_"}
_REPLACES = {
    *("copy_", "fill_", "fill", "normal_", "uniform_", "random_", "bernoulli_"),
    *("load_state_dict", "manual_seed", "seed", "set_state", "setstate", "set_epoch"),
}
_CHANGES = {
    *(
        "add",
        "append",
        "appendleft",
        "extend",
        "insert",
        "pop",
        "popleft",
        "remove",
        "discard",
        "sort",
    ),
    *(
        "step",
        "step_update",
        "update",
        "update_parameters",
        "add_param_group",
        "zero_grad",
        "shuffle",
    ),
}
_SAME = {"detach", "to_local", "iter", "list", "tuple", "reversed", "sorted", "tqdm", "values"}
_VIEWS = {
    *("parameters", "named_parameters", "buffers", "named_buffers", "state_dict", "view"),
    *("modules", "named_modules", "children", "named_children"),
}
_NOT_INSTANCES = (ModuleType, type, FunctionType, BuiltinFunctionType)
_DATA = (torch.Tensor, np.ndarray, *CONTAINERS)


def mutates(name: str) -> bool:
    return (
        name in _CHANGES
        or name in _RESETS
        or name in _REPLACES
        or (name.endswith("_") and not name.endswith("__"))
    )


def forward(effects: Effects, module: Value, arguments: list[Value]) -> Value:
    memory = effects.memory
    given = memory.labels(*arguments)
    effects.touch(module, given)
    if any(map(is_metric, memory.objects(module.objects))):
        # It adds the batch to its sums, and returns the value for that batch alone.
        effects.change(Value(module.objects), given)
        return Value(labels=given)
    return Value(labels=given | memory.labels(module))


def call(effects: Effects, name: str, owner: Value, arguments: list[Value]) -> Value:
    """`owner` is a method's object, or else the callee."""
    memory = effects.memory
    owners = memory.objects(owner.objects)
    if result := _special_call(effects, name, owner, arguments):
        return result
    if owners and all(is_a(it, _NOT_INSTANCES) for it in owners):
        if view := _iterator(effects, name, arguments):
            return view
        if not arguments or not (name.endswith("_") or name == "shuffle"):
            return _plain_call(effects, Value(), arguments)
        owner, *arguments = arguments
    elif view := _view(effects, name, owner, arguments):
        return view
    if name == "shuffle" and arguments:
        effects.change(arguments[0], memory.labels(owner))
    if mutates(name):
        _change(effects, name, owner, arguments)
        if name.endswith("_"):
            return owner
    return _plain_call(effects, owner, arguments)


def _special_call(
    effects: Effects, name: str, owner: Value, arguments: list[Value]
) -> Value | None:
    """Handles the calls that make a result of the run, and those that tell the time or a size."""
    memory = effects.memory
    owners = memory.objects(owner.objects)
    given = memory.labels(*arguments)
    if any(it is effects.ctx for it in owners):
        if name not in ("sum", "gather", "epochs", "batches", "attach"):
            effects.reach(f"ctx.{name}", given)
        return Value(labels=given)
    if name in ("backward", "grad"):
        effects.reach("the loss", given | memory.labels(owner))
    elif name in _SAVES and (name != "save" or any(it is torch or it is np for it in owners)):
        effects.reach("a saved file", given | memory.labels(owner))
    elif name in _CLOCKS:
        return Value(labels=frozenset([CLOCK]))
    return Value(labels=given - {TRAINED}) if name == "len" else None


def _iterator(effects: Effects, name: str, arguments: list[Value]) -> Value | None:
    if name == "zip" or (name == "enumerate" and arguments):
        columns = (
            arguments
            if name == "zip"
            else [Value(labels=effects.memory.labels(*arguments[1:])), arguments[0]]
        )
        return effects.memory.interned(Fields(tuple(columns), zipped=True))
    return arguments[0] if name in _SAME and arguments else None


def _view(effects: Effects, name: str, owner: Value, arguments: list[Value]) -> Value | None:
    memory = effects.memory
    if name in _SAME:
        return owner
    if name == "items":
        return memory.interned(Fields((Value(), owner), zipped=True))
    if name == "get" and arguments:
        return memory.element(owner, memory.constant(arguments[0])).join(
            Value(labels=memory.labels(*arguments))
        )
    if name in ("size", "dim"):
        return Value()
    if name in _VIEWS:
        live = frozenset(map(id, memory.objects(owner.objects)))
        return Value(within=live | owner.within, labels=owner.labels | memory.labels(*arguments))
    return None


def _change(effects: Effects, name: str, owner: Value, arguments: list[Value]) -> None:
    replaces = name in _REPLACES
    for live in effects.memory.objects(owner.objects):
        # A scheduler that is told the epoch does not count by itself.
        scheduler = is_a(live, torch.optim.lr_scheduler.LRScheduler) and not hasattr(
            live, "patience"
        )
        replaces |= bool(scheduler and arguments) or (name == "update" and type(live) is dict)
    replaces = name in _RESETS or (replaces and not effects.only_resets)
    effects.change(owner, effects.memory.labels(*arguments), replaces)


def _plain_call(effects: Effects, owner: Value, arguments: list[Value]) -> Value:
    memory = effects.memory
    labels = memory.labels(owner, *arguments)
    for value in (owner, *arguments):
        objects = [it for it in memory.objects(value.objects) if not is_a(it, _DATA)]
        effects.touch(Value(frozenset(map(id, objects))), labels & {CLOCK, TRAINED})
    return Value(labels=labels)
