"""Which objects and attributes a snapshot of the attached state covers."""

import functools
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np
import torch

from headrace.train._hazards.fingerprints import CONTAINERS, SCALARS, items_of
from headrace.train._hazards.user_code import attributes_of, is_a, is_users, words_of

_MODULE_INTERNALS = frozenset(vars(torch.nn.Module()))
_ALL_ATTRIBUTES = ("__dict__", "vars", "asdict", "getattr")


def saved_ids(attached: Iterable[Any]) -> set[int]:
    """The ids of the attached objects, and of the parts of them that a variable may refer to."""
    objects = list(attached)
    for value in list(objects):
        if is_a(value, torch.nn.Module):
            objects += [*value.modules(), *value.parameters(), *value.buffers()]
        elif is_a(value, torch.optim.Optimizer):
            objects += [it for group in value.param_groups for it in (group, *group["params"])]
        elif is_a(value, CONTAINERS):
            objects += items_of(value)
        elif is_users(type(value)):
            unsaved = unsaved_attributes(value)
            objects += [it for name, it in attributes_of(value).items() if name not in unsaved]
    return {id(it) for it in objects if not is_a(it, SCALARS)}


def unsaved_attributes(owner: Any) -> dict[str, Any]:
    """For a module or an attached object. An attribute counts as saved if the methods that save and
    restore its owner mention it."""
    kind: type = type(owner)
    attributes, saved = attributes_of(owner), _saved_words(kind)
    if is_a(owner, torch.nn.Module):
        # Python renames a class's own attributes that begin so. These are the likes of FSDP's.
        saved |= _MODULE_INTERNALS | {name for name in attributes if name.startswith("__")}
    elif not saved:
        return {name: held for name, held in attributes.items() if not _is_plain(held)}
    if not saved.isdisjoint(_ALL_ATTRIBUTES):
        return {}
    return {name: held for name, held in attributes.items() if name not in saved}


def _is_plain(value: Any, depth: int = 3) -> bool:
    if is_a(value, CONTAINERS):
        return depth == 0 or all(_is_plain(it, depth - 1) for it in items_of(value))
    return is_a(value, (*SCALARS, torch.Tensor, np.ndarray))


@functools.lru_cache(maxsize=1024)
def _saved_words(kind: type) -> frozenset[str]:
    names = ["state_dict", "load_state_dict", "get_extra_state", "set_extra_state"]
    words: set[str] = set()
    for name in names:
        for method in (vars(base).get(name) for base in kind.__mro__):
            if isinstance(method, FunctionType) and is_users(method):
                names += words_of(method.__code__) - words
                words |= words_of(method.__code__)
            elif method and name == "state_dict" and not issubclass(kind, torch.nn.Module):
                words.add("__dict__")
    return frozenset(words)
