"""Finds the installed libraries that a function will import in another process.

The list only says what to import early. A process imports by itself whatever is missing from it.
"""

import contextlib
import dis
import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_ALWAYS_THERE = sys.stdlib_module_names | {
    "__main__",
    "headrace",
    "cloudpickle",
    "numpy",
    "pyarrow",
}


def libraries_for(named: Iterable[Any]) -> list[str]:
    """`named` has the code, modules, classes and functions of a pickle. Each result is "module" or
    "module:attribute"."""
    modules, imports = _needed(named)
    order = {name: place for place, name in enumerate(list(sys.modules))}
    return sorted({_outermost(name, order) for name in modules | imports if _is_library(name)})


def own_modules_for(named: Iterable[Any]) -> list[str]:
    """Returns those of the user's modules that such a pickle needs, as far as they are loaded."""
    return sorted(filter(_is_own, _needed(named)[0]))


def _needed(named: Iterable[Any]) -> tuple[set[str], set[str]]:
    """Returns the loaded modules, and what is imported within functions."""
    named = list(named)
    codes = [part for part in _reachable(named, _own_parts) if isinstance(part, CodeType)]
    imports = {name for code in codes for name in _imports_in(code)}
    roots = {_module_name(part) for part in named} | {name.split(":")[0] for name in imports}
    return {name for name in _reachable(roots, _imported_by) if name in sys.modules}, imports


def _reachable(roots: Iterable[Any], follow: Callable[[Any], Iterable[Any]]) -> list[Any]:
    found: dict[object, Any] = {}
    pending = list(roots)
    while pending:
        part = pending.pop()
        key = part if isinstance(part, str) else id(part)
        if key not in found:
            found[key] = part
            pending.extend(follow(part))
    return list(found.values())


def _module_name(part: Any) -> str:
    """It goes by the type, as a proxy may answer `isinstance` and attributes in any way."""
    kind = type(part)
    if issubclass(kind, ModuleType):
        name = vars(part).get("__name__")
    else:
        defines = issubclass(kind, type | FunctionType | type(len))
        name = getattr(part if defines else kind, "__module__", None)
    return name if isinstance(name, str) else ""


def is_installed(file: str | None) -> bool:
    return file is not None and not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def package_of(name: str) -> str:
    return name.split(":")[0].split(".")[0]


def _is_library(name: str) -> bool:
    if package_of(name) not in _ALWAYS_THERE:
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(package_of(name))
            places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
            return any(map(is_installed, places))
    return False


def _is_own(name: str) -> bool:
    return name in sys.modules and package_of(name) not in _ALWAYS_THERE and not _is_library(name)


def _imported_by(name: str) -> set[str]:
    """Importing one of the user's modules imports its package, and all that it has names from."""
    variables = dict(getattr(sys.modules.get(name), "__dict__", {}))
    if _is_own(name):
        return {name.rpartition(".")[0], *map(_module_name, variables.values())}
    # Some of ours import PyTorch. Our packages also hold modules that nothing here needs.
    ours = package_of(name) == "headrace" and "__path__" not in variables
    return set(map(_module_name, variables.values())) if ours else set()


def _own_parts(part: Any) -> Iterator[Any]:
    """Yields the user's code that may run when `part` is used."""
    if isinstance(part, CodeType):
        yield from (constant for constant in part.co_consts if isinstance(constant, CodeType))
    elif isinstance(part, FunctionType) and _is_own(_module_name(part)):
        yield part.__code__
        used = (part.__globals__.get(name) for name in part.__code__.co_names)
        yield from (value for value in used if issubclass(type(value), type | FunctionType))
    elif isinstance(part, type) and _is_own(_module_name(part)):
        yield from part.__bases__
        yield from (value for value in vars(part).values() if type(value) is FunctionType)


def _imports_in(code: CodeType) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME" and level.argval == 0:
            yield from [f"{step.argval}:{name}" for name in names.argval or ()] or [step.argval]


def _outermost(name: str, order: dict[str, int]) -> str:
    """Names the package whose import brings this module, so that similar functions get one list.

    A module moves to the end of `sys.modules` when its import has finished.
    """
    parts = name.split(".")
    for package in (".".join(parts[:length]) for length in range(1, len(parts))):
        if name in order and order.get(package, -1) > order[name]:
            return package
    return name
