"""Finds unattached copies of attached weights, which a recovery would take from trained ones."""

from collections.abc import Collection, Iterable
from typing import Any

import torch

from headrace.train._hazards.fingerprints import CONTAINERS, fingerprint, items_of, sample
from headrace.train._hazards.inventory import Entry
from headrace.train._hazards.user_code import is_a


def copies_among(
    entries: Iterable[Entry], attached: Collection[Any]
) -> dict[Entry, tuple[int, Any]]:
    """The entries that equal attached weights now, each with a mark of the tensor that does."""
    modules = [it for it in attached if is_a(it, torch.nn.Module)]
    originals = [p for it in modules for p in it.parameters()]
    originals += [it for it in attached if is_a(it, torch.Tensor)]
    own = set(map(id, originals))
    by_shape: dict[Any, list[torch.Tensor]] = {}
    for weight in filter(_is_plain, originals):
        by_shape.setdefault(weight.shape, []).append(weight)
    prints: dict[Any, set[Any]] = {}
    shared = {weight.data_ptr() for weights in by_shape.values() for weight in weights}
    found = {}
    for entry in entries:
        is_layer = entry.is_layer and is_a(entry.value, torch.nn.Module)
        for tensor in [] if is_layer else _tensors_of(entry.value):
            if id(tensor) in own or tensor.shape not in by_shape or tensor.data_ptr() in shared:
                continue
            if tensor.shape not in prints:
                prints[tensor.shape] = set(map(fingerprint, by_shape[tensor.shape]))
            # Zeros and ones are equal without being copies.
            if (mark := fingerprint(tensor)) in prints[tensor.shape] and not _is_filler(tensor):
                found[entry] = id(tensor), mark
                break
    return found


def _tensors_of(value: Any) -> list[torch.Tensor]:
    if is_a(value, torch.nn.Module):
        held = sample(list(value.parameters()))
    elif is_a(value, CONTAINERS):
        held = items_of(value)
    else:
        held = [value]
    return [*filter(_is_plain, held)]


def _is_plain(value: Any) -> bool:
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not value.is_meta
    )


def _is_filler(tensor: torch.Tensor) -> bool:
    return set(tensor.detach().reshape(-1)[:64].tolist()) <= {0, 1}
