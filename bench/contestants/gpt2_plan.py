"""The schedule and the rows of a GPT-2 run, which are the same for every contestant."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from bench.contestants.train_plan import WORKERS

SEQUENCE_TOKENS = 32
# DDP rebuilds its buckets in the first two steps, and AdamW makes its moments in the first.
WARM_UP_STEPS = 3
MAX_STEPS = 200

_TOKEN_IDS = 1000


@dataclass(frozen=True)
class Plan:
    """Steps count from 0, and each has one sequence for each worker."""

    small: bool
    """Whether the model is a toy, in place of the one with 124M parameters."""
    checkpoint_step: int | None
    """The checkpoint follows this step."""
    fatal_step: int
    """A worker is killed in this step, or else in the first after the checkpoint is complete.
    The next committed step ends the run."""


def tokens() -> npt.NDArray[np.int64]:
    """The rows of all steps, in order."""
    shape = WORKERS * MAX_STEPS, SEQUENCE_TOKENS
    return np.random.default_rng(0).integers(_TOKEN_IDS, size=shape)
