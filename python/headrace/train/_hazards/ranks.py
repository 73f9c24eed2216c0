"""Finds ranks that train on the same rows, or on weights of their own."""

from collections.abc import Iterable
from typing import Any, cast

import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from headrace import _native
from headrace.train._hazards import user_code
from headrace.train._hazards.call_stack import Frame, Source
from headrace.train._hazards.control_flow import flow_of
from headrace.train._hazards.fingerprints import fingerprint, sample
from headrace.train._hazards.inventory import methods_of
from headrace.train._hazards.loops import Loop
from headrace.train._hazards.user_code import MISSING, is_a, is_users, words_of

_AVERAGING = {"all_reduce", "broadcast", "all_gather", "sum", "gather", "average_parameters"}
_WEIGHTS = {"parameters", "named_parameters", "state_dict", "param_groups", "weight"}


def same_on_two_ranks(
    native: _native.Context, topic: str, summary: Any, second: int = 1
) -> bool | None:
    """Compares ranks 0 and `second` without waiting. The one that comes first gets None."""
    own = repr(summary).encode()
    native.set(f"hazards/{topic}/{native.rank}", own)
    other = native.get(f"hazards/{topic}/{second - native.rank}", False)
    return None if other is None else other == own


def rows_of(loader: DataLoader[Any]) -> Any:
    """A summary of the rows that a loader gives, or None if it may pick them by rank as it runs."""
    samplers = [loader.sampler, loader.batch_sampler]
    if is_a(loader.dataset, IterableDataset) and not is_users(type(loader.dataset)):
        return None
    if getattr(loader.sampler, "replacement", False):
        return None
    methods = [it for part in (loader.dataset, *samplers) for it in methods_of(type(part))]
    if any("rank" in word.lower() for it in methods for word in words_of(it.__code__)):
        return None
    generators = {id(getattr(it, "generator", None)) for it in samplers}
    return [fingerprint(it, generators, depth=5) for it in (loader.dataset, *samplers)]


def splits_by_rank(loader: DataLoader[Any], world_size: int) -> bool:
    """Whether its sampler gives each rank rows of its own."""
    samplers: list[Any] = [loader.sampler, getattr(loader.batch_sampler, "sampler", None)]
    return any(type(it) is DistributedSampler and it.num_replicas == world_size for it in samplers)


def loader_in(loop: Loop) -> DataLoader[Any] | None:
    """The DataLoader that feeds a loop, or one with the same rows."""
    paths = [it for index in loop.body for it in loop.frame.flow.statements[index].reads]
    if any(path.endswith("world_size") for path in paths) and any(
        path.endswith("rank") for path in paths
    ):
        # The loop may take this rank's share of the batches by itself.
        return None
    for start in [loop.iterable, *loop.draws()]:
        for source in start.ancestry():
            if is_a(source.value, DataLoader):
                return cast(DataLoader[Any], source.value)
            call = source.expr
            if call.kind == "call" and source.frame.value(call.parts[0]) is DataLoader:
                dataset = source.frame.value(call.parts[1])
                if dataset is not MISSING and "sampler" not in "".join(
                    call.value or ["sampler"] * (call.value is None)
                ):
                    return DataLoader(dataset)
    return None


def weights_of(optimizer: torch.optim.Optimizer) -> Any:
    return [
        fingerprint(p) for p in sample([p for it in optimizer.param_groups for p in it["params"]])
    ]


def averages_weights(stack: Iterable[Frame]) -> bool:
    """Whether the program passes weights to a collective, as local SGD does now and then."""
    frames = list(stack)
    seen = {frame.flow for frame in frames}
    for frame in frames:
        for index, statement in enumerate(frame.flow.statements):
            for call in statement.calls:
                if _averages(Source(frame, index, call)):
                    return True
                found = user_code.users_function(frame.value(call.parts[0]))
                if found and (flow := flow_of(found[0].__code__)) not in seen:
                    seen.add(flow)
                    frames.append(
                        Frame(flow, 0, user_code.closure_of(found[0]), found[0].__globals__)
                    )
    return False


def _averages(call: Source) -> bool:
    name, flow = call.expr.name, call.frame.flow
    if name not in _AVERAGING or flow.statements[call.index].kind == "return":
        return False
    if name in ("sum", "gather") and [it.name for it in call.expr.parts[0].parts] != ["ctx"]:
        return False
    if not any(call.index in loop for loop in flow.loops):
        return False
    return any(
        it.expr.name in _WEIGHTS
        for part in call.expr.parts[1:]
        for it in call.part(part).ancestry()
    )
