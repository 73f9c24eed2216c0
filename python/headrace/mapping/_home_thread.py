"""The one thread on which this process calls the functions that have `processes=0`.

A handle that a function opens when it is first called, such as sqlite's, may be bound to the thread
that opened it.
"""

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class _HomeThread(threading.Thread):
    """An executor's thread would keep the program from ending while a function is running."""

    def __init__(self) -> None:
        super().__init__(name="hr-function", daemon=True)
        self.calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            _settle(*self.calls.get())


_started: list[_HomeThread] = []
os.register_at_fork(after_in_child=_started.clear)


def run(call: Callable[[], T]) -> T:
    """The caller holds `_generators.borrowed`, so only one thread is here at a time."""
    if not _started:
        _started.append(_HomeThread())
    result: Future[T] = Future()
    _started[0].calls.put((call, result))
    return result.result()


def _settle(call: Callable[[], T], result: Future[T]) -> None:
    try:
        result.set_result(call())
    except BaseException as error:
        result.set_exception(error)
