"""Turns a config into plain values by path, which are the same in every process."""

import collections
import contextlib
import copy
import dataclasses
import functools
import hashlib
import numbers
import os
import types
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from typing import Any

import numpy as np

from headrace import _native
from headrace.dataset import Dataset
from headrace.loader import Loader
from headrace.train import _metrics

ABSENT: Any = object()
"""Stands for the value of a key that a config does not have."""

_MAX_LIST_ITEMS = 32
_MAX_ITEMS = 1000
_MAX_DEPTH = 20
_MAX_VISITS = 100_000
_SCALARS = (type(None), bool, int, float, str)

# The state of these modules' objects differs between processes, and is no setting.
_VOLATILE_MODULES = ("tempfile", "random", "numpy.random", "logging", "weakref", "multiprocessing")
_PRINTABLE_MODULES = ("builtins", "datetime", "decimal", "fractions", "uuid", "numpy.dtypes")


def flatten(config: Any, skipped: tuple[type, ...] = ()) -> _metrics.Native:
    """Returns the values as a run's folder records them, without those of the `skipped` types.

    An object is described by its class and attributes. A large value becomes a digest.
    """
    values = dict(_Walk(skipped).leaves(config, "", ()))
    native: _metrics.Native = _native.without_secrets(_metrics.to_native(values))
    return native


def with_values(config: Any, values: Mapping[str, Any]) -> Any:
    """Returns a copy of `config` that has `values` at their paths, and lacks those that are
    `ABSENT`. An object that cannot be changed so becomes a dict of its recorded values."""
    changed = _with_values(config, values)
    return {} if changed is ABSENT else changed


def _with_values(config: Any, values: Mapping[str, Any]) -> Any:
    if not values:
        return config
    parts = _parts_of(config)
    if "" in values or parts is None:
        merged = {**_metrics.from_native(flatten(config)), **values}
        kept = {path: value for path, value in merged.items() if value is not ABSENT}
        return kept[""] if kept.keys() == {""} else kept or ABSENT
    left = dict(values)
    for key in sorted(parts, key=lambda key: -len(str(key))):
        own = [path for path in left if path == str(key) or path.startswith(f"{key}/")]
        inner = {path[len(str(key)) + 1 :]: left.pop(path) for path in own}
        parts[key] = _with_values(parts[key], inner)
    # Shorter paths come first, which puts a list's positions in order.
    for path, value in sorted(left.items(), key=lambda it: (len(it[0].split("/")[0]), it[0])):
        *above, last = path.split("/")
        functools.reduce(lambda it, key: it.setdefault(key, {}), above, parts)[last] = value
    return _rebuilt(config, parts)


def _rebuilt(value: Any, parts: dict[Any, Any]) -> Any:
    kept = {key: part for key, part in parts.items() if part is not ABSENT}
    if not kept:
        return ABSENT
    if type(value) in (list, tuple):
        return type(value)(kept.values())
    if isinstance(value, tuple) and hasattr(value, "_make") and kept.keys() == parts.keys():
        with contextlib.suppress(TypeError):
            return value._make(kept.values())
    if not isinstance(value, Mapping) and kept.keys() <= getattr(value, "__dict__", {}).keys():
        rebuilt = copy.copy(value)
        for key in parts.keys() - kept.keys():
            vars(rebuilt).pop(key, None)
        vars(rebuilt).update(kept)
        return rebuilt
    return kept


