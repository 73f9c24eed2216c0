"""Finds the lines of the user's code that a rehearsal never ran, and so proves nothing about."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from headrace.train._check.trace import Line, Lines

_PACKAGE = str(Path(__file__).parents[2]) + os.sep


class LineTracer:
    """It follows the functions of each file in which a function is given the context."""

    def __init__(self, context: object) -> None:
        self._context = context
        self._files: set[str] = set()
        self._waiting: dict[CodeType, set[int]] = {}
        self.lines = Lines(set(), set())

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        code = frame.f_code
        if (waiting := self._waiting.get(code)) is None:
            waiting = self._waiting[code] = self._lines_to_follow(frame)
            self.lines.known.update((code.co_filename, number) for number in waiting)
        return self._on_line if waiting else None

    def _on_line(self, frame: FrameType, _event: str, _argument: object) -> Any:
        self._waiting[frame.f_code].discard(frame.f_lineno)
        self.lines.ran.add((frame.f_code.co_filename, frame.f_lineno))
        return self._on_line

    def _lines_to_follow(self, frame: FrameType) -> set[int]:
        code = frame.f_code
        # The inspections pass the context to the standard library.
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if code.co_filename.startswith(_PACKAGE) or package in sys.stdlib_module_names:
            return set()
        if code.co_filename not in self._files:
            if not any(value is self._context for value in frame.f_locals.values()):
                return set()
            self._files.add(code.co_filename)
        return {number for _, _, number in code.co_lines() if number} - {code.co_firstlineno}


def never_ran(traced: Iterable[Lines]) -> set[Line]:
    known: set[Line] = set()
    ran: set[Line] = set()
    for lines in traced:
        known |= lines.known
        ran |= lines.ran
    return known - ran


def describe(lines: set[Line]) -> str:
    """Gives a text such as `train.py:12-14, 20`."""
    texts = []
    for file, own in itertools.groupby(sorted(lines), key=lambda line: line[0]):
        ranges: list[list[int]] = []
        for _, number in own:
            if ranges and ranges[-1][1] == number - 1:
                ranges[-1][1] = number
            else:
                ranges.append([number, number])
        spans = (str(first) if first == last else f"{first}-{last}" for first, last in ranges)
        texts.append(f"{Path(file).name}:{', '.join(spans)}")
    return "; ".join(texts)
