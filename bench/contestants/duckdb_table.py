"""DuckDB decoding the table's columns into Arrow batches, and doing nothing with them."""

import os

import duckdb
import pyarrow  # noqa: F401 (DuckDB would import it while time is measured)

from bench.case import Measurement
from bench.contestants.table_work import COLUMNS, table_files
from bench.meters import timed


def read(folder: str, batch_rows: int) -> Measurement:
    settings = {
        "threads": len(os.sched_getaffinity(0)),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    with duckdb.connect(config=settings) as database:
        # With its small default buffer, only the consumer's thread would decode.
        database.execute("SET streaming_buffer_size = '64MB'")

        def epoch() -> int:
            table = database.read_parquet(table_files(folder)).select(*COLUMNS)
            return sum(len(batch) for batch in table.to_arrow_reader(batch_rows))

        return timed(epoch)
