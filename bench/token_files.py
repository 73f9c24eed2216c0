"""Writes the token files of the language benchmarks. A seed fixes their content."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bench.contestants.token_work import DOCUMENTS_FILE, LENGTH, SEPARATOR

_RECORD_BATCH_ROWS = 10_000

LENGTHS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "log-normal": lambda random, count: random.lognormal(np.log(150), 1, count).clip(1, LENGTH),
    "short": lambda random, count: random.lognormal(np.log(12), 0.7, count).clip(1, LENGTH),
    "heavy-tailed": lambda random, count: (32 * (1 + random.pareto(1.1, count))).clip(1, 32_768),
}
"""The distributions of the documents' lengths."""


def write_sources(folder: Path, sources: int, rows: int) -> None:
    """A flat file for each source. A row starts with its source's number and ends with its own."""
    folder.mkdir(parents=True)
    for source in range(sources):
        tokens = np.random.default_rng(source).integers(SEPARATOR, size=(rows, LENGTH), dtype="u2")
        tokens[:, 0], tokens[:, -1] = source, np.arange(rows)
        tokens.tofile(folder / f"{source:04}.bin")


def write_sparse_sources(folder: Path, sources: int, rows: int) -> None:
    """Files of zeros, which take no room on the disk."""
    folder.mkdir(parents=True)
    for source in range(sources):
        with (folder / f"{source:04}.bin").open("wb") as file:
            file.truncate(rows * LENGTH * 2)


def write_documents(folder: Path, documents: int, lengths: str) -> None:
    """An Arrow stream with lists of uint16, which Headrace and datasets both map in place."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    schema = pa.schema({"input_ids": pa.list_(pa.uint16())})
    with pa.ipc.new_stream(str(folder / DOCUMENTS_FILE), schema) as stream:
        for first in range(0, documents, _RECORD_BATCH_ROWS):
            sizes = LENGTHS[lengths](random, min(_RECORD_BATCH_ROWS, documents - first))
            offsets = np.cumsum([0, *sizes.astype(int)], dtype="i4")
            tokens = random.integers(SEPARATOR, size=offsets[-1], dtype="u2")
            stream.write_batch(pa.record_batch([pa.ListArray.from_arrays(offsets, tokens)], schema))
