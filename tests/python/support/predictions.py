"""A function for `predict` that records its calls, and ways to look at the resulting folders."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import headrace as hr
from faults import first_time


def numbers(rows=200):
    return hr.from_numpy({"x": np.arange(rows) * 3})


def in_tasks_of(rows, path):
    """Ten row groups of zeros, each of which is one task however large it is."""
    group = pa.table({"x": np.zeros(rows, np.int8)})
    with pq.ParquetWriter(path, group.schema) as writer:
        for _ in range(10):
            writer.write_table(group, rows)
    return hr.read_parquet(path)


def doubling(_ctx):
    return lambda batch: {"y": batch["x"] * 2}


def _append(path, *words):
    with open(path, "a") as file:
        file.write(" ".join(map(str, words)) + "\n")


def _lines(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return [list(map(int, line.split())) for line in lines]


@dataclass
class Recorder:
    """It doubles "x". Before a batch that holds an id of `once`, that id's action is taken, once in
    all runs. Actions are no part of the function's identity, so a test may change them."""

    folder: Path
    once: dict = field(default_factory=dict)

    def make(self, _ctx):
        _append(self.folder / "starts", os.getpid())
        return self._call

    def _call(self, batch):
        ids = batch.ids.tolist()
        _append(self.folder / "calls", os.getpid(), *ids)
        for row in self.once.keys() & ids:
            if first_time(self.folder / f"at-{row}"):
                self.once[row]()
        return {"y": batch["x"] * 2}

    def reached(self, row):
        return (self.folder / f"at-{row}").exists()

    def starts(self):
        """The process ids of the workers, in the order in which they made the function."""
        return [pid for (pid,) in _lines(self.folder / "starts")]

    def worker_of(self, row):
        return next(pid for pid, *ids in _lines(self.folder / "calls") if row in ids)

    def counts(self):
        """How often each id has been given to the function."""
        return Counter(row for _, *ids in _lines(self.folder / "calls") for row in ids)

    def repeated(self):
        return sorted(row for row, count in self.counts().items() if count > 1)


def assert_doubled(folder, rows=200):
    """The folder has each row of `numbers` once, in order."""
    batch = hr.read_parquet(folder)[:]
    assert batch["id"].tolist() == list(range(rows))
    assert batch["y"].tolist() == list(range(0, 6 * rows, 6))


def parts_of(folder):
    return sorted(Path(folder).glob("part-*.parquet"))


def sizes_of_parts(folder):
    return [pq.read_metadata(part).num_rows for part in parts_of(folder)]


def state_of(folder):
    """All that would show a change to a folder's files."""
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def read_by_all(folder, headrace=True):
    """Returns pyarrow's table of a folder, once other libraries have read it too."""
    table = pq.read_table(folder)
    assert {pq.read_schema(part) == table.schema for part in parts_of(folder)} == {True}
    assert pl.read_parquet(folder).to_arrow().to_pylist() == table.to_pylist()
    frame = pd.read_parquet(folder)
    assert (list(frame), len(frame)) == (table.column_names, table.num_rows)
    if headrace:
        first = table.column_names[0]
        assert [row[first] for row in hr.read_parquet(folder)] == table[first].to_pylist()
    return table
