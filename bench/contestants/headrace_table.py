"""Headrace on the table. `options` go to the Loader."""

from typing import Any

import torch  # noqa: F401 (the Loader would import it while time and memory are measured)

import headrace as hr
from bench.case import Measurement
from bench.contestants.table_work import BATCH_ROWS, FEATURES, LABEL, checked_rows
from bench.meters import timed, with_peak_memory


def first_epoch(folder: str, strategy: str | None = None, **options: Any) -> Measurement:
    """Fails unless the Loader chose `strategy`, if that is given."""
    # Outlives the timing, which ends with the last batch and not with the Loader's teardown.
    loader: hr.Loader

    def open_and_read() -> int:
        nonlocal loader
        loader = open_loader(folder, options)
        rows = read_epoch(loader)
        assert strategy in (None, loader.stats()["strategy"]), loader.stats()
        return rows

    return with_peak_memory(lambda: timed(open_and_read))


def later_epochs(folder: str, epochs: int, **options: Any) -> Measurement:
    def run() -> Measurement:
        loader = open_loader(folder, options)
        read_epoch(loader)
        return timed(lambda: read_epoch(loader), epochs)

    return with_peak_memory(run)


def open_table(folder: str) -> hr.Dataset:
    table = hr.read_parquet(folder).stack("x", FEATURES, dtype="float32")
    return table.cast(LABEL, "float32").select(["x", LABEL])


def open_loader(folder: str, options: dict[str, Any]) -> hr.Loader:
    return hr.Loader(open_table(folder), global_batch_size=BATCH_ROWS, output="torch", **options)


def read_epoch(loader: hr.Loader) -> int:
    return sum(checked_rows(batch["x"], batch[LABEL]) for batch in loader)
