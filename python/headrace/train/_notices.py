"""Passes a run's notices on: lines to this interpreter's streams, and reports to a callback."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from headrace.errors import ArgumentError
from headrace.train import _metrics


class Listener:
    """Handles one notice for each call. If `on_report` raises, the exception propagates and
    `on_report` is not called again."""

    def __init__(self, on_report: Callable[..., object] | None) -> None:
        if on_report is not None and not callable(on_report):
            raise ArgumentError(f"on_report must be a function, not {on_report!r}")
        self._on_report = on_report

    def __call__(self, kind: str, content: Any) -> None:
        if kind != "report":
            show(kind, content)
        elif self._on_report is not None:
            trial, metrics = content
            on_report, self._on_report = self._on_report, None
            on_report(*([] if trial is None else [trial]), _metrics.from_native(metrics))
            self._on_report = on_report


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
