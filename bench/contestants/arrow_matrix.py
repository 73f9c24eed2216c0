"""How the peers turn Arrow columns into rows."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from bench.contestants.table_work import COLUMNS

Matrix = npt.NDArray[np.float32]

# Filling a few thousand rows at a time keeps the strided writes within the processor's cache.
_TILE_ROWS = 4096


def stack_columns(table: pa.Table) -> Matrix:
    """The features and, last, the label, side by side. One matrix is the cheapest to shuffle."""
    matrix = np.empty((table.num_rows, len(COLUMNS)), np.float32)
    start = 0
    for piece in table.select(COLUMNS).to_batches():
        columns = [column.to_numpy() for column in piece.columns]
        rows = matrix[start : start + piece.num_rows]
        for first in range(0, piece.num_rows, _TILE_ROWS):
            tile = slice(first, first + _TILE_ROWS)
            for index, column in enumerate(columns):
                rows[tile, index] = column[tile]
        start += piece.num_rows
    return matrix
