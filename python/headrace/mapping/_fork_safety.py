"""Finds what forks of this process would share, or lack, and processes of their own would not."""

import contextlib
import fcntl
import gc
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from headrace.mapping import _generators
from headrace.mapping._libraries import package_of
from headrace.train._preloading import FORKABLE_PACKAGES

_HARMLESS_GENERATORS = FORKABLE_PACKAGES | {"sympy"}
"""No sample depends on the generators in these packages' modules and classes. PyTorch imports
SymPy."""


def stays_forkable(load: Callable[[], object]) -> bool:
    """Calls `load`, and returns False if it has left a resource or a random generator behind.
    Forks would all draw the same numbers from a generator that seeded itself."""
    before = _resources()
    gc.freeze()  # From here on, the collector lists only new objects.
    load()
    gc.collect()
    return _resources() <= before and not _has_generator(gc.get_objects())


def _resources() -> set[tuple[str, object]]:
    """Returns the threads, the open files and sockets, and the shared writable memory."""
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    return {
        *(("thread", thread) for thread in os.listdir("/proc/self/task")),
        *(("memory", line) for line in lines if line.split()[1] == b"rw-s"),
        *(("file", _shared_file(int(number))) for number in os.listdir("/proc/self/fd")),
    }


def _shared_file(descriptor: int) -> tuple[int, int] | None:
    # The descriptor that listed the others is closed by now.
    with contextlib.suppress(OSError):
        # Processes can share a log, as each write goes to its end.
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND) != (
            os.O_WRONLY | os.O_APPEND
        ):
            return descriptor, os.fstat(descriptor).st_ino
    return None


def _has_generator(objects: list[Any]) -> bool:
    found = {id(it) for it in _generators_among(objects)}
    for name, module in list(sys.modules.items()) if found else ():
        if package_of(name) in _HARMLESS_GENERATORS:
            variables = list(getattr(module, "__dict__", {}).values())
            classes = [it for it in variables if issubclass(type(it), type)]
            variables += [value for it in classes for value in vars(it).values()]
            found -= set(map(id, variables))
    return bool(found)


def _generators_among(objects: list[Any]) -> Iterator[Any]:
    """The collector does not list torch's generators, nor the dicts and tuples that hold only such
    objects. Those are found through what refers to them."""
    while objects:
        if kinds := set(filter(_generators.is_generator_type, set(map(type, objects)))):
            yield from (it for it in objects if type(it) in kinds and _generators.is_private(it))
        if "torch" not in sys.modules:
            return
        objects = list(itertools.filterfalse(gc.is_tracked, gc.get_referents(*objects)))
