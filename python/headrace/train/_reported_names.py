"""Reads from a training function's code which metrics it can report."""

import ast
import contextlib
import inspect
import re
import textwrap
import types
from collections.abc import Iterable, Iterator
from typing import Any

_REPORTING = ("report", "log")


def reported_names(function: Any) -> list[str] | None:
    """Returns the names, or None unless the source proves that there can be no others.

    That needs every call of `report` and `log` to spell its names, and the context to be passed to
    no other code.
    """
    if not isinstance(function, types.FunctionType) or not function.__code__.co_argcount:
        return None
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (OSError, SyntaxError, IndexError, ValueError):
        return None
    if not isinstance(tree, ast.FunctionDef) or tree.name != function.__code__.co_name:
        return None
    if {"locals", "eval", "exec"} & set(function.__code__.co_names):
        return None
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    names: list[str] = []
    for node, parent in parents.items():
        if not isinstance(node, ast.Name) or node.id != function.__code__.co_varnames[0]:
            continue
        if not isinstance(parent, ast.Attribute) or parent.attr.startswith("_"):
            return None
        if parent.attr in _REPORTING:
            if (given := _names_in_call(parent, parents[parent])) is None:
                return None
            names += given
    return names


def _names_in_call(method: ast.Attribute, call: ast.AST) -> list[str] | None:
    if not isinstance(call, ast.Call) or call.func is not method:
        return None
    names: list[Any] = [
        it.arg for it in call.keywords if (method.attr, it.arg) != ("report", "checkpoint")
    ]
    for argument in call.args:
        if not isinstance(argument, ast.Dict):
            return None
        names += [key.value if isinstance(key, ast.Constant) else None for key in argument.keys]
    return names if all(isinstance(name, str) for name in names) else None


def may_spell(function: Any, name: str, more_texts: Iterable[Any]) -> bool:
    """Whether each word of `name` is in some string of the function, of what it refers to, or of
    `more_texts`."""
    if not isinstance(function, types.FunctionType):
        return True
    texts = _strings_in([function, list(more_texts)], {}, depth=12)
    return _words(name) <= {word for text in texts for word in _words(text)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text[:1000]))


def _strings_in(value: Any, seen: dict[int, Any], depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth > 0 and id(value) not in seen and len(seen) < 10_000:
        seen[id(value)] = value
        for part in _parts_of(value):
            yield from _strings_in(part, seen, depth - 1)


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, types.FunctionType):
        parts = [value.__code__, value.__defaults__]
        parts += [value.__globals__.get(name) for name in value.__code__.co_names]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):
                parts.append(cell.cell_contents)
        return parts
    if isinstance(value, types.CodeType):
        return value.co_consts
    if isinstance(value, type):
        return list(vars(value).values())
    if type(value) in (list, tuple, set, frozenset, dict) and len(value) <= 1000:
        return [*value, *value.values()] if isinstance(value, dict) else value
    return ()
