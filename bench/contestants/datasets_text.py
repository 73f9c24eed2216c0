"""Hugging Face datasets with a DataLoader, on JSON Lines and CSV files."""

import os
from pathlib import Path
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler

from bench.case import ONLY_FIGURE, Figures
from bench.contestants.table_work import table_files
from bench.contestants.text_work import BATCH_ROWS, CONTENT, FEATURES, batch_of, checked_rows
from bench.meters import timed, with_peak_memory


class _Batches(Dataset[tuple[Any, Any]]):
    """Takes a batch's rows at once and as Arrow, which is far quicker than row by row."""

    def __init__(self, rows: Any, kind: str) -> None:
        columns = FEATURES if kind == "numbers" else [CONTENT[kind]]
        self._rows = rows.select_columns([*columns, "label"]).with_format("arrow")
        self._kind = kind

    def __getitem__(self, ids: list[int]) -> tuple[Any, Any]:
        return batch_of(self._rows[ids], self._kind)


def first_epoch(folder: str, kind: str, workers: int) -> Figures:
    """The figure "again" is one more opening, which finds the converted files in the cache."""
    home = Path(os.environ["HEADRACE_CACHE_DIR"]).with_name("huggingface")
    os.environ.update(HF_HOME=str(home), HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")
    import datasets

    datasets.disable_progress_bars()

    def load() -> Any:
        return datasets.load_dataset(
            "csv" if kind == "numbers" else "json",
            data_files=table_files(folder),
            split="train",
            num_proc=len(os.sched_getaffinity(0)),
        )

    def open_and_read() -> int:
        rows = load()
        order = BatchSampler(RandomSampler(range(len(rows))), BATCH_ROWS, drop_last=False)
        loader = DataLoader(
            _Batches(rows, kind), None, sampler=order, num_workers=workers, collate_fn=tuple
        )
        return sum(checked_rows(content, labels, kind) for content, labels in loader)

    epoch = with_peak_memory(lambda: timed(open_and_read))
    return {ONLY_FIGURE: epoch, "again": timed(lambda: int(len(load()) > 0))}
