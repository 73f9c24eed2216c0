"""The global random generators of Python, NumPy and torch, and how to tell others from them."""

import contextlib
import functools
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator, Set
from typing import Any, TypeVar

import numpy as np

from headrace._pickling import place_of_global_generator

T = TypeVar("T")

NAMES = frozenset({"random", "numpy", "torch"})

_WATCHING_SEED = 2_654_435_761
_lock = threading.RLock()
_TYPES = random.Random, np.random.Generator, np.random.BitGenerator, np.random.RandomState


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


def is_generator_type(kind: type) -> bool:
    of_torch = getattr(sys.modules.get("torch"), "Generator", ())
    return issubclass(kind, (_TYPES, of_torch)) and not issubclass(kind, random.SystemRandom)


def is_private(value: Any) -> bool:
    """Whether it is a generator with a state that no seeding of ours reaches."""
    return is_generator_type(type(value)) and not place_of_global_generator(value)


def state_of(generator: Any) -> bytes:
    """Returns bytes that change with any draw."""
    if isinstance(generator, _TYPES):
        return pickle.dumps(generator)
    return bytes(generator.get_state().numpy())


def _accessors(names: Set[str]) -> dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]]:
    """How to get and to set the state of each of these generators that has been imported."""
    ways: dict[str, Any] = {
        "random": (random.getstate, random.setstate),
        "numpy": (np.random.get_state, np.random.set_state),
    }
    if (torch := sys.modules.get("torch")) is not None:
        ways["torch"] = (
            lambda: torch.get_rng_state().numpy(),
            lambda state: torch.set_rng_state(torch.from_numpy(state)),
        )
    return {name: ways[name] for name in names & ways.keys()}


def states(names: Set[str] = NAMES) -> dict[str, bytes]:
    """Returns bytes for each generator that change with any draw."""
    return {name: pickle.dumps(get()) for name, (get, _) in _accessors(names).items()}


@contextlib.contextmanager
def restored(names: Set[str]) -> Iterator[None]:
    saved = [(put, get()) for get, put in _accessors(names).values()]
    try:
        yield
    finally:
        for put, state in saved:
            put(state)


@contextlib.contextmanager
def borrowed(names: Set[str] = NAMES) -> Iterator[None]:
    """Keeps other mapped functions from all generators, and puts back the states of these."""
    with _lock, restored(names):
        yield
