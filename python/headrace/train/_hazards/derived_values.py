"""Finds variables that were computed from attached state before a loop. A recovery would compute
them again from later state."""

from collections.abc import Collection, Iterable
from typing import Any

import torch

from headrace._private_sharding import is_dtensor
from headrace.train._hazards.call_stack import Frame, Source
from headrace.train._hazards.control_flow import flow_of
from headrace.train._hazards.inventory import Entry
from headrace.train._hazards.loops import Loop
from headrace.train._hazards.user_code import closure_of, is_a, users_function

_RATES = ("param_groups", "get_last_lr")


def derived_among(entries: Iterable[Entry], loop: Loop, attached: Collection[Any]) -> list[Entry]:
    """The numbers and tensors that came from a trained model, or from a rate that has changed."""
    optimizers = [it for it in attached if is_a(it, torch.optim.Optimizer)]
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    trained = {id(p) for group in groups for p in group["params"]}
    models = {
        id(it)
        for it in attached
        if is_a(it, torch.nn.Module) and not trained.isdisjoint(map(id, it.parameters()))
    }
    rates = [float(group["lr"]) for group in groups if "lr" in group]
    found = []
    for entry in entries:
        value = entry.value
        is_tensor = type(value) is torch.Tensor or (is_a(value, torch.Tensor) and is_dtensor(value))
        is_output = is_a(value, float) or (is_tensor and not value.requires_grad)
        if entry.parent is not None or not is_output:
            continue
        origins = [origin for it in _assignments(entry, loop) for origin in it.ancestry()]
        is_old_rate = is_a(value, float) and value not in rates and _is_a_copy(entry, loop)
        if any(_runs_a_model(it, models) for it in origins) or (
            is_old_rate and any(it.expr.name in _RATES for it in origins)
        ):
            found.append(entry)
    return found


def _assignments(entry: Entry, loop: Loop) -> list[Source]:
    """The variable's last assignment between `attach` and the loop, unless the loop has one too."""
    frame = entry.frame
    statements = frame.flow.statements
    end = loop.body.start if frame is loop.frame else frame.index
    if frame is loop.frame and any(statements[it].writes == entry.path for it in loop.body):
        return []
    for index in reversed(range(end)):
        if any(call.name == "attach" for call in statements[index].calls):
            break
        if statements[index].writes == entry.path:
            attaches_later = (it.name == "attach" for s in statements[index:] for it in s.calls)
            return [] if any(attaches_later) else [Source(frame, index, statements[index].value)]
    return []


def _is_a_copy(entry: Entry, loop: Loop) -> bool:
    return all(it.expr.kind == "item" for it in _assignments(entry, loop))


def _runs_a_model(source: Source, models: Collection[int], depth: int = 3) -> bool:
    """Whether it calls a model, or a function or a generator expression of the user's that does."""
    expr, frame = source.expr, source.frame
    if expr.kind == "function":
        inner = Frame(flow_of(expr.value), 0, frame.variables, frame.globals, frame.arguments)
    elif expr.kind != "call":
        return False
    elif id(callee := frame.value(expr.parts[0])) in models:
        return True
    elif (found := users_function(callee)) and not is_a(callee, torch.nn.Module):
        function, bound = found
        arguments = source.arguments(function.__code__, bound)
        flow = flow_of(function.__code__)
        inner = Frame(flow, 0, closure_of(function), function.__globals__, arguments)
    else:
        return False
    return depth > 0 and any(
        _runs_a_model(Source(inner, index, part), models, depth - 1)
        for index, statement in enumerate(inner.flow.statements)
        for part in statement.value.walk()
    )
