"""Finds the random generators that a dataset can reach, other than the global ones."""

import gc
import itertools
import sys
from collections import deque
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from headrace.mapping import _generators
from headrace.mapping._libraries import is_installed, package_of

_MAX_OBJECTS = 10_000
_MAX_ITEMS = 64
"""A longer list holds data. The nearest objects come first, so a large dataset costs no more."""


def held_generators(dataset: Any) -> list[Any]:
    found, pending, seen = [], deque([dataset]), {id(dataset): dataset}
    while pending:
        value = pending.popleft()
        if _generators.is_generator_type(type(value)):
            found += [value] if _generators.is_private(value) else []
        elif len(seen) < _MAX_OBJECTS:
            parts = {id(part): part for part in _parts_of(value) if id(part) not in seen}
            seen |= parts
            pending += parts.values()
    return found


def _parts_of(value: Any) -> Iterable[Any]:
    """It goes by the type, as a proxy may answer `isinstance` in any way."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        return ()
    if kind is FunctionType:
        return _used_by(value)
    if issubclass(kind, type):
        return [*value.__bases__, *vars(value).values()]
    if kind in (list, tuple, set):
        return itertools.islice(value, _MAX_ITEMS)
    if kind is dict:
        return list(itertools.islice(value.values(), 16 * _MAX_ITEMS))
    return gc.get_referents(value)[: 16 * _MAX_ITEMS]


def _used_by(function: FunctionType) -> list[Any]:
    """The variables of libraries are left out, since they lead to all that is loaded."""
    code = function.__code__
    if is_installed(code.co_filename) or package_of(function.__module__ or "") in (
        sys.stdlib_module_names
    ):
        return []
    used = [function.__globals__.get(name) for name in code.co_names]
    modules = [vars(it) for it in used if type(it) is ModuleType]
    attributes = [module.get(name) for module in modules for name in code.co_names]
    return [*used, *attributes, function.__closure__, function.__defaults__]
