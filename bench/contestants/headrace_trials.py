"""Concurrent trials on the table, watched by a thread of their driver."""

import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import headrace as hr
from bench.case import Measurement
from bench.contestants.headrace_table import open_loader
from bench.contestants.table_work import LABEL, checked_rows
from bench.meters import family, mapped_bytes

_POLL_SECONDS = 0.02
# For the loaders to fill their queues of batches.
_SETTLE_SECONDS = 0.5


def share_a_table(folder: str, trials: int, cpus_per_worker: float, min_bytes: int) -> Measurement:
    """Fails if the stored rows take under `min_bytes`."""
    ended = threading.Event()
    with tempfile.TemporaryDirectory() as gates, ThreadPoolExecutor(1) as pool:
        watched = pool.submit(_watch, Path(gates), trials, min_bytes, ended)
        try:
            result = hr.tune(
                _read_epoch,
                space={"lr": hr.loguniform(1e-4, 1e-1)},
                trials=trials,
                config={"folder": folder, "gates": gates},
                data=_open_data,
                metric="rows",
                cpus_per_worker=cpus_per_worker,
                max_failures=0,
            )
        finally:
            ended.set()
        errors = [trial.error for trial in result.trials if trial.state != "finished"]
        assert not errors, errors
        seconds, data_bytes = watched.result()
    return Measurement(
        sum(trial.metrics["rows"] for trial in result.trials),
        seconds,
        peak_bytes=data_bytes,
        rows_read=sum(trial.value for trial in result.trials),
    )


def _open_data(config: dict[str, Any]) -> hr.Loader:
    _wait_at(Path(config["gates"], "idle"))
    return open_loader(config["folder"], {"shuffle": "global"})


def _read_epoch(ctx: hr.Context) -> int:
    """Returns the rows that this trial read from the files."""
    loader, rows = ctx.data["train"], 0
    # The last batch stays held.
    for batch in loader:
        rows += checked_rows(batch["x"], batch[LABEL])
    _wait_at(Path(ctx.config["gates"], "loaded"))
    stats = loader.stats()
    assert stats["strategy"] == "row store", stats
    ctx.report(checkpoint=False, rows=rows)
    return int(stats["rows_read"])


def _wait_at(gate: Path) -> None:
    gate.with_suffix(f".{os.getpid()}").touch()
    while not gate.exists():
        time.sleep(_POLL_SECONDS)


def _watch(gates: Path, trials: int, min_bytes: int, ended: threading.Event) -> tuple[float, int]:
    """The seconds from one gate to the next, and the memory that was added between them."""

    def arrivals(gate: str) -> list[int]:
        while len(marks := list(gates.glob(f"{gate}.*"))) < trials:
            assert not ended.wait(_POLL_SECONDS), f"only {len(marks)} trials were {gate}"
            gone = [
                mark for mark in gates.glob("*.*") if not Path("/proc", mark.suffix[1:]).exists()
            ]
            assert not gone, "a trial ended early"
        return [int(mark.suffix[1:]) for mark in marks]

    try:
        arrivals("idle")
        idle_bytes = _pss_bytes()
        start = time.perf_counter()
        (gates / "idle").touch()
        pids = arrivals("loaded")
        seconds = time.perf_counter() - start

        time.sleep(_SETTLE_SECONDS)
        assert set(pids) <= set(family(os.getpid())), "a trial's memory would not be counted"
        cache = Path(os.environ["HEADRACE_CACHE_DIR"])
        stored = sum(entry.stat().st_size for entry in cache.iterdir())
        assert stored >= min_bytes, f"the row store has only {stored:,} bytes"
        for pid in pids:
            resident = mapped_bytes(pid, "Rss", under=cache)
            assert resident >= 0.99 * stored, f"a trial has only {resident:,} stored bytes"
        return seconds, _pss_bytes() - idle_bytes
    finally:
        (gates / "idle").touch()
        (gates / "loaded").touch()


def _pss_bytes() -> int:
    """With the driver and the fork server, whose shares of common pages move too."""
    return sum(mapped_bytes(pid, "Pss") for pid in family(os.getpid()))
