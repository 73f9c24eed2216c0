"""Calls a tokenizer on a batch of rows, in whichever process serves it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace._torch import Step
from headrace.batch import Ragged
from headrace.mapping import _failures
from headrace.tokenizing._encoders import Encoder, joined

_NULL = "column '{}' is null; leave such rows out with filter(), or give texts one with fill_null()"


@dataclass
class TokenizerCall:
    encoder: Encoder
    column: str
    chats: bool

    borrows = frozenset[str]()
    """No generator is seeded for it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """It is unpickled only in processes of its own, of which there is one for each CPU."""
        os.environ.update(TOKENIZERS_PARALLELISM="false", RAYON_NUM_THREADS="1")
        vars(self).update(state)

    def __call__(self, batch: Step, _seeds: Sequence[int]) -> tuple[list[Any], dict[int, str]]:
        """Returns each row's ids and labelled spans, or the reason why a row failed."""
        values = self.values_of(batch[0])
        nothing = np.empty(0, np.uint8), np.zeros(len(values) + 1, np.int64)
        if None in values:
            return [nothing, nothing], {values.index(None): _NULL.format(self.column)}
        try:
            rows = self.encoder(values)
        except Exception as error:
            return [nothing, nothing], self._failure(values, error)
        if self.chats:
            return [_cells(joined(parts)) for parts in zip(*rows, strict=True)], {}
        return [_cells(rows), nothing], {}

    def values_of(self, columns: dict[str, Any]) -> list[Any]:
        """A table has a column of lists for each key of its messages, which this joins again."""
        if self.column in columns:
            return list(columns[self.column])
        keys = [name[len(self.column) + 1 :] for name in columns]
        lists = [it if isinstance(it, list) else it.to_list() for it in columns.values()]
        return [
            None
            if any(items is None for items in row)
            else [dict(zip(keys, message, strict=True)) for message in zip(*row, strict=True)]
            for row in zip(*lists, strict=True)
        ]

    def _failure(self, values: list[Any], error: Exception) -> dict[int, str]:
        """Finds the first row that fails by itself."""
        for row, value in enumerate(values):
            try:
                self.encoder([value])
            except Exception as own:
                if not _failures.may_pass(own):
                    return {row: _failures.describe(own)}
        raise _failures.as_error(error, "tokenizer") from error


def _cells(rows: Ragged) -> tuple[Any, Any]:
    """The bytes of all rows, and where each one starts."""
    return rows.values.view(np.uint8), rows.offsets * rows.values.itemsize
