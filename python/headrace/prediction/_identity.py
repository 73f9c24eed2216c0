"""Texts that stand for a function or a config, and that are the same in every program."""

import functools
import hashlib
import inspect
import sys
import uuid
from types import FunctionType
from typing import Any

from headrace.mapping._twin import TwinUnpickler, closing_files
from headrace.mapping._usage import Usage
from headrace.mapping._version import Describer
from headrace.train import _config

_MAPPED = {("headrace.mapping._function", "Function"), ("headrace.samples._reader", "Reader")}


def of_functions(*functions: Any) -> str:
    """It covers their code, and the values that the code refers to."""
    parts = list(functions)
    for function in functions:
        if isinstance(function, type):
            parts += _methods_of(function, function.__module__).values()
        if isinstance(function, functools.partial):
            # The key of a partial has only the names of functions from other modules.
            parts += filter(callable, function.args)
    return hashlib.sha256(ascii(_WithMethods().describe(parts, None)).encode()).hexdigest()


class _WithMethods(Describer):
    """A function has no version here, so it also follows the classes and the wrapped functions of
    the function's own module."""

    def __init__(self) -> None:
        super().__init__()
        # An object is described once for each usage, so equal usages must be the same object.
        self._usage_of = functools.cache(Usage)

    def _describe_new(self, value: Any, usage: Usage | None, name: str) -> Any:
        described = super()._describe_new(value, usage, name)
        if usage is None or type(value) in (FunctionType, list, tuple, dict):
            return described
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return described, self.describe(wrapped, usage)
        methods = _methods_of(value if isinstance(value, type) else type(value), usage.module)
        if isinstance(value, type):
            return described, [self.describe(it, usage) for it in methods.values()]
        if not methods or not (callable(value) or methods.keys() & usage.names):
            return described
        used = [self._attributes(value, self._usage_of(it), whole=False) for it in methods.values()]
        return described, self.describe(type(value), usage), used

    def _attributes(self, value: Any, usage: Usage | None, whole: bool) -> Any:
        described = super()._attributes(value, usage, whole)
        torch = sys.modules.get("torch")
        if usage is None or torch is None or not isinstance(value, torch.nn.Module):
            return described
        # `make` may call eval() on the program's own model, so its mode counts with its weights.
        title, chosen = described
        return title, [it for it in chosen if it[0] != "training"]


def _methods_of(kind: type, module: str) -> dict[str, FunctionType]:
    """Returns those that were written in `module`, inherited ones included."""
    members = {
        name: member.__func__ if isinstance(member, staticmethod | classmethod) else member
        for base in reversed(kind.__mro__)
        if base.__module__ == module
        for name, member in vars(base).items()
    }
    return {name: it for name, it in sorted(members.items()) if isinstance(it, FunctionType)}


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
