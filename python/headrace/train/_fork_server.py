"""The driver's fork server, and that server's own program."""

import atexit
import functools
import gc
import importlib.util
import json
import os
import sys

from headrace import _native
from headrace.errors import ArgumentError
from headrace.train import _preloading
from headrace.train._interruption import interrupt_by_signal

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from headrace.train._fork_server import serve; serve(sys.argv[2:])"
)


@functools.cache
def shared_server() -> _native.ForkServer:
    """Starts a fresh interpreter, as forking after a parallel op or a CUDA call would hang."""
    if importlib.util.find_spec("torch") is None:
        raise ArgumentError("training needs PyTorch: pip install torch")
    modules = _preloading.modules_in_use()
    path = json.dumps([os.fsdecode(folder) for folder in sys.path])
    return _native.ForkServer(
        [*map(os.fsencode, (sys.executable, "-u", "-c", _START, path, *modules))]
    )


os.register_at_fork(after_in_child=shared_server.cache_clear)


def serve(modules: list[str]) -> None:
    # These objects are never freed, and a garbage collection in a worker would copy their pages.
    gc.disable()
    if not _preloading.preload(modules):
        # Workers then import those modules by themselves. The sockets stay open.
        os.execv(sys.executable, sys.orig_argv[: -len(modules)])
    gc.freeze()
    gc.enable()
    descriptor = _native.serve_forks(_preloading.fork)
    if descriptor is not None:
        from headrace.train._worker import Worker

        atexit._clear()
        _native.run_worker(descriptor, Worker(), interrupt_by_signal(Worker.enter.__code__))
        # The user's exit handlers flush their logs. Tearing PyTorch down as well would be slow.
        atexit._run_exitfuncs()
    os._exit(0)
