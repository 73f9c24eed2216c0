"""Keeps Headrace's threads out of Ray between runs.

A call that overlaps the user's `ray.shutdown()` ends the process, and Ray tells nobody beforehand.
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
        """Tells whether that was the last run, and then waits for the calls under way."""
        with self._changed:
            self._runs -= 1
            self._changed.wait_for(lambda: self._runs > 0 or self._calls == 0)
            return self._runs == 0

    @contextlib.contextmanager
    def passage(self, seconds: float) -> Iterator[bool]:
        """Gives whether the gate opened within that time."""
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