class _Walk:
    def __init__(self, skipped: tuple[type, ...]) -> None:
        self._skipped = skipped
        self._visits = 0

    def leaves(self, value: Any, path: str, above: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
        if isinstance(value, self._skipped):
            return
        self._visits += 1
        too_far = len(above) > _MAX_DEPTH or self._visits > _MAX_VISITS
        leaf = ABSENT
        try:
            leaf = self._leaf(value, above)
            stop = leaf is not ABSENT or too_far or any(value is it for it in above)
            parts = None if stop else _parts_of(value)
        except Exception:
            # Describing a config must never keep it from running.
            parts = None
        if parts is None:
            yield path, f"<{type(value).__name__}>" if leaf is ABSENT else leaf
            return
        inner = [
            leaf
            for key, part in sorted(
                ((self._text(key, above), part) for key, part in parts.items()),
                key=lambda item: item[0],
            )
            for leaf in self.leaves(part, f"{path}/{key}" if path else key, (*above, value))
        ]
        if above and len(inner) > _MAX_ITEMS:
            inner = [(path, _digest(type(value).__name__, repr(inner).encode()))]
        elif above and not isinstance(value, Mapping | list | tuple):
            inner.append((path, f"<{type(value).__name__}>"))
        yield from inner

    def _text(self, value: Any, above: tuple[Any, ...]) -> str:
        if type(value) in _SCALARS:
            return str(value)
        return ",".join(str(leaf) for _, leaf in self.leaves(value, "", (*above, None)))

    def _leaf(self, value: Any, above: tuple[Any, ...]) -> Any:
        """Returns `ABSENT` for a value that has parts."""
        if isinstance(value, Set):
            text = ", ".join(sorted(self._text(item, (*above, value)) for item in value))
            return f"{{{text}}}" if len(value) <= _MAX_ITEMS else _digest("set", text.encode())
        if above and type(value) in (dict, list, tuple) and not value:
            return repr(value)
        if above and isinstance(value, dict) and len(value) > _MAX_ITEMS:
            keys = sorted(value, key=str)[:: len(value) // _MAX_ITEMS]
            texts = [self._text((key, value[key]), (*above, value)) for key in keys]
            return _digest("dict", repr([len(value), texts]).encode())
        if isinstance(value, list | tuple) and len(value) > _MAX_LIST_ITEMS:
            if not all(type(item) in _SCALARS for item in value):
                sample = value[:: -(-len(value) // _MAX_ITEMS)]
                value = [len(value), *(self._text(item, (*above, value)) for item in sample)]
            return _digest("list", repr(list(value)).encode())
        return _plain(value)


def _plain(value: Any) -> Any:
    """Describes a value that has no parts, or returns `ABSENT`."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytes | bytearray):
        return _digest("bytes", bytes(value))
    if isinstance(value, np.ndarray) or hasattr(type(value), "__dlpack__"):
        return _array(value)
    return _label(value)


def _label(value: Any) -> Any:
    """Describes an object that is known by a name or a text, or returns `ABSENT`."""
    kind = type(value)
    if isinstance(value, Dataset):
        return _digest("Dataset", repr(value).encode())
    if isinstance(value, type | types.ModuleType | types.BuiltinFunctionType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        return _function(value)
    volatile = tuple(f"{name}." for name in _VOLATILE_MODULES)
    if f"{kind.__module__}.".startswith(volatile) or kind.__name__ == "Generator":
        return f"<{kind.__name__}>"
    if isinstance(value, Mapping | list | tuple | types.MethodType) or hasattr(value, "__dict__"):
        return ABSENT
    if kind.__module__ in (*_PRINTABLE_MODULES, "torch"):
        text = str(value)
        return f"<{kind.__name__}>" if " at 0x" in text else text
    return ABSENT


def _array(value: Any) -> Any:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    array = np.asarray(value)
    if array.ndim == 0:
        return _plain(array.item())
    if array.dtype.hasobject:
        return f"<array of {array.size} objects>"
    # A large array is sampled, since it may be a file that is larger than memory.
    sample = array.flat[:: max(array.size // 2**20, 1)]
    return _digest("array", repr(array.shape).encode() + sample.tobytes())


def _function(function: types.FunctionType) -> str:
    """A function is known by its name. A lambda has none, and a closure's does not tell it from
    its siblings, so their constants count too."""
    if "<" not in function.__qualname__:
        return function.__name__
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    values = [*cells, *(function.__defaults__ or ())]
    if function.__name__ == "<lambda>":
        values += [*function.__code__.co_consts, *function.__code__.co_names]
    scalars = [value for value in values if type(value) in _SCALARS]
    return _digest(function.__name__.strip("<>"), repr(scalars).encode())


def _digest(kind: str, content: bytes) -> str:
    return f"<{kind} {hashlib.blake2b(content, digest_size=6).hexdigest()}>"


def _parts_of(value: Any) -> dict[Any, Any] | None:
    """Returns the items or attributes that hold a value's settings, or None if it has none."""
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, list | tuple | collections.deque):
        return dict(enumerate(value))
    if _plain(value) is not ABSENT:
        return None
    if isinstance(value, Loader):
        return _loader_parts(value)
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if isinstance(value, types.MethodType):
        return {"method": value.__name__, "self": value.__self__}
    if dataclasses.is_dataclass(value):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value) if it.compare}
    return _attributes(value)


def _loader_parts(loader: Loader) -> dict[Any, Any]:
    """A cursor knows only the sizes of the data, so the first rows stand for its values."""
    cursor = loader.state_dict()
    first, again = (repr(flatten(dict(loader.dataset.head()))).encode() for _ in range(2))
    return {
        "files": _digest("files", cursor["fingerprint"].encode()),
        "columns": _digest("columns", repr(loader.dataset.schema).encode()),
        "first_rows": _digest("rows", first) if first == again else "random",
        **{name: cursor[name] for name in ("rows", "shuffle", "seed")},
        **{name: loader._given[name] for name in ("batch_size", "global_batch_size", "drop_last")},
    }


def _attributes(value: Any) -> dict[Any, Any]:
    """Private attributes hold caches and weights. They count only behind a property of the same
    name, or if there are no others."""
    kind = type(value)
    stored = dict(getattr(value, "__dict__", {}))
    for base in (it for it in kind.__mro__ if "__slots__" in vars(it)):
        slots = [k for k, it in vars(base).items() if isinstance(it, types.MemberDescriptorType)]
        stored |= {name: getattr(value, name) for name in slots if hasattr(value, name)}
    if not stored and not hasattr(value, "__dict__"):
        return dict(enumerate(value.__reduce_ex__(4)[1:3]))
    if hasattr(kind, "named_children"):
        stored |= dict(value.named_children())
    public = {
        name: part
        for name, part in stored.items()
        if not isinstance(getattr(kind, name, None), functools.cached_property)
        and (not name.startswith("_") or isinstance(getattr(kind, name[1:], None), property))
    }
    return public or stored
