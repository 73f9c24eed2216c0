"""The batches of tokens that every contestant makes, and how they are timed and checked."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bench.case import Measurement

LENGTH = 2048
BATCH_ROWS = 32
SEPARATOR = 50256
"""GPT-2's end of text, and its highest id."""
PAD = SEPARATOR + 1
"""No tokenizer gives it, so padding in place of a token changes the sum of the ids."""
DOCUMENTS_FILE = "documents.arrow"
_SAMPLED_EVERY = 5

Batches = Iterable[Any]
"""Arrays or tensors of int64, with a row for each sequence."""


class Totals(NamedTuple):
    """Of some tokens, without padding."""

    tokens: int
    sum_of_ids: int

    @classmethod
    def of(cls, pieces: Iterable[Any]) -> "Totals":
        counts = [(piece.size, piece.sum(dtype=np.int64)) for piece in pieces]
        return cls(*map(int, np.sum(counts, axis=0)))


def mapped_rows(path: str) -> Any:
    return np.asarray(np.memmap(path, np.uint16, "r")).reshape(-1, LENGTH)


def mapped_documents(folder: str) -> pa.ChunkedArray:
    return pa.ipc.open_stream(pa.memory_map(str(Path(folder, DOCUMENTS_FILE)))).read_all()[0]


def document_totals(documents: pa.ChunkedArray) -> Totals:
    return Totals.of(chunk.flatten().to_numpy() for chunk in documents.chunks)


def padded(lists: pa.ChunkedArray, length: int | None = LENGTH) -> Any:
    """Lists of tokens as a matrix of their own type, by default as wide as a pack."""
    rows = [row for it in lists.chunks for row in it.to_numpy(zero_copy_only=False)]
    matrix = np.full((len(rows), length or max(map(len, rows))), PAD, np.uint16)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix


def widened(batches: Iterable[Any]) -> Batches:
    """Peers widen last, so that their workers pass a quarter of the bytes."""
    return (batch.astype(np.int64) for batch in batches)


def checked(batch: Any, length: int | None = LENGTH) -> Any:
    assert 0 < len(batch) <= BATCH_ROWS, batch.shape
    assert batch.shape[1:] == (length or batch.shape[1],), batch.shape
    assert batch.dtype == np.int64, batch.dtype
    return batch


def steady_mix(batches: Batches, weights: Sequence[int], seconds: float) -> Measurement:
    """Times endless batches of `write_sources`' rows, after a warm-up of half as long."""
    stream = iter(batches)
    next(stream)
    _ends_of_rows(stream, seconds / 2)
    start = time.perf_counter()
    ends = _ends_of_rows(stream, seconds)
    elapsed = time.perf_counter() - start

    sources, ids = np.concatenate(ends).T
    shares = np.bincount(sources, minlength=len(weights)) / len(sources)
    tolerance = 0.01 + 3 / np.sqrt(len(sources))
    assert np.allclose(shares, np.divide(weights, sum(weights)), atol=tolerance), (
        f"shares of {shares}"
    )
    assert np.mean(np.diff(ids[sources == 0]) == 1) < 0.1, "the rows are not shuffled"
    return Measurement(len(sources) * _SAMPLED_EVERY, elapsed)


def _ends_of_rows(stream: Iterator[Any], seconds: float) -> list[Any]:
    """Looks into only some of the batches, since that takes a good part of a batch's time."""
    ends, deadline = [], time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for _ in range(_SAMPLED_EVERY):
            batch = next(stream)
            assert batch.shape == (BATCH_ROWS, LENGTH), batch.shape
        ends.append(checked(batch)[:, :: LENGTH - 1].copy())
    return ends


def first_batch(start: Callable[[], Batches]) -> Measurement:
    began = time.perf_counter()
    stream = iter(start())
    batch = next(stream)
    seconds = time.perf_counter() - began
    assert len(checked(batch)) == BATCH_ROWS
    return Measurement(1, seconds)


def whole_epoch(
    start: Callable[[], Batches],
    expected: Callable[[], Totals],
    rows: int,
    length: int | None = LENGTH,
) -> Measurement:
    """Times `start` and its batches, which must hold every token once. They count as `rows`."""
    places = total = 0
    began = time.perf_counter()
    for batch in start():
        places += checked(batch, length).size
        total += int(batch.sum())
    seconds = time.perf_counter() - began
    tokens, sum_of_ids = expected()
    pads = places - tokens
    assert pads >= 0, f"{places:,} places cannot hold {tokens:,} tokens"
    assert total == sum_of_ids + pads * PAD, "the batches' tokens are not those of the input"
    return Measurement(rows, seconds, padding=pads / places)


def document_epoch(
    folder: str, start: Callable[[], Batches], length: int | None = LENGTH
) -> Measurement:
    """A whole epoch of the file that `write_documents` made."""
    documents = mapped_documents(folder)
    return whole_epoch(start, lambda: document_totals(documents), len(documents), length)
