"""The global random generators of Python, NumPy and torch."""

import contextlib
import functools
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator, Set
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

NAMES = frozenset({"random", "numpy", "torch"})

_WATCHING_SEED = 2_654_435_761
_lock = threading.RLock()


def seeded(seed: int, call: Callable[[], T]) -> T:
    torch = sys.modules.get("torch")
    random.seed(seed)
    _seed_numpy(seed)
    if torch is not None:
        torch.default_generator.manual_seed(seed)
    result = call()
    # A call that imports torch by itself has drawn from a generator that was not seeded.
    return seeded(seed, call) if torch is None and "torch" in sys.modules else result


def seeders(names: Set[str]) -> list[Callable[[int], Any]]:
    """Returns functions that seed these generators as `seeded` does. Torch must be imported."""
    return [_controls()[name][0] for name in names]


def watching(names: Set[str], call: Callable[[], T]) -> tuple[T, set[str]]:
    """Returns the call's result, and those of these generators that it drew from or seeded."""
    controls = _controls()
    for name in names:
        controls[name][0](_WATCHING_SEED)
    result = call()
    return result, {name for name in names if controls[name][1]() != controls[name][2]}


@functools.cache
def _controls() -> dict[str, tuple[Callable[[int], Any], Callable[[], Any], Any]]:
    """For each generator: how to seed it, how to look at it, and what that shows if it has just got
    the watching seed. A draw is a far quicker look than a copy of Python's or NumPy's state."""
    of_torch = sys.modules["torch"].default_generator
    ways: dict[str, tuple[Callable[[int], Any], Callable[[], Any]]] = {
        "random": (random.seed, random.random),
        "numpy": (_seed_numpy, np.random.random),
        "torch": (of_torch.manual_seed, lambda: of_torch.get_state().numpy().tobytes()),
    }
    for seed, _ in ways.values():
        seed(_WATCHING_SEED)
    return {name: (seed, look, look()) for name, (seed, look) in ways.items()}


def _seed_numpy(seed: int) -> None:
    np.random.seed(seed % 2**32)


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
