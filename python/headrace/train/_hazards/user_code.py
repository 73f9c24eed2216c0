"""Tells the user's code from libraries, and looks into live objects without running their code."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Sequence
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, MethodType
from typing import Any, TypeVar

import torch

from headrace.train._hazards.bytecode import Expr
from headrace.train._hazards.shards import unsharded_class

T = TypeVar("T")

MISSING: Any = object()

_own_packages = {"__main__"}


def claim_package_of(function: Any) -> None:
    """The training function's package is the user's, even if it is installed."""
    function = inspect.unwrap(function)
    while isinstance(function, functools.partial):
        function = function.func
    if (package := _package(getattr(function, "__module__", None))) not in _own_packages:
        _own_packages.add(package)
        _is_users.cache_clear()


def is_users(definition: Any) -> bool:
    """Takes a function or a class."""
    return _is_users(unsharded_class(definition).__module__)


def is_users_module(variables: dict[str, Any]) -> bool:
    return _is_users(variables.get("__name__"))


def _package(module: str | None) -> str:
    module = module or "__main__"
    return module if module.startswith("headrace.") else module.partition(".")[0]


@functools.cache
def _is_users(module: str | None) -> bool:
    package = _package(module)
    if package in _own_packages:
        return True
    if package in sys.stdlib_module_names or package.partition(".")[0] == "headrace":
        return False
    return "-packages" not in str(getattr(sys.modules.get(package), "__file__", ""))


@functools.lru_cache(maxsize=1024)
def words_of(code: CodeType) -> frozenset[str]:
    """The globals, attributes and strings that a function and its inner functions mention."""
    inner = [words_of(it) for it in code.co_consts if isinstance(it, CodeType)]
    texts = [it for it in code.co_consts if isinstance(it, str) and it.isidentifier()]
    return frozenset(code.co_names).union(texts, *inner)


def locals_of(frame: FrameType) -> dict[str, Any]:
    variables = dict(frame.f_locals)
    if sys.version_info < (3, 13) and sys.gettrace() is None:
        # The frame keeps this dict, which would hold the user's tensors until the next look.
        frame.f_locals.clear()
    return variables


def closure_of(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            variables[name] = cell.cell_contents
    return variables


def attributes_of(owner: Any) -> dict[str, Any]:
    """An instance's own attributes, with those in slots."""
    attributes: dict[str, Any] = {}
    with contextlib.suppress(AttributeError):
        attributes.update(object.__getattribute__(owner, "__dict__"))
    kind: type = type(owner)
    for name, slot in _slots_of(kind):
        with contextlib.suppress(AttributeError):
            attributes[name] = slot.__get__(owner)
    return attributes


@functools.lru_cache(maxsize=1024)
def _slots_of(kind: type) -> list[tuple[str, MemberDescriptorType]]:
    bases = [vars(base) for base in kind.__mro__ if "__slots__" in vars(base)]
    return [it for base in bases for it in base.items() if type(it[1]) is MemberDescriptorType]


def attribute(owner: Any, name: str) -> Any:
    """Like `getattr`, but gives a property itself, and `MISSING` for what has to be computed."""
    found = inspect.getattr_static(owner, name, MISSING)
    if found is MISSING and is_a(owner, torch.nn.Module):
        with contextlib.suppress(AttributeError):
            return torch.nn.Module.__getattr__(owner, name)
    kind = type(found)
    if kind is FunctionType and inspect.getattr_static(type(owner), name, None) is found:
        return MethodType(found, owner)
    if kind in (staticmethod, classmethod):
        return found.__get__(None, owner if is_a(owner, type) else type(owner))
    if kind is MemberDescriptorType:
        return attributes_of(owner).get(name, MISSING)
    return (
        found
        if kind is property or kind is FunctionType or not hasattr(kind, "__get__")
        else MISSING
    )


def is_a(value: Any, kinds: Any) -> bool:
    """Unlike `isinstance`, it never asks a proxy for its `__class__`."""
    return issubclass(type(value), kinds)


def users_function(callee: Any) -> tuple[FunctionType, list[Any]] | None:
    """The user's function behind a callable, and the arguments that are bound to it."""
    if is_a(callee, FunctionType):
        callee = inspect.unwrap(callee)
        return (callee, []) if is_a(callee, FunctionType) and is_users(callee) else None
    if is_a(callee, MethodType):
        inner, bound = callee.__func__, [callee.__self__]
    elif is_a(callee, functools.partial):
        inner, bound = callee.func, list(callee.args)
    elif is_users(type(callee)) and not is_a(callee, type):
        name = "forward" if is_a(callee, torch.nn.Module) else "__call__"
        inner, bound = attribute(callee, name), []
    else:
        return None
    found = users_function(inner)
    return found and (found[0], found[1] + bound)


def bind(code: CodeType, call: Expr, arguments: Sequence[T]) -> dict[str, list[T]]:
    """For each parameter, those of the arguments, bound ones first, that it may receive."""
    named = code.co_argcount + code.co_kwonlyargcount
    rest = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    names = code.co_varnames[: named + rest]
    keywords = call.value or ()
    positional = len(arguments) - (len(call.parts) - 1 if call.value is None else len(keywords))
    bound: dict[str, list[T]] = {}
    for n, argument in enumerate(arguments):
        if n < positional:
            receivers = names[n : n + 1] if n < code.co_argcount else names[named:][:1]
        elif call.value is None:
            receivers = names[positional:]
        else:
            keyword = keywords[n - positional]
            receivers = (keyword,) if keyword in names else names[named:][-1:]
        for name in receivers:
            bound.setdefault(name, []).append(argument)
    return bound
