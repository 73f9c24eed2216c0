"""The mosaicml-streaming package on tokens, which it needs as MDS shards of fixed rows."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from streaming import MDSWriter, Stream, StreamingDataset
from torch.utils.data import DataLoader

from bench.case import Measurement
from bench.contestants import token_work, tokenizer_work
from bench.contestants.table_work import table_files
from bench.contestants.token_work import BATCH_ROWS, LENGTH, Batches
from bench.inputs import kept, warm_page_cache


def mixed(folder: str, weights: list[int], seconds: float, workers: int) -> Measurement:
    loader = _loader(_mix(_converted(folder), weights), workers)
    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    return token_work.steady_mix(token_work.widened(epochs), weights, seconds)


def first_batch(folder: str, weights: list[int], step: int) -> Measurement:
    """Its state is an epoch and a row in it. An epoch has as many rows as the sources together."""
    sources = _converted(folder)

    def start() -> Batches:
        rows = _mix(sources, weights)
        if step:
            epoch, row = divmod(step * BATCH_ROWS, rows.epoch_size)
            state = {"epoch": epoch, "sample_in_epoch": row, "num_canonical_nodes": 1}
            rows.load_state_dict({**rows.state_dict(0, from_beginning=True), **state})
        return token_work.widened(_loader(rows, workers=0))

    return token_work.first_batch(start)


def from_text(folder: str, library: str, processes: int) -> Measurement:
    def start() -> Batches:
        shards = tokenizer_work.scratch_folder()
        packs = tokenizer_work.packs_by_file(folder, library, processes)
        _write(shards, itertools.chain.from_iterable(packs))
        rows = StreamingDataset(local=str(shards), shuffle=True, batch_size=BATCH_ROWS)
        return token_work.widened(_loader(rows, workers=processes))

    return tokenizer_work.text_epoch(folder, library, start)


def _mix(sources: list[str], weights: list[int]) -> Any:
    streams = [
        Stream(local=source, proportion=weight)
        for source, weight in zip(sources, weights, strict=True)
    ]
    return StreamingDataset(streams=streams, shuffle=True, batch_size=BATCH_ROWS)


def _loader(rows: Any, workers: int) -> DataLoader[Any]:
    return DataLoader(
        rows, BATCH_ROWS, num_workers=workers, persistent_workers=workers > 0, collate_fn=_stack
    )


def _stack(samples: list[dict[str, Any]]) -> Any:
    return np.array([sample["input_ids"] for sample in samples])


def _converted(folder: str) -> list[str]:
    def convert(to: Path) -> None:
        for path in table_files(folder):
            _write(to / Path(path).stem, token_work.mapped_rows(path))

    converted = kept(Path(f"{folder}-mds"), convert)
    warm_page_cache(converted)
    return table_files(str(converted))


def _write(folder: Path, rows: Iterable[Any]) -> None:
    with MDSWriter(out=str(folder), columns={"input_ids": f"ndarray:uint16:{LENGTH}"}) as writer:
        for row in rows:
            writer.write({"input_ids": row})
