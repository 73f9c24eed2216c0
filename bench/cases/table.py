"""Shuffled float32 batches of a Parquet table."""

from bench.case import Case, Contestant, GrowthLimit, MemoryLimit, MemoryRatio, Speedup
from bench.contestants.table_work import BATCH_ROWS, COLUMNS, FEATURES
from bench.inputs import Inputs

_FILES = 8
_ROW_BYTES = 4 * len(COLUMNS)
_READERS = (
    "pyarrow, the limit, and Polars and DuckDB only decode the same columns: they do not convert, "
    "stack or shuffle them."
)


def first_epoch(inputs: Inputs) -> Case:
    rows = table_rows(inputs)
    table = {"folder": str(inputs.table(rows, _FILES))}
    headrace = Contestant("Headrace", "headrace_table.first_epoch", {**table, "shuffle": "global"})
    ray = _ray_from_files(inputs)
    return Case(
        work=f"{_work(rows)}, from the files to the last batch. Headrace shuffles globally; "
        f"Ray Data only locally. {_READERS}",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, ray, *_readers(inputs)],
        targets=[Speedup(headrace, ray, 4), _memory_limit(headrace, rows)],
    )


def window(inputs: Inputs) -> Case:
    rows = table_rows(inputs)
    options = {"shuffle": "window", "epochs": 1, "strategy": "stream"}
    headrace = Contestant(
        "Headrace, window",
        "headrace_table.first_epoch",
        {"folder": str(inputs.table(rows, _FILES)), **options},
    )
    ray = _ray_from_files(inputs)
    return Case(
        work=f"{_work(rows)}, from the files to the last batch. Both stream, shuffle locally and "
        f"keep nothing. {_READERS}",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, ray, *_readers(inputs)],
        targets=[Speedup(headrace, ray, 5)],
    )


def out_of_core(inputs: Inputs) -> Case:
    rows = table_rows(inputs)
    small, small_limit = _on_disk(inputs, rows, _FILES)
    large, large_limit = _on_disk(inputs, 10 * rows, 10 * _FILES)
    ray = _ray_from_files(inputs)
    budget = "a small" if inputs.quick else "a tenth of the float32 rows as its"
    return Case(
        work=f"{_work(rows)}, from the files to the last batch of one epoch; and the same with "
        f"ten times the rows and files. Headrace shuffles globally through scratch files, with "
        f"{budget} memory budget. The system's page cache is not limited, and may hold those "
        "files. Ray Data shuffles only locally, has no budget, and reads only the smaller table.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[small, ray, large],
        targets=[
            Speedup(small, ray, 1.5),
            small_limit,
            large_limit,
            GrowthLimit(large, small, 0.25),
        ],
    )


def later_epochs(inputs: Inputs) -> Case:
    rows = table_rows(inputs)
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
    ray = Contestant("Ray Data, materialised", "ray_table.materialised", table, only_once=True)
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
        "gather is a limit: it is given its order, and hands over no batch. It and index_select "
        "read float32 rows; Headrace stores these small integers in about half the bytes.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, torch, ray, gather],
        targets=[Speedup(headrace, torch, 4.5), _memory_limit(headrace, rows)],
    )


def ranks_memory(inputs: Inputs) -> Case:
    rows = table_rows(inputs)
    table = {"folder": str(inputs.table(rows, _FILES))}
    four = Contestant("4 ranks", "headrace_ranks.share_a_table", {**table, "ranks": 4})
    one = Contestant("1 rank", "headrace_ranks.share_a_table", {**table, "ranks": 1})
    return Case(
        work=f"{_work(rows)}, shuffled globally by processes that split each batch and have one "
        "cache folder. Memory is the sum of their PSS after an epoch, with every loader open and a "
        "batch held, less that sum when they had only done their imports. Each must have the "
        "whole row store resident. The rates are of that first epoch.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[four, one],
        targets=[MemoryRatio(four, one, 1.3)],
    )


def _ray_from_files(inputs: Inputs) -> Contestant:
    return Contestant(
        "Ray Data",
        "ray_table.from_files",
        {"folder": str(inputs.table(table_rows(inputs), _FILES))},
        variants=[{}, {"buffer_rows": 2 * BATCH_ROWS}],
    )


def _readers(inputs: Inputs) -> list[Contestant]:
    table = {"folder": str(inputs.table(table_rows(inputs), _FILES))}
    whole_or_streaming = [{"streaming": False}, {"streaming": True}]
    batch_sizes = [{"batch_rows": BATCH_ROWS}, {"batch_rows": 8192}]
    return [
        Contestant("pyarrow, only reading", "pyarrow_table.read", table, whole_or_streaming),
        Contestant(
            "Polars, only reading", "polars_table.read", table, whole_or_streaming, optional=True
        ),
        Contestant("DuckDB, only reading", "duckdb_table.read", table, batch_sizes, optional=True),
    ]


def _on_disk(inputs: Inputs, rows: int, files: int) -> tuple[Contestant, MemoryLimit]:
    budget_bytes = rows * _ROW_BYTES // 10
    options: dict[str, object] = {"shuffle": "global", "epochs": 1, "strategy": "scatter"}
    if inputs.quick:
        # A tenth would not hold a batch, and only `buckets` keeps a table that fits on disk.
        budget_bytes = 16 * BATCH_ROWS * _ROW_BYTES
        options["buckets"] = 4 * files
    contestant = Contestant(
        f"Headrace on {rows / 1e6:g}M rows",
        "headrace_table.first_epoch",
        {"folder": str(inputs.table(rows, files)), "memory": budget_bytes, **options},
        rows_per_epoch=rows,
    )
    return contestant, MemoryLimit(contestant, round(1.2 * budget_bytes))


def table_rows(inputs: Inputs) -> int:
    return 400_000 if inputs.quick else 8_000_000


def _work(rows: int) -> str:
    return (
        f"{rows:,} rows in {_FILES} Parquet files as shuffled float32 batches of {BATCH_ROWS:,} "
        f"({len(FEATURES)} features in a matrix, and the label)"
    )


def _memory_limit(subject: Contestant, rows: int) -> MemoryLimit:
    return MemoryLimit(subject, round(1.3 * rows * _ROW_BYTES) + 300_000_000)
