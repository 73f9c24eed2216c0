"""Polars parsing JSON Lines or CSV files, and doing nothing with the rows."""

import polars as pl

from bench.case import Measurement
from bench.contestants.table_work import table_files
from bench.meters import timed, with_peak_memory


def read(folder: str, kind: str, streaming: bool) -> Measurement:
    def epoch() -> int:
        table = (pl.scan_csv if kind == "numbers" else pl.scan_ndjson)(table_files(folder))
        frames = table.collect_batches(maintain_order=False) if streaming else [table.collect()]
        return sum(len(frame) for frame in frames)

    return with_peak_memory(lambda: timed(epoch))
