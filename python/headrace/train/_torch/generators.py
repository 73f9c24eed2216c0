"""The global random generators of PyTorch, NumPy and Python, which a run reseeds for each batch."""

import hashlib
import json
import pickle
import random
from typing import Any

import numpy as np
import torch

_WORDS = 624  # A Mersenne Twister stands at the end of its words from seeding until a draw.


def capture() -> tuple[Any, ...]:
    return torch.get_rng_state(), np.random.get_state(legacy=False), random.getstate()


def restore(states: tuple[Any, ...]) -> None:
    torch.set_rng_state(states[0])
    np.random.set_state(states[1])
    random.setstate(states[2])


class Generators:
    """See `Trainable` in the C++ interface."""

    def __init__(self, device: torch.device) -> None:
        self._of_torch = [torch.default_generator]
        if device.type == "cuda":
            torch.cuda.init()
            self._of_torch.append(torch.cuda.default_generators[device.index])

    def reseed_torch(self, seed: int) -> None:
        for generator in self._of_torch:
            generator.manual_seed(seed)

    def states(self) -> list[tuple[int, bool]]:
        of_numpy, of_python = np.random.get_state(legacy=False), random.getstate()
        return [
            (_hash(of_numpy["state"]), of_numpy["state"].get("pos") == _WORDS),
            (_hash(of_python[1]), of_python[1][-1] == _WORDS),
        ]

    def save(self) -> bytes:
        states = [generator.get_state().numpy() for generator in self._of_torch]
        return pickle.dumps((states, np.random.get_state(legacy=False), random.getstate()))

    def load(self, saved: bytes) -> None:
        states, of_numpy, of_python = pickle.loads(saved)
        for generator, state in zip(self._of_torch, states, strict=True):
            generator.set_state(torch.from_numpy(state))
        np.random.set_state(of_numpy)
        random.setstate(of_python)

    def to_json(self) -> bytes:
        """Like `save`, for a checkpoint, which must be readable without running code."""
        states = [generator.get_state().numpy().tobytes().hex() for generator in self._of_torch]
        everything = states, np.random.get_state(legacy=False), random.getstate()
        return json.dumps(everything, default=np.ndarray.tolist).encode()

    def from_json(self, saved: bytes) -> None:
        states, of_numpy, (version, words, gauss) = json.loads(saved)
        # The run may have moved between a GPU and the CPU.
        for generator, state in zip(self._of_torch, states, strict=False):
            generator.set_state(torch.frombuffer(bytearray.fromhex(state), dtype=torch.uint8))
        np.random.set_state(of_numpy)
        random.setstate((version, tuple(words), gauss))

    def reseed_others(self, seeds: list[int]) -> None:
        np.random.seed(seeds[0] % 2**32)
        random.seed(seeds[1])


def _hash(state: Any) -> int:
    return int.from_bytes(hashlib.sha256(pickle.dumps(state, 4)).digest()[:8], "little")
