"""Keeps Headrace's threads out of Ray between runs.

A call that overlaps the user's `ray.shutdown()` ends the process, and Ray tells nobody beforehand.
"""

import contextlib
import threading
from collections.abc import Iterator

_changed = threading.Condition()
_runs = 0
_calls = 0


def open_for_run() -> None:
    global _runs
    with _changed:
        _runs += 1
        _changed.notify_all()


def close_for_run() -> bool:
    """Tells whether that was the last run, and then waits for the calls under way."""
    global _runs
    with _changed:
        _runs -= 1
        _changed.wait_for(lambda: _runs > 0 or _calls == 0)
        return _runs == 0


@contextlib.contextmanager
def passage(seconds: float) -> Iterator[bool]:
    """Gives whether the gate opened within that time."""
    global _calls
    with _changed:
        opened = _changed.wait_for(lambda: _runs > 0, seconds)
        _calls += opened
    try:
        yield opened
    finally:
        with _changed:
            _calls -= opened
            _changed.notify_all()
