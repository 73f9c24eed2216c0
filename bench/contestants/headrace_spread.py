"""Headrace on the table, with a worker on each node of a cluster."""

import time
from typing import Any

import headrace as hr
from bench.case import Measurement
from bench.contestants.headrace_table import open_table
from bench.contestants.on_cluster import NODES
from bench.contestants.table_work import BATCH_ROWS, LABEL, checked_rows


def epochs(address: str, shuffle: str, count: int) -> Measurement:
    """Times the workers' opening of the files, plus their function up to the last batch."""
    config = {"address": address, "shuffle": shuffle, "epochs": count}
    result = hr.fit(
        _consume, config=config, data=_open, workers=NODES, cluster="ray", placement="spread"
    )
    counts, starts, ends, strategies = zip(*result.value, strict=True)
    assert set(strategies) == {"stream" if shuffle == "window" else "cluster scatter"}, strategies
    return Measurement(sum(counts), max(ends) - min(starts))


def _open(config: dict[str, Any]) -> dict[str, Any]:
    start = time.monotonic()
    table, shuffle = open_table(config["address"]), config["shuffle"]
    lanes = 2 * NODES if shuffle == "window" else None
    loader = hr.Loader(
        table, batch_size=BATCH_ROWS, shuffle=shuffle, lanes=lanes, epochs=config["epochs"]
    )
    return {"train": loader, "opening_seconds": time.monotonic() - start}


def _consume(ctx: hr.Context) -> list[tuple[int, float, float, str]]:
    loader = ctx.data["train"]
    start = time.monotonic() - ctx.data["opening_seconds"]
    rows = sum(
        checked_rows(batch["x"], batch[LABEL])
        for _ in ctx.epochs(ctx.config["epochs"])
        for batch in loader
    )
    return ctx.gather((rows, start, time.monotonic(), loader.stats()["strategy"]))
