"""LitData on tokens, which it needs in chunks of its own."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from bench import peers
from bench.case import Measurement
from bench.contestants import token_work, tokenizer_work
from bench.contestants.table_work import table_files
from bench.contestants.token_work import BATCH_ROWS, LENGTH, Batches
from bench.inputs import kept, warm_page_cache

_CHUNK_ROWS = 4096


def mixed(folder: str, weights: list[int], seconds: float, workers: int) -> Measurement:
    loader = _loader(_mix(_converted(folder), weights), workers)
    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    batches = (batch for batch in epochs if len(batch) == BATCH_ROWS)
    return token_work.steady_mix(token_work.widened(batches), weights, seconds)


def first_batch(folder: str, weights: list[int]) -> Measurement:
    sources = _converted(folder)
    return token_work.first_batch(
        lambda: token_work.widened(_loader(_mix(sources, weights), workers=0))
    )


def from_text(folder: str, library: str, processes: int) -> Measurement:
    _litdata()

    def start() -> Batches:
        chunks = tokenizer_work.scratch_folder()
        _write(chunks, tokenizer_work.packs_by_file(folder, library, processes))
        return token_work.widened(_loader(_rows(str(chunks)), workers=0))

    return tokenizer_work.text_epoch(folder, library, start)


def _litdata() -> Any:
    peers.activate("litdata")
    os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"
    import litdata

    return litdata


def _rows(source: str) -> Any:
    litdata = _litdata()
    return litdata.StreamingDataset(source, item_loader=litdata.TokensLoader(LENGTH), shuffle=True)


def _mix(sources: list[str], weights: list[int]) -> Any:
    return _litdata().CombinedStreamingDataset(
        list(map(_rows, sources)), weights=weights, iterate_over_all=False
    )


def _loader(rows: Any, workers: int) -> DataLoader[Any]:
    """PyTorch's own, which is quicker than LitData's since it keeps no state to resume from."""
    return DataLoader(
        rows, BATCH_ROWS, num_workers=workers, persistent_workers=workers > 0, collate_fn=np.array
    )


def _converted(folder: str) -> list[str]:
    def convert(to: Path) -> None:
        for path in table_files(folder):
            _write(to / Path(path).stem, [token_work.mapped_rows(path)])

    _litdata()
    converted = kept(Path(f"{folder}-litdata"), convert)
    warm_page_cache(converted)
    return table_files(str(converted))


def _write(folder: Path, matrices: Iterable[Any]) -> None:
    """Uses the writer behind `optimize`, and so saves the start of its processes.

    A chunk is made of whole rows, as `TokensLoader` drops the tokens after its last one.
    """
    litdata = _litdata()
    folder.mkdir(parents=True, exist_ok=True)
    writer = litdata.streaming.Cache(
        str(folder), chunk_size=_CHUNK_ROWS * LENGTH, item_loader=litdata.TokensLoader()
    )
    pieces = (
        rows[first : first + _CHUNK_ROWS].ravel()
        for rows in matrices
        for first in range(0, len(rows), _CHUNK_ROWS)
    )
    for index, piece in enumerate(pieces):
        writer[index] = piece
    writer.done()
    writer.merge()
