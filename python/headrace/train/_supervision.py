"""Ties a native run to this interpreter: its output streams, its signals and its exit."""

import atexit
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from headrace import _arguments as arguments
from headrace.errors import Error
from headrace.train._notices import Listener, show

STOPPING = "headrace: stopping; interrupt again to stop at once\n"


class Run(Protocol):
    def stop(self) -> None: ...
    def take_notices(self) -> list[tuple[str, Any]]: ...
    def confirm_report(self) -> None: ...
    def wait(self, seconds: float | None, /) -> dict[str, Any] | None: ...


class Supervision:
    def __init__(self, run: Run, listener: Listener, at_end: Callable[[], None]) -> None:
        self._run = run
        self._listener = listener
        self._listeners_error: BaseException | None = None
        self._at_end = at_end
        _running.add(self)
        _update_sigterm_handler()
        self._relay = threading.Thread(target=self._pass_on_notices, name="hr-output", daemon=True)
        self._relay.start()

    def wait(self, timeout: float | None) -> dict[str, Any]:
        seconds = None if timeout is None else arguments.real("timeout", timeout)
        try:
            ended = self._run.wait(seconds)
        except Error:
            self._end()
            raise
        except BaseException:
            self.stop_and_wait()
            raise
        if ended is None:
            raise TimeoutError(f"the run is still going on after {seconds:g} s")
        self._end()
        if self._listeners_error is not None:
            raise self._listeners_error
        return ended

    def stop_and_wait(self) -> None:
        show("stderr", STOPPING)
        try:
            self._run.stop()
            self._run.wait(None)
        except Error as error:
            show("stderr", f"headrace: {error}\n")
        except BaseException:
            self._run.stop()
            with contextlib.suppress(Error):
                self._run.wait(None)
        self._end()

    def _end(self) -> None:
        self._relay.join()
        _update_sigterm_handler()

    def _pass_on_notices(self) -> None:
        while notices := self._run.take_notices():
            for kind, content in notices:
                self._pass_on(kind, content)
        with contextlib.suppress(Error):
            self._run.wait(None)
        self._at_end()
        _running.discard(self)

    def _pass_on(self, kind: str, content: Any) -> None:
        confirms = kind == "report" and self._listeners_error is None
        try:
            self._listener(kind, content)
        except BaseException as error:
            self._listeners_error = error
            self._run.stop()
            # A caller that follows no run by its id may raise on purpose, to pause at this report.
            confirms &= not self._listener.follows_run_id
        if confirms:
            self._run.confirm_report()


_running: set[Supervision] = set()
_blocking_calls: list[None] = []
os.register_at_fork(after_in_child=_running.clear)


@atexit.register
def stop_all() -> None:
    for supervision in list(_running):
        supervision.stop_and_wait()


def _exit_on_sigterm(number: int, _frame: object) -> None:
    if not (_running or _blocking_calls):
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    sys.exit(128 + number)


def _update_sigterm_handler() -> None:
    """While a run is active, SIGTERM raises SystemExit, unless the user has set a handler."""
    ours = signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, _exit_on_sigterm)
    if ours and threading.current_thread() is threading.main_thread():
        wanted = _running or _blocking_calls
        signal.signal(signal.SIGTERM, _exit_on_sigterm if wanted else signal.SIG_DFL)


def stopping_handlers() -> dict[int, Callable[[int, Any], object]]:
    """Returns the handlers of SIGINT and SIGTERM, without those that the user has set."""
    usual: dict[int, Callable[[int, Any], object]] = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: _exit_on_sigterm,
    }
    return {number: it for number, it in usual.items() if signal.getsignal(number) is it}


@contextlib.contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Makes SIGTERM raise SystemExit during a call that runs its jobs on this thread."""
    _blocking_calls.append(None)
    try:
        _update_sigterm_handler()
        yield
    finally:
        _blocking_calls.pop()
        _update_sigterm_handler()
