"""Polars decoding the table's columns, and doing nothing with them."""

import polars as pl

from bench.case import Measurement
from bench.contestants.table_work import COLUMNS, table_files
from bench.meters import timed


def read(folder: str, streaming: bool) -> Measurement:
    def epoch() -> int:
        table = pl.scan_parquet(table_files(folder), glob=False).select(COLUMNS)
        frames = table.collect_batches(maintain_order=False) if streaming else [table.collect()]
        return sum(len(frame) for frame in frames)

    return timed(epoch)
