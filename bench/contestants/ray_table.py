"""Ray Data on the table, with the two local shuffles that are its fastest.

A "window" permutes `shuffle_rows` rows at a time in the workers. A "buffer" of that many rows
shuffles in the consumer. Its global `random_shuffle` is far slower, and is left out.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from bench.case import Measurement
from bench.contestants.arrow_matrix import Matrix, stack_columns
from bench.contestants.ray_instance import local_ray
from bench.contestants.table_work import BATCH_ROWS, COLUMNS, checked_rows, table_files
from bench.meters import timed


def from_files(folder: str, shuffle: str, shuffle_rows: int) -> Measurement:
    def epoch(files: list[str]) -> int:
        if shuffle == "window":
            return _consume(_map(_read(files), _stack_and_permute, shuffle_rows, "pyarrow"))
        return _consume(_map(_read(files), _stack, None, "pyarrow"), shuffle_rows)

    files = table_files(folder)
    with local_ray():
        epoch(files[:2])  # Starts the workers.
        return timed(lambda: epoch(files))


def materialised(folder: str, shuffle: str, shuffle_rows: int) -> Measurement:
    def epoch() -> int:
        blocks = stored.randomize_block_order()
        if shuffle == "window":
            return _consume(_map(blocks, _permute, shuffle_rows, "numpy"))
        return _consume(blocks, shuffle_rows)

    with local_ray():
        stored = _map(_read(table_files(folder)), _stack, None, "pyarrow").materialize()
        epoch()
        return timed(epoch)


def _read(files: list[str]) -> Any:
    import ray

    table = ray.data.read_parquet(files, file_extensions=None, shuffle="files")
    return table.select_columns(COLUMNS)


def _map(dataset: Any, function: Any, rows: int | None, batch_format: str) -> Any:
    return dataset.map_batches(
        function, batch_size=rows, batch_format=batch_format, zero_copy_batch=True
    )


def _consume(dataset: Any, buffer_rows: int | None = None) -> int:
    batches = dataset.iter_batches(batch_size=BATCH_ROWS, local_shuffle_buffer_size=buffer_rows)
    return sum(checked_rows(batch["rows"][:, :-1], batch["rows"][:, -1]) for batch in batches)


def _stack(table: pa.Table) -> dict[str, Matrix]:
    return {"rows": stack_columns(table)}


def _permute(batch: dict[str, Matrix]) -> dict[str, Matrix]:
    rows = batch["rows"]
    return {"rows": rows.take(np.random.default_rng().permutation(len(rows)), axis=0)}


def _stack_and_permute(table: pa.Table) -> dict[str, Matrix]:
    return _permute(_stack(table))
