"""Passes a run's notices on: lines to this interpreter's streams, and the rest to callbacks."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from headrace.errors import ArgumentError
from headrace.train import _metrics


class Listener:
    """Handles one notice for each call. If a callback raises, the exception propagates and no
    callback is called again."""

    def __init__(
        self, on_report: Callable[..., object] | None, on_start: Callable[..., object] | None = None
    ) -> None:
        self._callbacks = {"start": on_start, "report": on_report}
        self._failed = False
        self.follows_run_id = on_start is not None
        for kind, callback in self._callbacks.items():
            if callback is not None and not callable(callback):
                raise ArgumentError(f"on_{kind} must be a function, not {callback!r}")

    def __call__(self, kind: str, content: Any) -> None:
        if kind not in self._callbacks:
            show(kind, content)
        elif not self._failed and (callback := self._callbacks[kind]) is not None:
            trial, told = content
            argument = _metrics.from_native(told) if kind == "report" else told
            self._failed = True
            callback(*([] if trial is None else [trial]), argument)
            self._failed = False


def show(kind: str, text: str) -> None:
    """Never raises, so that a closed pipe or a warning filter cannot block the workers."""
    if kind == "warning":
        try:
            warnings.warn(text, stacklevel=1)
        except Warning:
            show("stderr", f"headrace: {text}\n")
        return
    stream = getattr(sys, kind)
    with contextlib.suppress(OSError, ValueError, AttributeError):
        stream.write(text)
        stream.flush()


def terminal_columns() -> int | None:
    """Returns the terminal's width, or None if stderr is not a terminal."""
    try:
        live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        return (os.get_terminal_size(sys.stderr.fileno()).columns or 80) if live else None
    except (AttributeError, OSError, ValueError):
        return None
