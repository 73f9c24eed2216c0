"""Shuffled float32 batches of a Parquet table that fits in memory."""

from bench.case import Case, Contestant, MemoryLimit, Speedup
from bench.contestants.table_work import BATCH_ROWS, COLUMNS, FEATURES
from bench.inputs import Inputs

_FILES = 8


def first_epoch(inputs: Inputs) -> Case:
    rows = _rows(inputs)
    table = {"folder": str(inputs.table(rows, _FILES))}
    headrace = Contestant("Headrace", "headrace_table.first_epoch", {**table, "shuffle": "global"})
    ray = Contestant(
        "Ray Data", "ray_table.from_files", table, variants=[{}, {"buffer_rows": 2 * BATCH_ROWS}]
    )
    reading = Contestant(
        "pyarrow, only reading",
        "pyarrow_table.read",
        table,
        variants=[{"streaming": False}, {"streaming": True}],
    )
    return Case(
        work=f"{_work(rows)}, from the files to the last batch. Headrace shuffles globally; "
        "Ray Data only locally.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, ray, reading],
        targets=[Speedup(headrace, ray, 2.5), _memory_limit(headrace, rows)],
    )


def later_epochs(inputs: Inputs) -> Case:
    rows = _rows(inputs)
    table = {"folder": str(inputs.table(rows, _FILES))}
    headrace = Contestant(
        "Headrace", "headrace_table.later_epochs", {**table, "shuffle": "global", "epochs": 10}
    )
    torch = Contestant(
        "torch.index_select",
        "torch_table.index_select",
        {**table, "epochs": 2},
        variants=[
            {"threads": threads, "reuse_output": reuse}
            for threads in sorted({1, min(8, inputs.cores), inputs.cores}, reverse=True)
            for reuse in (True, False)
        ],
    )
    ray = Contestant("Ray Data, materialised", "ray_table.materialised", table)
    gather = Contestant(
        "bare C++ gather",
        "native.run",
        {
            "program": inputs.program("bare_gather"),
            "arguments": [rows, len(COLUMNS), BATCH_ROWS, inputs.cores, 10],
            "counts": "rows",
        },
    )
    return Case(
        work=f"{_work(rows)}, in a new order each epoch, once the rows are in memory. The bare "
        "gather is a limit: it is given its order, and hands over no batch.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, torch, ray, gather],
        targets=[Speedup(headrace, torch, 3), _memory_limit(headrace, rows)],
    )


def _rows(inputs: Inputs) -> int:
    return 400_000 if inputs.quick else 8_000_000


def _work(rows: int) -> str:
    return (
        f"{rows:,} rows in {_FILES} Parquet files as shuffled float32 batches of {BATCH_ROWS:,} "
        f"({len(FEATURES)} features in a matrix, and the label)"
    )


def _memory_limit(subject: Contestant, rows: int) -> MemoryLimit:
    packed_bytes = rows * len(COLUMNS) * 4
    return MemoryLimit(subject, round(1.3 * packed_bytes) + 300_000_000)
