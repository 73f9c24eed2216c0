"""Headrace on JSON Lines and CSV files."""

import headrace as hr
from bench.case import ONLY_FIGURE, Figures
from bench.contestants.text_work import BATCH_ROWS, CONTENT, FEATURES, checked_rows
from bench.meters import timed, with_peak_memory


def first_epoch(folder: str, kind: str, memory: str | None) -> Figures:
    """The figure "again" is one more opening, which finds the index in the host cache."""
    # Outlives the timing, which ends with the last batch and not with the Loader's teardown.
    loader: hr.Loader

    def open_and_read() -> int:
        nonlocal loader
        rows = _open(folder, kind)
        loader = hr.Loader(rows, batch_size=BATCH_ROWS, shuffle="global", memory=memory, epochs=1)
        return sum(checked_rows(batch[CONTENT[kind]], batch["label"], kind) for batch in loader)

    epoch = with_peak_memory(lambda: timed(open_and_read))
    return {ONLY_FIGURE: epoch, "again": timed(lambda: int(len(_open(folder, kind)) > 0))}


def _open(folder: str, kind: str) -> hr.Dataset:
    if kind != "numbers":
        return hr.read_json(folder, columns=[CONTENT[kind], "label"])
    return hr.read_csv(folder).stack("x", FEATURES, dtype="float32")
