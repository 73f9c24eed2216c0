"""The schedule and the rows of a GPT-2 run, which are the same for every contestant."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from bench.contestants.train_plan import WORKERS

SEQUENCE_TOKENS = 32
# DDP rebuilds its buckets in the first two steps, and AdamW makes its moments in the first.
WARM_UP_STEPS = 3

_TOKEN_IDS = 1000


@dataclass(frozen=True)
class Plan:
    """Steps count from 0, and each has one sequence for each worker."""

    small: bool
    """Whether the model is a toy, in place of the one with 124M parameters."""
    checkpoint_step: int | None
    """The checkpoint follows this step."""
    fatal_step: int

    @property
    def last_step(self) -> int:
        return self.fatal_step + 1

    def tokens(self) -> npt.NDArray[np.int64]:
        """The rows of all steps, in order."""
        shape = WORKERS * (self.last_step + 1), SEQUENCE_TOKENS
        return np.random.default_rng(0).integers(_TOKEN_IDS, size=shape)
