"""A first epoch on five kinds of Parquet table, beside Polars reading them without a shuffle."""

from functools import partial
from typing import NamedTuple

from bench import table_files
from bench.case import Case, Contestant, Speedup
from bench.contestants.kind_work import BUCKETS, WORK
from bench.inputs import Inputs, kept


class Table(NamedTuple):
    kind: str
    rows: int
    content: str
    codec: str = "snappy"
    dictionaries: bool = True


_FLOATS = "21 random float64, of which 20 are stacked as float32"
_CLICKS = (
    "13 integers and 26 skewed strings of 8 letters, all with nulls, which are filled, hashed to "
    f"{BUCKETS:,} buckets and stacked"
)
TABLES = {
    "floats": Table("floats", 4_000_000, _FLOATS),
    "wide": Table("wide", 240_000, "500 random float32, of which 499 are stacked", "zstd"),
    "clicks": Table("clicks", 2_000_000, _CLICKS),
    "embeddings": Table("embeddings", 160_000, "a list of 768 random float32"),
    "tokens": Table("tokens", 400_000, "a list of int32 tokens, about 370 on average"),
    # These suit Headrace least: nothing runs on a dictionary, and both sides wait for zstd.
    "plain-floats": Table("floats", 4_000_000, _FLOATS, "zstd", dictionaries=False),
    "plain-clicks": Table("clicks", 2_000_000, _CLICKS, "zstd", dictionaries=False),
}


def first_epoch(name: str, inputs: Inputs) -> Case:
    kind, rows, content, codec, dictionaries = TABLES[name]
    rows //= 50 if inputs.quick else 1
    write = partial(table_files.write, kind=kind, rows=rows, codec=codec, dictionaries=dictionaries)
    folder = str(kept(inputs.work_dir / f"{name}-{rows}", write))
    content += f"; {codec}" if dictionaries else f"; {codec}, without dictionaries"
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
        {"folder": folder, "every_column": True, "categories": WORK[kind].categories},
        variants=[
            {"streaming": streaming, "encoded": encoded}
            for streaming in (False, True)
            for encoded in ([False, True] if WORK[kind].categories else [False])
        ],
    )
    return Case(
        work=f"{rows:,} rows in {table_files.FILES} Parquet files ({content}), from the files to "
        f"the last NumPy batch of {WORK[kind].batch_rows:,} rows. Polars makes the same arrays in "
        "pieces of the size that suits it, and does not shuffle. Ray Data shuffles within files. "
        "It hashes with pandas. pyarrow, the limit, only decodes the columns.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[*ours, polars, ray, limit],
        targets=[Speedup(headrace, polars, 1.25) for headrace in ours],
    )
