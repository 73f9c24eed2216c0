"""A seeded random walk over levels of capacity."""

import collections
import itertools
import math
import random
from collections.abc import Sequence
from typing import NamedTuple


class Event(NamedTuple):
    seconds: float
    capacity: int


def walk(levels: Sequence[int], interval: float, duration: float, seed: int) -> list[Event]:
    """The start at the lowest level, a draw at every `interval`, and the top one at `duration`."""
    draw = random.Random(seed).random
    index, top = 0, len(levels) - 1
    events = [Event(0, levels[0])]
    for number in range(1, math.ceil(duration / interval)):
        index += _move(index, top, draw())
        events.append(Event(number * interval, levels[index]))
    return [*events, Event(duration, levels[top])]


def seconds_at(events: Sequence[Event]) -> dict[int, float]:
    """The time that each capacity lasts, from the first event to the last."""
    totals: dict[int, float] = collections.defaultdict(float)
    for event, following in itertools.pairwise(events):
        totals[event.capacity] += following.seconds - event.seconds
    return dict(sorted(totals.items()))


def _move(index: int, top: int, chance: float) -> int:
    fall = 0 if index == 0 else 0.2 if index == top else 0.25
    rise = 0 if index == top else 0.5
    return -1 if chance < fall else 1 if chance >= 1 - rise else 0
