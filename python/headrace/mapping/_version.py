"""Makes the cache key of a function that has a `version`.

Users give many functions the version "1", and call one function with several settings. So the key
also holds the function's name and code, and the plain values that it refers to. It must be the same
in every program and rank, so it leaves out what a function only counts or logs with.
"""

import dis
import functools
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from headrace.errors import ArgumentError

_MUTATORS = frozenset({"add", "append", "extend", "insert", "pop", "setdefault", "update"})
_STORES = frozenset({"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL"})
_MAX_DEPTH = 6


def version_key(function: Any, version: Any) -> str | None:
    if version is None:
        return None
    if not isinstance(version, str | int | float) or isinstance(version, bool):
        raise ArgumentError(f"version must be a string, such as '1', not {version!r}")
    description = [str(version), _describe(function, None, _MAX_DEPTH)]
    return hashlib.sha256(repr(description).encode(errors="backslashreplace")).hexdigest()


class _Usage:
    """What a function's code, with that of its inner functions, reads and writes."""

    def __init__(self, function: FunctionType) -> None:
        codes = list(_codes(function.__code__))
        steps = [step for code in codes for step in dis.get_instructions(code)]
        constants = [c for code in codes for c in code.co_consts if not isinstance(c, CodeType)]
        names = {name for code in codes for name in code.co_names}
        self.module = function.__module__
        self.written = {step.argval for step in steps if step.opname in _STORES}
        self.read = (names | {c for c in constants if isinstance(c, str)}) - self.written
        self.globals = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        self.mutates = not names.isdisjoint(_MUTATORS)
        self.code = [(code.co_code, code.co_names) for code in codes], _plain(tuple(constants))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _plain(value: Any) -> Any:
    """Returns a form of `value` whose repr is the same in every program, or None if it has none."""
    if isinstance(value, str | PurePath):
        return None if os.path.isabs(value) else str(value)
    if isinstance(value, bool | int | float | bytes | np.generic):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_plain(item)) for item in value)
    if isinstance(value, dict):
        return sorted(repr(_plain(item)) for item in value.items())
    return None


def _describe(value: Any, usage: _Usage | None, depth: int) -> Any:
    """`usage` is that of the function which refers to `value`."""
    if depth == 0:
        return None
    if isinstance(value, functools.partial):
        given = [value.func, *value.args, *sorted(value.keywords.items())]
        return [_describe(item, usage, depth - 1) for item in given]
    if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        own = _Usage(value.__func__)
        return _describe(value.__func__, usage, depth), _attributes(value.__self__, own, depth)
    if isinstance(value, FunctionType):
        foreign = usage is not None and value.__module__ != usage.module
        return value.__qualname__ if foreign else _describe_function(value, depth)
    if isinstance(value, list | set | dict) and usage is not None and usage.mutates:
        return None
    if isinstance(value, list | tuple) and any(map(callable, value)):
        return [_describe(item, usage, depth - 1) for item in value]
    if isinstance(value, Mapping) and usage is not None and not usage.read.isdisjoint(value):
        return _plain({key: value[key] for key in usage.read.intersection(value)})
    if (plain := _plain(value)) is not None:
        return plain
    if isinstance(getattr(type(value), "__call__", None), FunctionType):  # noqa: B004
        return _describe(value.__call__, usage, depth)
    return getattr(value, "__qualname__", None) or _attributes(value, usage, depth)


def _describe_function(function: FunctionType, depth: int) -> Any:
    usage = _Usage(function)
    values = {name: function.__globals__.get(name) for name in usage.globals}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            continue  # The variable has not been assigned yet.
    values.update(function.__kwdefaults__ or {})
    referred = [values[name] for name in sorted(values.keys() - usage.written)]
    referred += function.__defaults__ or ()
    return function.__qualname__, usage.code, [_describe(v, usage, depth - 1) for v in referred]


def _attributes(value: Any, usage: _Usage | None, depth: int) -> Any:
    """Describes the attributes that the code names. For a callable object, such as a tokenizer, it
    adds all public settings."""
    if usage is None or isinstance(value, type(os)):
        return None
    chosen = {
        name: _describe(item, usage, depth - 1)
        for name, item in getattr(value, "__dict__", {}).items()
        if name in usage.read
        or (
            callable(value)
            and isinstance(item, str | int | float)
            and not name.startswith("_")
            and name not in usage.written
        )
    }
    return type(value).__qualname__, sorted(chosen.items())
