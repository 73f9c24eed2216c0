"""Names the place in a program at which a loader is made, to tell a loop from unrelated calls."""

import collections
import sys
import warnings
from types import FrameType


class CallSites:
    def __init__(self) -> None:
        self._program = 0
        # Objects are told apart by their addresses, so the latest are kept alive. A notebook's cell
        # that is run again could otherwise get the address of its last run.
        self._latest: collections.deque[list[object]] = collections.deque(maxlen=256)

    def begin_program(self) -> None:
        """Makes later places differ from earlier ones, as for a new trial or after a recovery."""
        self._program += 1

    def current(self) -> str:
        """Returns a text that is equal for calls that were reached through the same lines."""
        # As for Python's own warnings, a new scope of filters starts afresh. A test runner reaches
        # each case of a test through the same lines, but gives each such a scope.
        owners: list[object] = [warnings.filters]
        lines = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            owners.append(frame.f_code)
            lines.append(frame.f_lineno)
            frame = frame.f_back
        self._latest.append(owners)
        return str(hash((self._program, *map(id, owners), *lines)))


_sites = CallSites()
begin_program = _sites.begin_program
current = _sites.current
