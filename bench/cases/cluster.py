"""Three real Ray nodes and an S3 server on this machine, each in a network namespace."""

import dataclasses
from pathlib import Path

import pyarrow.parquet as pq

from bench.case import Case, Contestant, GrowthLimit, NothingRedone, ReadLimit, Speedup
from bench.cases import table, train
from bench.contestants.on_cluster import EPOCHS
from bench.contestants.table_work import BATCH_ROWS, COLUMNS
from bench.inputs import Inputs

_FILES = 12


def shuffle(inputs: Inputs) -> Case:
    # Each host would keep a table of under 32 MiB whole, and nothing would cross the network.
    rows = max(table.table_rows(inputs), 1_000_000)
    folder = inputs.table(rows, _FILES)
    files = {"folder": str(folder)}
    whole, window = (
        Contestant(f"Headrace, {name}", "on_cluster.headrace_shuffles", files, figure=name)
        for name in ("global", "window")
    )
    ray = Contestant(
        "Ray Data, local shuffle",
        "on_cluster.ray_shuffle",
        files,
        variants=[
            {"split": False},
            {"split": True},
            {"split": True, "buffer_rows": 2 * BATCH_ROWS},
        ],
    )
    return Case(
        work=f"{rows:,} rows in {_FILES} Parquet files on S3, as shuffled float32 batches of "
        f"{BATCH_ROWS:,} for one consumer on each of three nodes. {EPOCHS} epochs with nothing "
        "cached or prepared, after another that starts the processes. The data's size is that of "
        "the columns which are read, once for each epoch.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[whole, window, ray],
        targets=[
            Speedup(whole, ray, 1.5),
            *(
                ReadLimit(subject, EPOCHS * _column_bytes(folder), 1.2)
                for subject in (whole, window)
            ),
        ],
    )


def recovery(inputs: Inputs) -> Case:
    local = train.recovery(inputs)
    headrace, ray = (
        dataclasses.replace(
            contestant,
            function="on_cluster.fit",
            arguments={**contestant.arguments, "function": contestant.function},
        )
        for contestant in local.contestants
        if contestant.name in ("Headrace", "Ray Train")
    )
    return dataclasses.replace(
        local,
        work="As `train-recovery`, with the two workers on different nodes.",
        contestants=[headrace, ray],
        targets=[Speedup(headrace, ray, 10), NothingRedone(headrace)],
    )


def coordinator(inputs: Inputs) -> Case:
    small, large = (
        Contestant(
            f"{workers:,} workers",
            "native.run",
            {
                "program": inputs.program("coordinator_events"),
                "arguments": [workers, 50_000],
                "counts": "events",
            },
        )
        for workers in (128, 1024)
    )
    return Case(
        work="The coordinator alone, deciding after every event of a job that keeps losing and "
        "replacing workers. A linear cost would grow by 700%.",
        unit="event",
        rows_per_epoch=1,
        contestants=[small, large],
        targets=[GrowthLimit(large, small, 7)],
        as_time=True,
    )


def _column_bytes(folder: Path) -> int:
    footers = [pq.read_metadata(path) for path in folder.iterdir()]
    chunks = (
        footer.row_group(group).column(column)
        for footer in footers
        for group in range(footer.num_row_groups)
        for column in range(footer.num_columns)
    )
    return sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in COLUMNS)
