"""Headrace's first epoch on one of the five kinds of table."""

import headrace as hr
from bench.case import Measurement
from bench.contestants.kind_work import BUCKETS, WORK, Work
from bench.meters import timed, with_peak_memory


def first_epoch(folder: str, kind: str, shuffle: str) -> Measurement:
    work = WORK[kind]
    # Outlives the timing, which ends with the last batch and not with the Loader's teardown.
    loader: hr.Loader

    def open_and_read() -> int:
        nonlocal loader
        table = _open(folder, work)
        loader = hr.Loader(
            table, batch_size=work.batch_rows, shuffle=shuffle, epochs=1, output="numpy"
        )
        return sum(map(work.checked_rows, loader))

    return with_peak_memory(lambda: timed(open_and_read))


def _open(folder: str, work: Work) -> hr.Dataset:
    table = hr.read_parquet(folder)
    if work.nulls:
        table = table.fill_null(dict.fromkeys(work.numbers, 0))
    if work.numbers:
        table = table.stack("x", work.numbers, dtype="float32")
    if not work.categories:
        return table
    table = table.fill_null(work.categories, "").hash(work.categories, BUCKETS)
    return table.stack("c", work.categories)
