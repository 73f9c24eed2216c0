"""Ray Data on one of the five kinds of table. Its workers permute the rows of each file."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.case import Measurement
from bench.contestants.arrow_matrix import list_arrays, stack_columns
from bench.contestants.kind_work import BUCKETS, LABEL, WORK, Work
from bench.contestants.ray_instance import local_ray
from bench.contestants.ray_table import map_files
from bench.contestants.table_work import table_files
from bench.meters import timed


def from_files(folder: str, kind: str) -> Measurement:
    work = WORK[kind]

    def epoch() -> int:
        blocks = map_files(table_files(folder), partial(_shuffled_block, work=work))
        batches = blocks.iter_batches(batch_size=work.batch_rows, batch_format="pyarrow")
        return sum(work.checked_rows(_to_numpy(batch)) for batch in batches)

    with local_ray():
        epoch()  # Starts the workers, and touches the object store's memory.
        return timed(epoch)


def _shuffled_block(table: pa.Table, work: Work) -> pa.Table:
    block = table.drop_columns([*work.numbers, *work.categories])
    if work.numbers:
        numbers = {name: table[name] for name in work.numbers}
        filled = {name: column.fill_null(0) for name, column in numbers.items() if work.nulls}
        block = block.append_column("x", _matrix(numbers | filled, np.float32))
    if work.categories:
        hashes = {name: _hashes(table[name]) for name in work.categories}
        block = block.append_column("c", _matrix(hashes, np.int64))
    return block.take(np.random.default_rng().permutation(len(block)))


def _hashes(column: pa.ChunkedArray) -> pa.Array:
    """Each distinct string is hashed once."""
    encoded = column.fill_null("").combine_chunks().dictionary_encode()
    words = encoded.dictionary.to_numpy(zero_copy_only=False)
    buckets = (pd.util.hash_array(words, categorize=False) % BUCKETS).astype(np.int64)
    return pa.array(buckets[encoded.indices.to_numpy()])


def _matrix(columns: dict[str, Any], dtype: type[np.number[Any]]) -> pa.Array:
    matrix = stack_columns(pa.table(columns), list(columns), dtype)
    return pa.FixedSizeListArray.from_arrays(matrix.reshape(-1), len(columns))


def _to_numpy(table: pa.Table) -> dict[str, Any]:
    batch: dict[str, Any] = {LABEL: table[LABEL].to_numpy()}
    for name in set(table.column_names) - {LABEL}:
        column = table[name]
        lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        fixed = name != "tokens"
        batch[name] = (
            lists.flatten().to_numpy().reshape(len(lists), -1) if fixed else list_arrays(lists)
        )
    return batch
