"""How the peers turn Arrow columns into rows."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from bench.contestants.table_work import COLUMNS

Matrix = npt.NDArray[np.float32]

# Filling a few thousand rows at a time keeps the strided writes within the processor's cache.
_TILE_ROWS = 4096


def stack_columns(
    table: pa.Table, names: list[str] = COLUMNS, dtype: type[np.number[Any]] = np.float32
) -> npt.NDArray[Any]:
    """By default the features and, last, the label. One matrix is the cheapest to shuffle."""
    matrix = np.empty((table.num_rows, len(names)), dtype)
    start = 0
    for piece in table.select(names).to_batches():
        columns = [column.to_numpy() for column in piece.columns]
        rows = matrix[start : start + piece.num_rows]
        for first in range(0, piece.num_rows, _TILE_ROWS):
            tile = slice(first, first + _TILE_ROWS)
            for index, column in enumerate(columns):
                rows[tile, index] = column[tile]
        start += piece.num_rows
    return matrix


def list_arrays(lists: pa.Array) -> tuple[npt.NDArray[Any], npt.NDArray[np.int64]]:
    """The values of some lists, and the offset at which each starts."""
    offsets = lists.offsets.to_numpy()
    return lists.flatten().to_numpy(), np.subtract(offsets, offsets[0], dtype=np.int64)
