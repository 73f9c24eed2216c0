"""A first epoch on five kinds of Parquet table, beside Polars reading them without a shuffle."""

from functools import partial

from bench import table_files
from bench.case import Case, Contestant, Speedup
from bench.contestants.kind_work import BUCKETS, WORK
from bench.inputs import Inputs, kept

KINDS = {
    "floats": (4_000_000, "21 random float64, of which 20 are stacked as float32; Snappy"),
    "wide": (240_000, "500 random float32, of which 499 are stacked; zstd"),
    "clicks": (
        2_000_000,
        "13 integers and 26 skewed strings of 8 letters, all with nulls, which are filled, hashed "
        f"to {BUCKETS:,} buckets and stacked; Snappy",
    ),
    "embeddings": (160_000, "a list of 768 random float32; Snappy"),
    "tokens": (400_000, "a list of int32 tokens, about 370 on average; Snappy"),
}


def first_epoch(kind: str, inputs: Inputs) -> Case:
    rows, content = KINDS[kind]
    rows //= 50 if inputs.quick else 1
    write = partial(table_files.write, kind=kind, rows=rows)
    folder = str(kept(inputs.work_dir / f"{kind}-{rows}", write))
    table = {"folder": folder, "kind": kind}
    ours = [
        Contestant(
            f"Headrace, {shuffle}", "headrace_kinds.first_epoch", table | {"shuffle": shuffle}
        )
        for shuffle in ("global", "window")
    ]
    stackers = ["to_numpy", "concat_arr"] if WORK[kind].numbers else ["to_numpy"]
    polars = Contestant(
        "Polars, unshuffled",
        "polars_kinds.arrays",
        table,
        variants=[
            {"pieces": pieces, "stacked_by": stacker}
            for stacker in stackers
            for pieces in ("whole", "files", "stream")
        ],
        optional=True,
    )
    ray = Contestant("Ray Data", "ray_kinds.from_files", table)
    limit = Contestant(
        "pyarrow, only reading",
        "pyarrow_table.read",
        {"folder": folder, "every_column": True},
        variants=[{"streaming": False}, {"streaming": True}],
    )
    return Case(
        work=f"{rows:,} rows in {table_files.FILES} Parquet files ({content}), from the files to "
        f"the last NumPy batch of {WORK[kind].batch_rows:,} rows. Polars makes the same arrays in "
        "pieces of the size that suits it, and does not shuffle. Ray Data shuffles within files. "
        "pyarrow, the limit, only decodes the columns.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[*ours, polars, ray, limit],
        targets=[Speedup(headrace, polars, 1.25) for headrace in ours],
    )
