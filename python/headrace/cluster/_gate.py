"""Keeps Headrace's threads from calling Ray while no run is active.

A call that overlaps the user's `ray.shutdown()` ends the process, and Ray has no hook that runs
before a shutdown.
"""

import contextlib
import threading
from collections.abc import Iterator


class _Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._runs = 0
        self._calls = 0

    def open_for_run(self) -> None:
        with self._changed:
            self._runs += 1
            self._changed.notify_all()

    def close_for_run(self) -> bool:
        """Returns whether this was the last run. If so, it first waits for calls in progress."""
        with self._changed:
            self._runs -= 1
            self._changed.wait_for(lambda: self._runs > 0 or self._calls == 0)
            return self._runs == 0

    @contextlib.contextmanager
    def call(self, seconds: float) -> Iterator[bool]:
        """Wraps a call to Ray. Yields False if no run became active within `seconds`."""
        with self._changed:
            opened = self._changed.wait_for(lambda: self._runs > 0, seconds)
            self._calls += opened
        try:
            yield opened
        finally:
            with self._changed:
                self._calls -= opened
                self._changed.notify_all()


GATE = _Gate()
