"""Calls the function of a `filter` on rows."""

import contextlib
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from headrace import _pickling, _rows
from headrace._torch import Step
from headrace.errors import ArgumentError, DataError
from headrace.mapping import _failures, _generators

Answers = tuple[list[Any], dict[int, str]]
"""A column with a byte for each row, and the reasons of the rows that failed."""

_STATEFUL = (
    "the filter's function gives other answers when it sees the same rows again, so it cannot be "
    "shared among processes. If it keeps state, such as a set of what it has seen, pass "
    "processes=0: it is then called once for each row, in order"
)


@dataclass
class Predicate:
    call: Callable[[dict[str, Any]], Any]

    seeds_rows: bool
    """Seeding costs more than most tests do, so it may wait until the function is seen to draw."""

    rechecks: bool = False
    """Whether it will test the next row that it keeps again, to see that it keeps no state."""

    borrows = _generators.NAMES

    def __call__(self, batch: Step, seeds: Sequence[int]) -> Answers:
        rows = list(_rows.rows_of(batch[0]))
        before = None if self.seeds_rows else _generators.states()
        answers = self._test(rows, seeds)
        if before is not None and _generators.states() != before:
            self.seeds_rows = True
            answers = self._test(rows, seeds)
        if self.rechecks and answers[0][0].any():
            self.rechecks = False
            kept = int(answers[0][0].argmax())
            if not self._test([rows[kept]], [seeds[kept]])[0][0].any():
                raise DataError(_STATEFUL)
        return answers

    def require_stateless(self, batch: Step) -> None:
        """Each process has its own copy of the function, and sees only some of the rows."""
        twin = Predicate(self.call, seeds_rows=True)
        with contextlib.suppress(Exception):
            twin = pickle.loads(_pickling.dumps(twin))
        with _generators.borrowed():
            first, second = (twin(batch, range(batch[2]))[0][0].tolist() for _ in range(2))
        if first != second:
            raise ArgumentError(_STATEFUL)

    def _test(self, rows: list[dict[str, Any]], seeds: Sequence[int]) -> Answers:
        kept = np.zeros(len(seeds), np.uint8)
        reasons = {}
        for index, row in enumerate(map(dict, rows)):
            try:
                if self.seeds_rows:
                    kept[index] = bool(_generators.seeded(seeds[index], partial(self.call, row)))
                elif self.call(row):
                    kept[index] = True
            except Exception as error:
                if _failures.may_pass(error):
                    raise _failures.as_error(error, "filter's function") from error
                reasons[index] = _failures.describe(error)
        return [kept], reasons
