"""Times a peer that runs its epochs together into one endless stream of full batches."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, checked_rows
from bench.meters import timed


def steady_state(batches: Iterator[tuple[Any, Any]], rows: int, threads: int) -> Measurement:
    """The peer is as far ahead at the end as at the start. It is charged only for `rows`."""

    def take(count: int) -> int:
        return sum(checked_rows(*batch) for batch in itertools.islice(batches, count))

    take(4 * threads)
    whole_batches = timed(lambda: take(math.ceil(rows / BATCH_ROWS)))
    assert whole_batches.rows >= rows, whole_batches
    return Measurement(rows, rows / whole_batches.rate)
