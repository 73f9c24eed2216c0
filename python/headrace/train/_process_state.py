"""What a worker changes in its process, which `fit(workers=0)` must put back."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Iterator

import numpy as np
import torch

from headrace._private_torch import process_groups_set_aside
from headrace.errors import StateError

_borrowed = threading.Lock()


@contextlib.contextmanager
def borrowed_process() -> Iterator[None]:
    """Restores the environment variables, PyTorch's thread count, device and process groups, the
    global random generators, and the exception hook that torch.distributed replaces."""
    if not _borrowed.acquire(blocking=False):
        raise StateError(
            "another run with workers=0 is under way in this process; pass workers=1 to this one"
        )
    with contextlib.ExitStack() as restoring:
        restoring.callback(_borrowed.release)
        restoring.callback(_set_environment, dict(os.environ))
        restoring.callback(setattr, sys, "excepthook", sys.excepthook)
        restoring.callback(torch.set_num_threads, torch.get_num_threads())
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state())
        restoring.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call, unused-ignore]
            restoring.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            restoring.callback(torch.cuda.set_device, torch.cuda.current_device())
        restoring.enter_context(process_groups_set_aside())
        yield


def _set_environment(environment: dict[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment.items() - os.environ.items())
