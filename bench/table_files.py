"""Writes five kinds of Parquet table with pyarrow. A seed fixes their content."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bench.contestants.kind_work import LABEL, WORK

FILES = 8
_Columns = dict[str, pa.Array]


def write(folder: Path, kind: str, rows: int, codec: str, dictionaries: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        columns = _KINDS[kind](rows // FILES, np.random.default_rng(number))
        path = folder / f"part-{number}.parquet"
        pyarrow.parquet.write_table(
            pa.table(columns), path, compression=codec, use_dictionary=dictionaries
        )


def _floats(rows: int, random: np.random.Generator) -> _Columns:
    return {name: pa.array(random.normal(size=rows)) for name in [*WORK["floats"].numbers, LABEL]}


def _wide(rows: int, random: np.random.Generator) -> _Columns:
    names = [*WORK["wide"].numbers, LABEL]
    return {name: pa.array(random.standard_normal(rows, np.float32)) for name in names}


def _clicks(rows: int, random: np.random.Generator) -> _Columns:
    """As in Criteo's logs, categories have from ten values to a million, and a few are common."""
    work = WORK["clicks"]
    columns = {LABEL: pa.array(random.integers(0, 2, rows, np.int32))}
    for index, name in enumerate(work.numbers):
        counts = random.lognormal(1 + index / 3, 1.5, rows).astype(np.int64)
        columns[name] = pa.array(counts, mask=random.random(rows) < 0.05 + 0.03 * index)
    for index, name in enumerate(work.categories):
        size = 10 ** (1 + index % 6)
        letters = np.random.default_rng(index).integers(ord("a"), ord("z"), (size, 8), np.uint8)
        words = letters.view("S8")[random.zipf(1.2, rows) % size, 0]
        nulls = random.random(rows) < 0.02 + 0.01 * index
        columns[name] = pa.array(words, pa.binary(), mask=nulls).cast(pa.string())
    return columns


def _embeddings(rows: int, random: np.random.Generator) -> _Columns:
    width = WORK["embeddings"].vector
    values = pa.array(random.standard_normal(rows * width, np.float32))
    return {
        "x": pa.FixedSizeListArray.from_arrays(values, width),
        LABEL: pa.array(random.integers(0, 1000, rows)),
    }


def _tokens(rows: int, random: np.random.Generator) -> _Columns:
    lengths = np.clip(random.lognormal(5.5, 0.9, rows), 1, 8192).astype(np.int32)
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    tokens = (random.zipf(1.1, offsets[-1]) % 50_257).astype(np.int32)
    return {
        "tokens": pa.ListArray.from_arrays(offsets, tokens),
        LABEL: pa.array(random.integers(0, 10, rows)),
    }


_KINDS: dict[str, Callable[[int, np.random.Generator], _Columns]] = {
    "floats": _floats,
    "wide": _wide,
    "clicks": _clicks,
    "embeddings": _embeddings,
    "tokens": _tokens,
}
