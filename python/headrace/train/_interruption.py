"""Frees a training function that waits in its own code for a peer that is gone."""

import signal
import sys
import traceback
from types import CodeType, FrameType

from headrace.errors import Regroup

# These modules change the attached state, and an exception would leave it half changed.
_NEVER_INTERRUPTED = ("headrace.train._torch.", "headrace.train.context")


def interrupt_by_signal(caller: CodeType) -> int:
    """Returns a signal that raises `Regroup` on the main thread, within a call from `caller`.

    Python's sleeps, locks, sockets and pipes all run signal handlers while they wait.
    """

    def unwind(_number: int, frame: FrameType | None) -> None:
        # The function is on its way out, and its clean-up may need the time.
        if isinstance(sys.exc_info()[1], Regroup):
            return
        for outer, _ in traceback.walk_stack(frame):
            if outer.f_code is caller:
                raise Regroup
            if outer.f_globals.get("__name__", "").startswith(_NEVER_INTERRUPTED):
                return

    # Job schedulers and users have their own uses for SIGUSR1 and SIGUSR2.
    number = signal.SIGRTMAX - 3
    signal.signal(number, unwind)
    return number
