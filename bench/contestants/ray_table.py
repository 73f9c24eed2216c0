"""Ray Data on the table, with the two local shuffles that are its fastest.

Both take the files in a random order. Without `buffer_rows`, workers permute the rows of each file;
with it, the consumer shuffles through a buffer of that size. Ray's global `random_shuffle` is far
slower, and is left out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from bench.case import Measurement
from bench.contestants.arrow_matrix import Matrix, stack_columns
from bench.contestants.ray_instance import local_ray
from bench.contestants.table_work import BATCH_ROWS, COLUMNS, checked_rows, table_files
from bench.meters import timed

_Convert = Callable[[pa.Table], dict[str, Matrix]]


def from_files(folder: str, buffer_rows: int | None = None) -> Measurement:
    def epoch() -> int:
        return consume(shuffled(table_files(folder), buffer_rows), buffer_rows)

    with local_ray():
        epoch()  # Starts the workers, and touches the object store's memory.
        return timed(epoch)


def materialised(folder: str) -> Measurement:
    """Only the workers shuffle here: a buffer is half as fast."""

    def epoch() -> int:
        blocks = stored.randomize_block_order()
        return consume(blocks.map_batches(_permute, batch_size=None, zero_copy_batch=True))

    with local_ray():
        stored = _read(table_files(folder), _stack).materialize()
        epoch()
        return timed(epoch)


def shuffled(files: list[str], buffer_rows: int | None, system: Any = None) -> Any:
    return _read(files, _stack if buffer_rows else _stack_and_permute, system)


def _read(files: list[str], function: _Convert, system: Any = None) -> Any:
    return map_files(files, function, COLUMNS, system)


def map_files(
    files: list[str], function: _Convert, columns: list[str] | None = None, system: Any = None
) -> Any:
    """One task a file, with the older reader: together over twice as fast as Ray's defaults."""
    import ray

    ray.data.DataContext.get_current().use_datasource_v2 = False
    table = ray.data.read_parquet(
        files,
        filesystem=system,
        columns=columns,
        file_extensions=None,
        shuffle="files",
        override_num_blocks=len(files),
    )
    return table.map_batches(
        function, batch_size=None, batch_format="pyarrow", zero_copy_batch=True
    )


def consume(blocks: Any, buffer_rows: int | None = None) -> int:
    batches = blocks.iter_batches(batch_size=BATCH_ROWS, local_shuffle_buffer_size=buffer_rows)
    return sum(checked_rows(batch["rows"][:, :-1], batch["rows"][:, -1]) for batch in batches)


def _stack(table: pa.Table) -> dict[str, Matrix]:
    return {"rows": stack_columns(table)}


def _permute(batch: dict[str, Matrix]) -> dict[str, Matrix]:
    rows = batch["rows"]
    return {"rows": rows.take(np.random.default_rng().permutation(len(rows)), axis=0)}


def _stack_and_permute(table: pa.Table) -> dict[str, Matrix]:
    return _permute(_stack(table))
