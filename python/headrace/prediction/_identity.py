"""Texts that stand for a function or a config, and that are the same in every program."""

import functools
import hashlib
import inspect
import uuid
from typing import Any

from headrace.mapping._twin import TwinUnpickler, closing_files
from headrace.mapping._version import version_key
from headrace.train import _config

_MAPPED = {("headrace.mapping._function", "Function"), ("headrace.samples._reader", "Reader")}


def of_functions(*functions: Any) -> str:
    """It covers their code, and the values that the code refers to."""
    parts = list(functions)
    for function in functions:
        if isinstance(function, type):
            parts += [it for _, it in sorted(vars(function).items()) if inspect.isfunction(it)]
        if isinstance(function, functools.partial):
            # The key of a partial has only the names of functions from other modules.
            parts += filter(callable, function.args)
    return str(version_key(parts, "predict"))


def of_config(config: Any) -> str:
    return hashlib.sha256(ascii(sorted(_config.flatten(config).items())).encode()).hexdigest()


def of_map(payload: bytes) -> str:
    """`payload` is the pickle of a map or of `from_torch`, from a plan of this program."""
    state: dict[str, Any] = {}
    try:
        with closing_files():
            state = _StateUnpickler(payload.partition(b"\0")[2]).load().state
            if "dataset" in state:
                return of_functions(TwinUnpickler(state["dataset"]).load().__getitem__)
            call = state["call"]
            return of_functions(TwinUnpickler(call).load() if isinstance(call, bytes) else call)
    except Exception:
        # A dataset that holds a database may refuse to be opened twice in a process, and is then
        # known by its fingerprint alone. A function of which nothing is known equals no other.
        return "" if "dataset" in state else uuid.uuid4().hex


class _State:
    """Takes the place of a mapped function, whose unpickling may change this process's settings."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class _StateUnpickler(TwinUnpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _State if (module, name) in _MAPPED else super().find_class(module, name)
