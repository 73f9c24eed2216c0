"""Texts that stand for a function or a config, and that are the same in every program."""

import contextlib
import functools
import hashlib
import inspect
import io
import pickle
from typing import Any

from headrace.mapping._version import version_key
from headrace.train import _config


def of_function(function: Any) -> str:
    """It covers the code, and the values that the code refers to."""
    parts = [function]
    if isinstance(function, type):
        parts += [it for _, it in sorted(vars(function).items()) if inspect.isfunction(it)]
    if isinstance(function, functools.partial):
        # The key of a partial has only the names of functions from other modules.
        parts += filter(callable, function.args)
    return str(version_key(parts, "predict"))


def of_config(config: Any) -> str:
    return hashlib.sha256(ascii(sorted(_config.flatten(config).items())).encode()).hexdigest()


def of_map(payload: bytes) -> str:
    """`payload` is a map's pickle, from a plan of this program."""
    # A dataset that holds a database, for one, may refuse to be opened twice in a process.
    with contextlib.suppress(Exception):
        mapped = _Unpickler(io.BytesIO(payload.partition(b"\0")[2])).load()
        if isinstance(mapped, _ReaderState):
            return of_function(pickle.loads(mapped.state["dataset"]).__getitem__)
        return of_function(mapped.call)
    return ""


class _ReaderState:
    """Takes the place of `from_torch`'s reader, which would change this process's settings."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("headrace.samples._reader", "Reader"):
            return _ReaderState
        return super().find_class(module, name)
