"""Counts how often each row has been trained on, to check the run's promise from outside."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Ledger:
    """Holds the counts of all ranks, since a recovery gives everyone a single survivor's state.

    Once attached, it is saved and restored with the weights, so it counts the rows behind them.
    """

    def __init__(self, rows: int) -> None:
        self._counts = np.zeros(rows, np.int32)

    def record(self, ids_by_rank: Iterable[NDArray[np.int64]]) -> None:
        for ids in ids_by_rank:
            np.add.at(self._counts, ids, 1)

    def close_epoch(self) -> dict[str, int]:
        """The rows that were trained on once, never, and more than once."""
        counts, self._counts = self._counts, np.zeros_like(self._counts)
        return {
            "once": int((counts == 1).sum()),
            "lost": int((counts == 0).sum()),
            "repeated": int((counts > 1).sum()),
        }

    def state_dict(self) -> dict[str, Any]:
        return {"counts": self._counts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._counts = state["counts"].copy()
