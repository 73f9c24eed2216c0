"""Ray Data's side of the tabular job. It is apart so that Ray's tasks need not import PyTorch."""

from typing import Any

import numpy as np
import pyarrow as pa

from bench.contestants.arrow_matrix import Matrix
from bench.contestants.ray_table import map_files
from bench.contestants.tabular_work import LABEL

# Converting a few thousand rows at a time keeps the strided writes within the processor's cache.
_TILE_ROWS = 4096


def shuffled(files: list[str]) -> Any:
    """The files in a random order, and each one's rows too: Ray Data's fastest shuffle."""
    return map_files(files, _stack_and_permute)


def in_order(files: list[str]) -> Any:
    return map_files(files, _stack)


def _stack(table: pa.Table) -> dict[str, Matrix]:
    tiles = table.drop_columns(LABEL).to_batches(_TILE_ROWS)
    features = np.concatenate([tile.to_tensor().to_numpy() for tile in tiles])
    return {"features": features, LABEL: table[LABEL].to_numpy().astype(np.float32)}


def _stack_and_permute(table: pa.Table) -> dict[str, Matrix]:
    order = np.random.default_rng().permutation(table.num_rows)
    return {name: column.take(order, axis=0) for name, column in _stack(table).items()}
