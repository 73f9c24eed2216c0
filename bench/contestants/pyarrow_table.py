"""pyarrow decoding the table's columns, and doing nothing with them."""

import os
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.dataset

from bench.case import Measurement
from bench.contestants.table_work import COLUMNS, table_files
from bench.meters import timed


def read(
    folder: str,
    streaming: bool,
    every_column: bool = False,
    categories: Sequence[str] = (),
    encoded: bool = False,
) -> Measurement:
    """With `encoded`, the `categories` stay indices into their dictionaries."""
    pa.set_cpu_count(len(os.sched_getaffinity(0)))
    columns = None if every_column else COLUMNS
    parquet = pyarrow.dataset.ParquetFileFormat(dictionary_columns=categories if encoded else ())

    def epoch() -> int:
        dataset = pyarrow.dataset.dataset(table_files(folder), format=parquet)
        if streaming:
            return sum(len(batch) for batch in dataset.to_batches(columns=columns))
        return len(dataset.to_table(columns=columns))

    return timed(epoch)
