"""Polars making the NumPy arrays of one of the five kinds of table, in the files' order."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from bench.case import Measurement
from bench.contestants.arrow_matrix import list_arrays
from bench.contestants.kind_work import BUCKETS, LABEL, WORK, Work
from bench.contestants.table_work import table_files
from bench.meters import timed


def arrays(folder: str, kind: str, pieces: str, stacked_by: str = "to_numpy") -> Measurement:
    """`pieces` is "whole", "files" or "stream", and `stacked_by` "to_numpy" or "concat_arr"."""
    work = WORK[kind]

    def query(files: list[str]) -> pl.LazyFrame:
        return pl.scan_parquet(files, glob=False).select(_columns(work, stacked_by))

    def frames() -> Iterator[pl.DataFrame]:
        files = table_files(folder)
        if pieces == "stream":
            yield from query(files).collect_batches(maintain_order=False)
            return
        for part in [files] if pieces == "whole" else [[file] for file in files]:
            yield query(part).collect()

    return timed(lambda: sum(work.checked_rows(_to_numpy(frame, work)) for frame in frames()))


def _columns(work: Work, stacked_by: str) -> list[pl.Expr]:
    numbers = pl.col(work.numbers).fill_null(0) if work.nulls else pl.col(work.numbers)
    hashes = pl.col(work.categories).fill_null("").hash() % BUCKETS
    matrices = {
        "x": numbers.cast(pl.Float32) if work.numbers else None,
        "c": hashes.reinterpret(signed=True) if work.categories else None,
    }
    return [
        pl.exclude([*work.numbers, *work.categories]),
        *(
            pl.concat_arr(columns).alias(name) if stacked_by == "concat_arr" else columns
            for name, columns in matrices.items()
            if columns is not None
        ),
    ]


def _to_numpy(frame: pl.DataFrame, work: Work) -> dict[str, Any]:
    batch: dict[str, Any] = {LABEL: frame[LABEL].to_numpy()}
    for name, columns in {"x": work.numbers, "c": work.categories}.items():
        if name in frame.columns:
            batch[name] = frame[name].to_numpy()
        elif columns:
            batch[name] = frame.select(columns).to_numpy(order="c")
    if work.tokens:
        batch["tokens"] = list_arrays(frame["tokens"].to_arrow())
    return batch
