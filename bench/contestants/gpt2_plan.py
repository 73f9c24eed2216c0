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
    """Steps count from 0."""

    small: bool
    """Whether the model is a toy, in place of the one with 124M parameters."""
    checkpoint_step: int | None
    """The checkpoint follows this step."""
    fatal_step: int | None
    """A worker is killed in this step, or else in the first after the checkpoint is complete.
    The next committed step ends the run."""
    steps: int = MAX_STEPS
    """A run without a kill ends after this many."""
    workers: int = WORKERS
    sequences: int = 1
    """Each worker gets this many in a step."""
    shard_size: int | None = None
    """The workers of one replica, if a sharded model has several replicas."""


def tokens(plan: Plan) -> npt.NDArray[np.int64]:
    """The rows of all steps, in order."""
    shape = plan.steps * plan.workers * plan.sequences, SEQUENCE_TOKENS
    return np.random.default_rng(0).integers(_TOKEN_IDS, size=shape)
