"""Knows a function by the user's own modules, and by the files that it is made from.

The results are the `ModelInputs` of the native side, which compares them.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from headrace.mapping._libraries import is_installed, package_of

_MAX_WHOLE_BYTES = 256 << 20
_PIECE_BYTES = 1 << 20
_MAX_NAMED_FILES = 32
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/var/run/", "/usr/share/zoneinfo/")
_SCRATCH = re.compile(
    r"/\.[^/]|/(cache|__pycache__|torchinductor_[^/]*)/|cache[^/]*$|\.(lock|log|pid)$"
)
_WRITTEN = ""

Opened = dict[str, bool]
"""For each absolute path, whether the file was written."""

_watchers: list[Opened] = []


@contextlib.contextmanager
def watching() -> Iterator[Opened]:
    """Gives a dict that collects the files that Python opens meanwhile."""
    _add_hook()
    _watchers.append({})
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@functools.cache
def _add_hook() -> None:
    """An audit hook cannot be removed, so a process gets only one."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.rename") or not _watchers:
            return
        file = arguments[0 if event == "open" else 1]
        writes = event != "open" or arguments[2] & os.O_ACCMODE != os.O_RDONLY
        if not isinstance(file, int):
            path = os.path.abspath(os.fsdecode(file))
            _watchers[-1][path] = writes or _watchers[-1].get(path, False)

    sys.addaudithook(note)


def inputs(opened: Opened) -> dict[str, str]:
    """Returns the digests of the user's modules that this process has imported, and of those
    `opened` files that are the user's."""
    modules = _module_files()
    found = {
        name: _digest(path)
        for name, path in modules.items()
        # The main script is known by the code that the function uses, so the call may be edited.
        if package_of(name) not in ("__main__", "__mp_main__", "headrace")
        and path.endswith(".py")
        and _is_users(path)
    }
    kinds = defaultdict(list)
    for path in sorted(opened.keys() - modules.values()):
        if _is_users(path) and not _is_scratch(path):
            kinds[os.path.dirname(path), os.path.splitext(path)[1]].append(path)
    for (folder, ending), paths in kinds.items():
        digests = {path: _WRITTEN if opened[path] else _digest(path) for path in paths}
        # Every part's footer lists the inputs, so many files of a kind get one entry.
        if len(paths) > _MAX_NAMED_FILES:
            joined = hashlib.sha256("".join(digests.values()).encode()).hexdigest()[:16]
            digests = {f"{folder}/*{ending}": _WRITTEN if any(map(opened.get, paths)) else joined}
        found |= digests
    return {name.encode(errors="backslashreplace").decode(): it for name, it in found.items()}


def _module_files() -> dict[str, str]:
    """Asking a lazy module for an attribute, in the usual way, would load it."""
    files = {
        name: object.__getattribute__(module, "__dict__").get("__file__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    return {name: os.path.abspath(file) for name, file in files.items() if isinstance(file, str)}


def _is_users(path: str) -> bool:
    return not is_installed(path) and not path.startswith(_others()) and os.path.isfile(path)


@functools.cache
def _others() -> tuple[str, ...]:
    return *_SYSTEM, sysconfig.get_path("stdlib") + "/"


def _is_scratch(path: str) -> bool:
    """Caches, locks, logs and hidden files, such as credentials, change between equal runs. The
    names of the working folder, and of those above it, say nothing about a file."""
    return _SCRATCH.search("/" + os.path.relpath(path).replace("../", "")) is not None


def _digest(path: str) -> str:
    """It covers all of a file, or evenly spaced pieces of a very large one."""
    hashed = hashlib.sha256()
    with contextlib.suppress(OSError), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        hashed.update(b"%d " % size)
        stride = max(size * _PIECE_BYTES // _MAX_WHOLE_BYTES, _PIECE_BYTES)
        for start in range(0, size, stride):
            hashed.update(os.pread(file.fileno(), _PIECE_BYTES, start))
    return hashed.hexdigest()[:16]
