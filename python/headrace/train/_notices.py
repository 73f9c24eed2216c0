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
    """Raises what `on_report` raises, and then calls it no more."""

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
    """Never raises: a closed pipe, or warnings made errors, must not hold the workers up."""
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
    """Of the terminal that shows error output, if one does."""
    try:
        live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        return (os.get_terminal_size(sys.stderr.fileno()).columns or 80) if live else None
    except (AttributeError, OSError, ValueError):
        return None
