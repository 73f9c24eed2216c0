"""Runs a training function on the calling thread, for `fit(workers=0)`."""

import contextlib
import copy
import dataclasses
import functools
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from headrace import _native
from headrace.errors import Error
from headrace.loader import Loader
from headrace.train import _config, _options, _portable
from headrace.train._notices import Listener, show
from headrace.train._process_state import borrowed_process
from headrace.train._program import Data, Program, check_parts, named_data
from headrace.train._supervision import STOPPING, stopping_handlers, unwinding_on_sigterm
from headrace.train._worker import Worker
from headrace.train.job import Job, Result


class _InProcessWorker(Worker):
    """Takes the program, and keeps the function's value or exception, without pickling them."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self._given = program
        self.value: Any = None
        self.error: BaseException | None = None

    def unpack(self, _packed: bytes) -> Program:
        return self._given

    def pack_value(self, value: Any, wholes: dict[int, Any]) -> bytes:
        self.value = _portable.loads(super().pack_value(value, wholes)) if wholes else value
        return pickle.dumps(None)

    def release(self, held: list[Any]) -> None:
        """A group of one is never stuck, and a thread could outlive the interpreter."""
        held.clear()

    def has_lost_device(self, _error: BaseException) -> bool:
        """This process cannot be replaced."""
        return False

    def describe(self, error: BaseException) -> tuple[str, bytes, bool] | None:
        failure = super().describe(error)
        if failure is not None and self.error is None:
            self.error = error
        return failure


def fit_in_process(
    function: Callable[[Any], Any],
    config: Any,
    data: Data | Callable[[Any], Data],
    settings: _native.FitOptions,
    listener: Listener,
) -> Result:
    check_parts(function, data)
    with borrowed_process(), contextlib.ExitStack() as loaders, unwinding_on_sigterm():
        own_data = functools.partial(_copy_loaders, data, loaders)
        flat_config = _config.flatten(config)
        _options.describe_program(settings, function, flat_config)
        with contextlib.suppress(Exception):
            config = copy.copy(config)
        worker = _InProcessWorker(Program(function, own_data, config, None, flat_config))
        thread = _native.CallingThread()
        job = Job(_native.Job(thread, settings), listener)
        with _stopping_on_signals(job) as deferred:
            thread.serve(worker)
            try:
                result = job.wait()
            except Error:
                if worker.error is None:
                    raise
        if worker.error is not None:
            raise worker.error
        for handle_signal in deferred:
            handle_signal()
    return dataclasses.replace(result, value=worker.value)


def _copy_loaders(
    data: Data | Callable[[Any], Data], closing: contextlib.ExitStack, config: Any
) -> Data:
    """A run moves its loaders' cursors, so it gets copies, as a worker process does."""
    return {
        name: closing.enter_context(copy.copy(value)) if isinstance(value, Loader) else value
        for name, value in named_data(data(config) if callable(data) else data).items()
    }


@contextlib.contextmanager
def _stopping_on_signals(job: Job) -> Iterator[list[Callable[[], object]]]:
    """The first Ctrl-C or SIGTERM stops the job after its step, as an exception in the middle of a
    step could lose the state. Gives a list that then has the signal's own handler, to call later.
    """
    handlers = stopping_handlers() if threading.current_thread() is threading.main_thread() else {}
    deferred: list[Callable[[], object]] = []
    serving = True

    def stop(number: int, _frame: object) -> None:
        job.stop()
        # A debugger may put this handler back after the run.
        if deferred or not serving:
            handlers[number](number, None)
        else:
            deferred.append(functools.partial(handlers[number], number, None))
            show("stderr", STOPPING)

    for number in handlers:
        signal.signal(number, stop)
    try:
        yield deferred
    finally:
        serving = False
        for number, handler in handlers.items():
            signal.signal(number, handler)
