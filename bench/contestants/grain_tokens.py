"""Grain on tokens. It has no format of its own for them, and reads the files through NumPy."""

from typing import Any

import numpy as np
import pyarrow as pa

from bench import peers
from bench.case import Measurement
from bench.contestants import token_work, tokenizer_work
from bench.contestants.table_work import table_files
from bench.contestants.token_work import BATCH_ROWS, LENGTH, PAD, Batches

_TEXTS_A_CALL = 2000
_OPEN_PACKS = 100
_PAD = np.uint16(PAD)


class _Rows:
    """Maps its file at the first row, so that it pickles as a path."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._count = len(token_work.mapped_rows(path))
        self._rows: Any = None

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Any:
        if self._rows is None:
            self._rows = token_work.mapped_rows(self._path)
        return self._rows[index]


def mixed(folder: str, weights: list[int], seconds: float, workers: int) -> Measurement:
    batches = _mix(folder, weights).mp_prefetch(_grain().MultiprocessingOptions(workers, 8))
    return token_work.steady_mix(token_work.widened(batches), weights, seconds)


def first_batch(folder: str, weights: list[int], step: int) -> Measurement:
    _grain()

    def start() -> Batches:
        batches = iter(_mix(folder, weights))
        batches.set_state({"next_index": step})
        return token_work.widened(batches)

    return token_work.first_batch(start)


def from_text(folder: str, library: str) -> Measurement:
    """Shuffles the texts in memory, and tokenizes and packs them on the way, keeping nothing."""
    grain = _grain()

    def start() -> Batches:
        blocks = [texts for path in table_files(folder) for texts in tokenizer_work.texts_of(path)]
        texts = pa.concat_arrays(blocks)
        order = np.random.default_rng(0).permutation(len(texts))
        calls = np.split(order, range(_TEXTS_A_CALL, len(order), _TEXTS_A_CALL))
        # Its packing pads with 0, so PAD is subtracted before it and added after it.
        pieces = (
            grain.MapDataset.source(calls)
            .map(lambda ids: {"ids": tokenizer_work.joined(library, texts.take(ids)) - _PAD})
            .to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=2))
        )
        packs = grain.experimental.ConcatThenSplitIterDataset(pieces, length_struct={"ids": LENGTH})
        return token_work.widened(batch + _PAD for batch in _batches_of(packs))

    return tokenizer_work.text_epoch(folder, library, start)


def best_fit(folder: str, documents: int) -> Measurement:
    grain = _grain()
    lists = token_work.mapped_documents(folder)[:documents]

    def start() -> Batches:
        rows = grain.MapDataset.source(lists.to_numpy()).shuffle(0).map(lambda ids: {"ids": ids})
        packs = grain.experimental.BestFitPackIterDataset(
            rows.to_iter_dataset(_without_threads()),
            length_struct={"ids": LENGTH},
            padding_struct={"ids": PAD},
            num_packing_bins=_OPEN_PACKS,
        )
        return token_work.widened(_batches_of(packs))

    return token_work.whole_epoch(start, lambda: token_work.document_totals(lists), documents)


def _grain() -> Any:
    peers.activate("grain")
    import grain

    return grain


def _without_threads() -> Any:
    """Its threads hide a store's latency, and only slow the reading of memory."""
    return _grain().ReadOptions(num_threads=0, prefetch_buffer_size=0)


def _mix(folder: str, weights: list[int]) -> Any:
    grain = _grain()
    sources = [
        grain.MapDataset.source(_Rows(path)).shuffle(seed).repeat()
        for seed, path in enumerate(table_files(folder))
    ]
    batches = grain.MapDataset.mix(sources, weights).batch(BATCH_ROWS, batch_fn=np.array)
    return batches.to_iter_dataset(_without_threads())


def _batches_of(packs: Any) -> Any:
    return packs.batch(BATCH_ROWS, batch_fn=lambda rows: np.array([row["ids"] for row in rows]))
