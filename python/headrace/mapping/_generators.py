"""The global random generators of Python, NumPy and torch."""

import contextlib
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

T = TypeVar("T")

_lock = threading.RLock()


def seeded(seed: int, call: Callable[[], T]) -> T:
    torch = sys.modules.get("torch")
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch is not None:
        torch.default_generator.manual_seed(seed)
    result = call()
    # A call that imports torch by itself has drawn from a generator that was not seeded.
    return seeded(seed, call) if torch is None and "torch" in sys.modules else result


def states() -> bytes:
    """Returns bytes that change with any draw."""
    torch = sys.modules.get("torch")
    of_torch = None if torch is None else torch.get_rng_state().numpy()
    return pickle.dumps((random.getstate(), np.random.get_state(), of_torch))


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    """Keeps other mapped functions from the generators, and puts their states back afterwards."""
    with _lock:
        torch = sys.modules.get("torch")
        states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            if torch is not None:
                torch.set_rng_state(states[2])
