"""Finds unattached copies of attached weights, which a recovery would take from trained ones."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import torch

from headrace._private_sharding import is_dtensor, local_of
from headrace.train._hazards.fingerprints import CONTAINERS, fingerprint, items_of, sample
from headrace.train._hazards.inventory import Entry
from headrace.train._hazards.shards import is_freed, showing_shards
from headrace.train._hazards.user_code import is_a
from headrace.train._sharding.layouts import Layout


def copies_among(
    entries: Iterable[Entry], attached: Collection[Any]
) -> dict[Entry, tuple[int, Any]]:
    """The entries that equal attached weights now, each with a mark of the tensor that does."""
    modules = [it for it in attached if is_a(it, torch.nn.Module)]
    originals = [p for it in modules for p in it.parameters()]
    originals += [it for it in attached if is_a(it, torch.Tensor)]
    own = set(map(id, originals))
    by_shape: dict[Any, list[torch.Tensor]] = {}
    layouts: dict[Any, set[Layout]] = {}
    for weight in filter(_is_readable, originals):
        by_shape.setdefault(local_of(weight).shape, []).append(local_of(weight))
        if is_dtensor(weight):
            layouts.setdefault(weight.shape, set()).add(Layout.of(weight))
    prints: dict[Any, set[Any]] = {}
    shared = {weight.data_ptr() for weights in by_shape.values() for weight in weights}

    def mark_of(part: torch.Tensor) -> Any:
        if part.shape not in by_shape or part.data_ptr() in shared:
            return None
        if part.shape not in prints:
            prints[part.shape] = set(map(fingerprint, by_shape[part.shape]))
        mark = fingerprint(part)
        # Zeros and ones are equal without being copies.
        return mark if mark in prints[part.shape] and not _is_filler(part) else None

    found = {}
    for entry in entries:
        is_layer = entry.is_layer and is_a(entry.value, torch.nn.Module)
        for tensor in [] if is_layer else _tensors_of(entry.value):
            parts = () if id(tensor) in own else _local_parts(tensor, layouts.get(tensor.shape, ()))
            if mark := next(filter(None, map(mark_of, parts)), None):
                found[entry] = id(tensor), mark
                break
    return found


def _local_parts(tensor: torch.Tensor, layouts: Iterable[Layout]) -> Iterator[torch.Tensor]:
    """What this rank can compare. A whole tensor may be a gathered copy of a sharded weight."""
    yield local_of(tensor)
    for layout in () if is_dtensor(tensor) else layouts:
        yield local_of(layout.cut(tensor)).contiguous()


def _tensors_of(value: Any) -> list[torch.Tensor]:
    if is_a(value, torch.nn.Module):
        with showing_shards([value]):
            held = sample(list(value.parameters()))
    elif is_a(value, CONTAINERS):
        held = items_of(value)
    else:
        held = [value]
    return [*filter(_is_readable, held)]


def _is_readable(value: Any) -> bool:
    if is_a(value, torch.Tensor):
        value = local_of(value)
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_meta or is_freed(value))
    )


def _is_filler(tensor: torch.Tensor) -> bool:
    return set(tensor.detach().reshape(-1)[:64].tolist()) <= {0, 1}
