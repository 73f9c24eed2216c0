"""Makes the cache key of a function that has a `version`.

Users give many functions the version "1", and call one function with several settings. So the key
also holds the function's code, and the values that it refers to. It must be the same in every
program and rank, so it leaves out what a function only counts or logs with.
"""

import contextlib
import enum
import functools
import hashlib
import inspect
import os
import pickle
from collections.abc import Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from headrace.errors import ArgumentError
from headrace.mapping._usage import Usage

_MAX_DEPTH = 10
_MAX_HASHED_VALUES = 2**24
_SCALARS = (type(None), bool, int, float, str, bytes, np.generic)
_SETTINGS = (*_SCALARS, list, tuple, np.ndarray, enum.Enum, PurePath)


def version_key(function: Any, version: Any) -> str | None:
    if version is None:
        return None
    if not isinstance(version, str | int | float) or isinstance(version, bool):
        raise ArgumentError(f"version must be a string, such as '1', not {version!r}")
    description = [str(version), Describer().describe(function, None)]
    return _digest(repr(description).encode(errors="backslashreplace"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Describer:
    """Gives each value a form whose repr is the same in every program."""

    def __init__(self) -> None:
        self._depth = 0
        self._seen: dict[tuple[int, int], tuple[int, Any, Any]] = {}

    def describe(self, value: Any, usage: Usage | None, name: str = "") -> Any:
        """`usage` is that of the function which refers to `value`, as `name`."""
        if (
            isinstance(value, str | PurePath)
            and usage
            and usage.writes_files
            and os.path.isabs(value)
        ):
            return None
        if isinstance(value, _SCALARS):
            return value
        key = id(value), 0 if isinstance(value, FunctionType) else id(usage)
        if key in self._seen:
            return "as before", self._seen[key][0]
        if self._depth == _MAX_DEPTH:
            return None
        self._seen[key] = len(self._seen), value, usage  # Holding both keeps their ids in use.
        self._depth += 1
        try:
            return self._describe_new(value, usage, name)
        finally:
            self._depth -= 1

    def _describe_new(self, value: Any, usage: Usage | None, name: str) -> Any:
        if isinstance(value, list | tuple):
            return [self.describe(item, usage) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(Describer().describe(item, usage)) for item in value)
        if isinstance(value, Mapping):
            keys = value.keys() & usage.texts if usage and name in usage.keyed else value
            return [(key, self.describe(value[key], usage)) for key in sorted(keys, key=repr)]
        if isinstance(value, functools.partial):
            return self._function(value.func, usage, value.args, value.keywords)
        if isinstance(value, FunctionType | MethodType):
            return self._function(value, usage, (), {})
        if isinstance(value, PurePath | enum.Enum):
            return str(value)
        if hasattr(value, "__array__") and not isinstance(value, type):
            with contextlib.suppress(Exception):
                return _array(np.asarray(value)), _array(np.asarray(getattr(value, "index", 0)))
        if isinstance(inspect.getattr_static(type(value), "__call__", None), FunctionType):
            return self._function(value.__call__, usage, (), {})
        if not hasattr(value, "__dict__") and not hasattr(value, "__slots__"):
            with contextlib.suppress(Exception):
                return _digest(pickle.dumps(value))  # Such as a date, a range or a pattern.
        return self._attributes(
            value, usage, whole=not name or bool(usage and name in usage.passed)
        )

    def _function(
        self, function: Any, usage: Usage | None, given: Any, named: Mapping[str, Any]
    ) -> Any:
        plain = function.__func__ if isinstance(function, MethodType) else function
        if not isinstance(plain, FunctionType):
            return self.describe([function, given, named], usage)
        own = Usage(plain)
        described = [plain.__qualname__, self.describe(given, own)]
        described += [(name, self.describe(named[name], own, name)) for name in sorted(named)]
        if plain is not function:
            described.append(self._attributes(function.__self__, own, whole=True))
        if usage is not None and own.module != usage.module:
            return described
        values = {name: plain.__globals__.get(name) for name in own.globals}
        for name, cell in zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable may not have been assigned yet.
                values[name] = cell.cell_contents
        for code in own.codes:
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            described.append((code.co_code, code.co_names, Describer().describe(constants, None)))
        described += [
            self.describe(values[name], own, name) for name in sorted(values.keys() - own.written)
        ]
        return described, self.describe([plain.__defaults__, plain.__kwdefaults__], own)

    def _attributes(self, value: Any, usage: Usage | None, whole: bool) -> Any:
        """Describes the attributes that the code names. For an object that is used `whole`, such as
        a tokenizer or a config that is passed on, it adds all public settings."""
        title = getattr(value, "__qualname__", type(value).__qualname__)
        if usage is None:
            return title
        names = set(usage.names)
        if whole and not isinstance(value, ModuleType):
            settings = getattr(value, "__dict__", {}).items()
            names |= {n for n, item in settings if isinstance(item, _SETTINGS) and n[0] != "_"}
        chosen = []
        for name in sorted(names - usage.written):
            item = inspect.getattr_static(value, name, None)
            if isinstance(item, MemberDescriptorType) and not isinstance(value, type):
                item = getattr(value, name, None)
            if item is not None and (
                isinstance(item, _SCALARS) or not isinstance(value, ModuleType)
            ):
                chosen.append((name, self.describe(item, usage, name)))
        return title, chosen


def _array(array: Any) -> Any:
    """A very large array is known by evenly spaced values."""
    sample = array.flat[:: array.size // _MAX_HASHED_VALUES + 1]
    if array.dtype == object:
        return array.shape, _digest(repr([v for v in sample if isinstance(v, _SCALARS)]).encode())
    return array.shape, array.dtype.str, _digest(sample.tobytes())
