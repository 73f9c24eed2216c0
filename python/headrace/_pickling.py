"""Pickles the user's functions by value, for other processes of the same Python."""

import contextlib
import importlib
import inspect
import io
import linecache
import marshal
import operator
import sys
import tokenize
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

# Later versions of marshal write equal code differently, by its objects' reference counts.
_MARSHAL_VERSION = 2

_PICKLED_BY_NAME = type, types.FunctionType, types.BuiltinFunctionType

_GLOBAL_GENERATORS = {
    "Random": ("random", "random.__self__"),
    "RandomState": ("numpy.random.mtrand", "rand.__self__"),
    "Generator": ("torch", "default_generator"),
}
"""The module of each and the attributes that lead to it, by the name of its type."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    leases: list[object] | None = None
    note: Callable[[Any], None] | None = None

    def reducer_override(self, value: Any) -> Any:
        reduction = self._reduce(value)
        if self.note is not None and (
            isinstance(value, types.CodeType | types.ModuleType)
            or (reduction is NotImplemented and isinstance(value, _PICKLED_BY_NAME))
        ):
            self.note(value)
        return reduction

    def _reduce(self, value: Any) -> Any:
        # From 3.1.3 on, cloudpickle drops the file's name, and with it a traceback's lines.
        if isinstance(value, types.CodeType):
            code = marshal.dumps(value, _MARSHAL_VERSION)
            lines = _lines_without_file(value)
            return (_load_code, (code, lines)) if lines else (marshal.loads, (code,))
        # cloudpickle knows only plain modules. PyTorch's `backends` and `config` modules are of
        # subclasses, and a function refers to all of them whose names it spells.
        if isinstance(value, types.ModuleType) and type(value) is not types.ModuleType:
            return _module_by_name(value) or super().reducer_override(value)
        # A copy, as behind `from random import uniform`, would escape all seeding.
        if place := place_of_global_generator(value):
            return _attribute_at, place
        if self.leases is not None and hasattr(type(value), "_reduce_for_host"):
            return _reduced_for_host(value, self.leases)
        return super().reducer_override(value)


def _lines_without_file(code: types.CodeType) -> list[str]:
    """Returns the code's source if it is in a notebook's cell, which no other process could read.
    The rest of the cell may hold a secret, and so stays out."""
    # An entry has a size, a time of change, the lines and a name. A cell has no such time.
    entry: tuple[Any, ...] = linecache.cache.get(code.co_filename, ())
    if len(entry) != 4 or entry[1] is not None:
        return []
    lines: list[str] = entry[2][code.co_firstlineno - 1 :]
    count = _last_line(code) - code.co_firstlineno + 1
    # A function can end on lines without instructions, such as a closing bracket, and
    # `inspect.getsource` needs those too. A lambda's block would be the whole statement.
    if code.co_name != "<lambda>":
        with contextlib.suppress(SyntaxError, tokenize.TokenError):
            count = max(count, len(inspect.getblock(lines)))
    return lines[:count]


def _last_line(code: types.CodeType) -> int:
    inner = (_last_line(it) for it in code.co_consts if isinstance(it, types.CodeType))
    return max([code.co_firstlineno, *inner, *(line or 0 for _, _, line in code.co_lines())])


def _load_code(marshalled: bytes, own_lines: list[str]) -> types.CodeType:
    """Adds the lines to those that this process has of the same cell."""
    code: types.CodeType = marshal.loads(marshalled)
    name, first = code.co_filename, code.co_firstlineno - 1
    lines = list(linecache.getlines(name))
    lines += ["\n"] * (first - len(lines))
    lines[first : first + len(own_lines)] = own_lines
    linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    return code


def place_of_global_generator(value: Any) -> tuple[types.ModuleType, str] | None:
    name, path = _GLOBAL_GENERATORS.get(type(value).__name__, ("", ""))
    module = sys.modules.get(name)
    return (module, path) if module and _attribute_at(module, path) is value else None


def _attribute_at(module: types.ModuleType, path: str) -> Any:
    return operator.attrgetter(path)(module)


class _Reduced(NamedTuple):
    dataset: Any
    reduction: Any


def _reduced_for_host(dataset: Any, leases: list[object]) -> Any:
    """A dataset that is pickled again, as for each trial, shares its first copy."""
    for lease in leases:
        if isinstance(lease, _Reduced) and lease.dataset is dataset:
            return lease.reduction
    reduced = _Reduced(dataset, dataset._reduce_for_host(leases))
    leases.append(reduced)
    return reduced.reduction


def _module_by_name(module: types.ModuleType) -> tuple[Any, ...] | None:
    names = [name for name, it in list(sys.modules.items()) if it is module]
    if names:
        return importlib.import_module, (module.__name__ if module.__name__ in names else names[0],)
    # A namespace such as `torch.ops.aten` is only an attribute of its parent.
    parent, _, name = module.__name__.rpartition(".")
    if getattr(sys.modules.get(parent), name, None) is module:
        return getattr, (sys.modules[parent], name)
    return None


def dumps(
    value: Any, leases: list[object] | None = None, note: Callable[[Any], None] | None = None
) -> bytes:
    """With `leases`, the bytes are for this host alone, and open only while that list is held.

    `note` is called with all code that travels, and each module, class and function that is named.
    """
    file = io.BytesIO()
    pickler = _Pickler(file)
    pickler.leases, pickler.note = leases, note
    pickler.dump(value)
    return file.getvalue()
