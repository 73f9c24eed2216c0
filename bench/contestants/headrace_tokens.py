"""Headrace on token files, on documents of tokens, and on raw text."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import headrace as hr
from bench.case import Figures, Measurement
from bench.contestants import token_work, tokenizer_work
from bench.contestants.table_work import table_files
from bench.contestants.token_work import BATCH_ROWS, LENGTH, PAD, SEPARATOR, Batches

_MIX_ROWS = 10**9


def mixed(folder: str, weights: list[int], seconds: float) -> Measurement:
    return token_work.steady_mix(_ids(_mix(folder, weights)), weights, seconds)


def first_batch(root: str, weights: list[int], step: int) -> Measurement:
    """Another process makes the state, so that this one starts cold."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as earlier_run:
        state = earlier_run.submit(_state_at, root, weights, step).result() if step else None

    def start() -> Batches:
        loader = _mix(root, weights)
        if state:
            loader.load_state_dict(state)
        return _ids(loader)

    return token_work.first_batch(start)


def from_text(folder: str, library: str) -> Measurement:
    def start() -> Batches:
        documents = hr.read_json(folder).tokenize("text", tokenizer_work.load(library))
        packs = documents.pack("input_ids", LENGTH, method="join", separator=SEPARATOR, pad=PAD)
        return _ids(_loader(packs.select(["input_ids"])))

    return tokenizer_work.text_epoch(folder, library, start)


def best_fit(folder: str, documents: int) -> Figures:
    """The figure "packed" stops before the first batch."""
    figures = {}

    def start() -> Batches:
        began = time.perf_counter()
        packs = hr.read_arrow(folder).pack("input_ids", LENGTH, method="best_fit", pad=PAD)
        figures["packed"] = Measurement(documents, time.perf_counter() - began)
        return _ids(_loader(packs.select(["input_ids"])))

    return {"delivered": token_work.document_epoch(folder, start), **figures}


def grouped(folder: str, by: str | None) -> Measurement:
    def start() -> Batches:
        rows = hr.read_arrow(folder).cast("input_ids", "int64")
        return _ids(_loader(rows.pad("input_ids", "longest", value=PAD), by))

    return token_work.document_epoch(folder, start, length=None)


def _state_at(folder: str, weights: list[int], step: int) -> dict[str, Any]:
    """Gets there without reading, by taking the sources' places from a mix with shorter epochs."""
    loader = _mix(folder, weights, rows=step * BATCH_ROWS)
    loader.set_epoch(1)
    state = loader.state_dict()
    assert sum(source["taken"] for source in state["sources"]) == step * BATCH_ROWS
    place = {"epoch": 0, "position": step * BATCH_ROWS, "global_batch_size": BATCH_ROWS}
    return state | place | {"rows": _MIX_ROWS}


def _mix(folder: str, weights: list[int], rows: int = _MIX_ROWS) -> hr.Loader:
    sources = {
        Path(path).stem: hr.read_tokens(path, dtype="uint16", length=LENGTH)
        for path in table_files(folder)
    }
    return _loader(hr.mix(sources, weights=dict(zip(sources, weights, strict=True)), rows=rows))


def _loader(rows: hr.Dataset, group_by_length: str | None = None) -> hr.Loader:
    return hr.Loader(rows, batch_size=BATCH_ROWS, shuffle=True, group_by_length=group_by_length)


def _ids(loader: hr.Loader) -> Batches:
    return (batch["input_ids"] for batch in loader)
