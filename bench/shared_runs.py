"""Lets contestants take their figures from the same runs."""

import json
from collections import defaultdict
from collections.abc import Callable

from bench.case import ONLY_FIGURE, Arguments, Contestant, Figures, Measurement

Measure = Callable[[str, Arguments], Figures]


def may_share(one: Contestant, other: Contestant) -> bool:
    if ONLY_FIGURE in (one.figure, other.figure):
        return one == other
    return one.function == other.function


class SharedRuns:
    def __init__(self, measure: Measure) -> None:
        self._measure = measure
        self._runs: defaultdict[str, list[Figures]] = defaultdict(list)

    def take(self, contestant: Contestant, variant: Arguments, repeat: int) -> Measurement:
        """The figure from that repeat of the call, counted from 0, which runs now if it has not."""
        function, arguments = contestant.function, {**contestant.arguments, **variant}
        if contestant.figure == ONLY_FIGURE:
            return self._measure(function, arguments)[ONLY_FIGURE]
        runs = self._runs[json.dumps([function, arguments], sort_keys=True)]
        while len(runs) <= repeat:
            runs.append(self._measure(function, arguments))
        return runs[repeat][contestant.figure]
