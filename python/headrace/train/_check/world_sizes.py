"""Chooses the numbers of workers for a rehearsal, in the units in which a run gets them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headrace.loader import Loader
from headrace.train import _options


def ranks_per_slice_of(data: Mapping[str, Any]) -> int:
    return max((it.ranks_per_slice for it in data.values() if isinstance(it, Loader)), default=1)


@dataclass(frozen=True)
class WorldSizes:
    unit: int
    """The workers that come and go together: a replica, or the ranks of one slice."""
    fewest: int
    most: int

    @staticmethod
    def of(options: Mapping[str, Any]) -> "WorldSizes":
        """Takes the options of `fit`. Without a number of workers, there are two units."""
        unit = max(options.get("shard_size") or options.get("ranks_per_slice") or 1, 1)
        if options.get("workers") is None or _options.in_process(options):
            return WorldSizes(unit, 2 * unit, 2 * unit)
        fewest, most = _options._worker_range(options["workers"])
        whole = -(-fewest // unit) * unit, most // unit * unit
        # A range without a whole number of units is left for the run to refuse.
        return WorldSizes(unit, *(whole if whole[0] <= whole[1] else (fewest, fewest)))

    @property
    def elastic(self) -> bool:
        return self.fewest < self.most

    @property
    def first(self) -> int:
        """That of the undisturbed run, and of the runs with a kill."""
        return min(max(self.fewest, 2 * self.unit), self.most)

    @property
    def resized(self) -> int:
        return self.first - self.unit or 2 * self.unit
