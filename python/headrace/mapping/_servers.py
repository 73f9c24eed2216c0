"""The processes of `map`, and the two warm ones above them.

The library server imports installed libraries and none of the user's code. It forks a function
server, which unpickles one function. That forks the processes, which call the function.
"""

import contextlib
import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from headrace import _native
from headrace._torch import Step
from headrace.mapping import _fork_safety, _payload
from headrace.mapping._libraries import package_of
from headrace.train import _preloading


def serve(text: str) -> None:
    preamble = _payload.Preamble.parse(text)
    _payload.use_path(preamble.path)
    # What the servers load is never freed, and a collection in a fork would copy its pages.
    gc.disable()
    _native.load_in_map_server(lambda: _import_libraries(preamble))
    _finish_loading()
    setting = _native.serve_map_functions(_preloading.fork)
    if setting is not None:
        _serve_function(setting)
    os._exit(0)


def _import_libraries(preamble: _payload.Preamble) -> None:
    """Starts again without a library whose import makes forking unsafe."""
    environment = dict(os.environ)
    known = _preloading.FORKABLE_PACKAGES
    packages = {name: package_of(name) for name in preamble.libraries}
    for name in sorted(packages, key=lambda name: packages[name] not in known):
        if _import_leaves_forkable(name, packages[name]):
            continue
        kept = {other for other in packages if packages[other] != packages[name]}
        if packages[name] not in known:
            kept |= known & sys.modules.keys()  # It needs these, which are the slow part.
        text = replace(preamble, libraries=sorted(kept)).text()
        os.execve(sys.executable, [*sys.orig_argv[:-1], text], environment)


def _import_leaves_forkable(name: str, package: str) -> bool:
    if package in _preloading.FORKABLE_PACKAGES:
        return _preloading.import_for_forks([name])
    without_cuda: list[bool] = []
    return _fork_safety.stays_forkable(
        lambda: without_cuda.append(_preloading.import_for_forks([name]))
    ) and all(without_cuda)


def _finish_loading() -> None:
    """A server may outlive the worker that asked for it, and so lets go of that worker's output."""
    gc.freeze()
    _flush()
    with open(os.devnull, "wb") as nothing:
        for stream in (1, 2):
            os.dup2(nothing.fileno(), stream)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()


def _serve_function(setting: _native.MapSetting) -> None:
    for name, value in setting.variables.items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value
    _enter_folder(setting.folder)
    function = _load_shared(setting.payload)
    folder = setting.folder
    with contextlib.suppress(OSError):
        folder = os.getcwdb()  # Loading may have changed it.
    _finish_loading()
    socket = _native.serve_map_processes(_preloading.fork)
    if socket is None:
        return
    # Ctrl-C is for the loader's process, which may go on afterwards.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.enable()
    _enter_folder(folder)

    def load(_empty: bytes) -> Callable[..., Any]:
        return _flushing(_payload.unpack(setting.payload) if function is None else function)

    _native.serve_map(socket, load)


def _enter_folder(folder: bytes) -> None:
    with contextlib.suppress(OSError):  # The caller's folder may have been removed.
        os.chdir(folder)
    importlib.invalidate_caches()


def _load_shared(payload: int) -> Any:
    """Returns the function, or None if each process must unpickle it by itself.

    Unpickling cannot be undone, so a fork tries it. If that can be forked safely in turn, it is the
    function server from then on, and this process only waits for it.
    """
    verdict, their_verdict = os.pipe()
    child = _preloading.fork()
    if child == 0:
        os.close(verdict)
        loaded: list[Any] = []
        # A process that unpickles the function by itself reports the error.
        with contextlib.suppress(BaseException):
            _native.load_in_map_server(lambda: loaded.extend(_unpack_if_forkable(payload)))
        if not loaded:
            os._exit(0)
        os.write(their_verdict, b"y")
        os.close(their_verdict)
        os.close(payload)
        return loaded[0]
    os.close(their_verdict)
    serves = _await_verdict(child, verdict)
    os.close(verdict)
    if serves:
        os.kill(os.getpid(), signal.SIGKILL)  # As its processes were, if it had any left.
    return None


def _await_verdict(child: int, verdict: int) -> bool:
    """Waits until the child has ended, and returns whether it had become the function server."""
    if child < 0:
        return False
    _finish_loading()
    os.waitpid(child, 0)
    os.set_blocking(verdict, False)  # A process that the child has started may hold the other end.
    with contextlib.suppress(BlockingIOError):
        return os.read(verdict, 1) == b"y"
    return False


def _unpack_if_forkable(payload: int) -> list[Any]:
    gc.enable()
    loaded: list[Any] = []
    forkable = _fork_safety.stays_forkable(lambda: loaded.append(_payload.unpack(payload)))
    return loaded if forkable else []


def _flushing(function: Callable[[Step, Sequence[int]], Any]) -> Callable[..., Any]:
    def call(batch: Step, seeds: Sequence[int]) -> Any:
        try:
            return function(batch, seeds)
        finally:
            sys.stdout.flush()  # The process may be ended at any time between calls.

    return call
