"""Hugging Face datasets on tokens, with TRL's packing and Transformers' sampler."""

import itertools
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler

from bench import peers
from bench.case import Figures, Measurement
from bench.contestants import token_work, tokenizer_work
from bench.contestants.table_work import table_files
from bench.contestants.token_work import BATCH_ROWS, DOCUMENTS_FILE, LENGTH, Batches
from bench.inputs import kept, warm_page_cache

_TEXTS_A_CALL = 2000


class _Batches(Dataset[Any]):
    """Takes a batch's rows at once and as Arrow, which is far quicker than row by row."""

    def __init__(self, rows: Any, length: int | None) -> None:
        self._rows = rows.select_columns("input_ids").with_format("arrow")
        self._length = length

    def __getitem__(self, ids: list[int]) -> Any:
        lists = self._rows[ids]["input_ids"]
        tokens = lists.combine_chunks().flatten()
        if self._length and len(tokens) == len(lists) * self._length:
            return tokens.to_numpy().reshape(-1, self._length)
        return token_work.padded(lists, self._length)


def mixed(folder: str, weights: list[int], seconds: float, workers: int) -> Measurement:
    rows = _mix(_converted(folder), weights)
    order = itertools.cycle(range(len(rows)))
    return token_work.steady_mix(_batches(rows, order, workers), weights, seconds)


def first_batch(folder: str, weights: list[int]) -> Measurement:
    sources = _converted(folder)
    return token_work.first_batch(lambda: _batches(_mix(sources, weights), range(BATCH_ROWS)))


def from_text(folder: str, library: str, processes: int) -> Measurement:
    datasets, pack_dataset = _datasets(), _pack_dataset()
    calls = {"batch_size": _TEXTS_A_CALL, "num_proc": processes or None}

    def start() -> Batches:
        texts = datasets.load_dataset(
            "json", data_files=table_files(folder), split="train", num_proc=processes or None
        )
        documents = texts.with_format("arrow").map(
            _tokenize, batched=True, fn_kwargs={"library": library}, remove_columns="text", **calls
        )
        return _shuffled(pack_dataset(documents, LENGTH, "wrapped", calls))

    return tokenizer_work.text_epoch(folder, library, start)


def best_fit(folder: str, documents: int, group: int, processes: int) -> Figures:
    """The figure "packed" stops before the first batch."""
    datasets, pack_dataset = _datasets(), _pack_dataset()
    packs = str(tokenizer_work.scratch_folder() / "packs.arrow")
    calls = {"batch_size": group, "num_proc": processes or None, "cache_file_name": packs}
    figures = {}

    def start() -> Batches:
        began = time.perf_counter()
        rows = datasets.Dataset.from_file(str(Path(folder, DOCUMENTS_FILE)))
        packed = pack_dataset(rows, LENGTH, "bfd", calls)
        figures["packed"] = Measurement(documents, time.perf_counter() - began)
        return _shuffled(packed, workers=processes)

    return {"delivered": token_work.document_epoch(folder, start), **figures}


def grouped(folder: str) -> Measurement:
    from transformers.trainer_pt_utils import LengthGroupedSampler

    datasets = _datasets()

    def start() -> Batches:
        rows = datasets.Dataset.from_file(str(Path(folder, DOCUMENTS_FILE)))
        lengths = pc.list_value_length(rows.data["input_ids"]).to_pylist()
        return _batches(rows, LengthGroupedSampler(BATCH_ROWS, lengths=lengths), length=None)

    return token_work.document_epoch(folder, start, length=None)


def _datasets() -> Any:
    home = Path(os.environ["HEADRACE_CACHE_DIR"]).with_name("huggingface")
    os.environ.update(HF_HOME=str(home), HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")
    import datasets

    datasets.disable_progress_bars()
    return datasets


def _pack_dataset() -> Any:
    peers.activate("trl")
    from trl import pack_dataset

    return pack_dataset


def _tokenize(table: pa.Table, library: str) -> pa.Table:
    ids, ends = tokenizer_work.encode(library, table["text"].combine_chunks())
    values = np.insert(ids.astype(np.uint16), ends, token_work.SEPARATOR)
    offsets = np.insert(ends + np.arange(1, len(ends) + 1), 0, 0).astype(np.int32)
    return pa.table({"input_ids": pa.ListArray.from_arrays(offsets, values)})


def _mix(sources: list[str], weights: list[int]) -> Any:
    datasets = _datasets()
    shuffled = [
        datasets.Dataset.from_file(path).shuffle(seed, keep_in_memory=True)
        for seed, path in enumerate(sources)
    ]
    return datasets.interleave_datasets(shuffled, np.divide(weights, sum(weights)).tolist(), seed=0)


def _shuffled(rows: Any, workers: int = 0) -> Batches:
    return _batches(rows, RandomSampler(range(len(rows))), workers)


def _batches(
    rows: Any, order: Iterable[int], workers: int = 0, length: int | None = LENGTH
) -> Batches:
    sampler = BatchSampler(order, BATCH_ROWS, drop_last=False)
    return token_work.widened(
        DataLoader(
            _Batches(rows, length),
            None,
            sampler=sampler,
            num_workers=workers,
            collate_fn=np.asarray,
        )
    )


def _converted(folder: str) -> list[str]:
    def convert(to: Path) -> None:
        to.mkdir()
        for path in table_files(folder):
            lists = pa.FixedSizeListArray.from_arrays(token_work.mapped_rows(path).ravel(), LENGTH)
            table = pa.table({"input_ids": lists})
            with pa.ipc.new_stream(str(to / f"{Path(path).stem}.arrow"), table.schema) as stream:
                stream.write_table(table)

    _datasets()
    converted = kept(Path(f"{folder}-arrow"), convert)
    warm_page_cache(converted)
    return table_files(str(converted))
