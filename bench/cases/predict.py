"""A small model's results for every row of a table, and for every photo, written as Parquet."""

from bench.case import Arguments, Case, Contestant, Speedup
from bench.cases.table import table_rows
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.contestants.table_work import FEATURES
from bench.inputs import Inputs

_FILES = 8
_TIMING = (
    "from opening the files until the folder is finished. Both have done a small prediction "
    "beforehand, so Ray is running and its workers have loaded PyTorch, as has Headrace's fork "
    "server. Headrace starts its workers within the time, and flushes its files to the disk."
)


def table(inputs: Inputs) -> Case:
    rows = table_rows(inputs)
    job = {"folder": str(inputs.table(rows, _FILES)), "workers": inputs.cores}
    headrace = Contestant("Headrace", "headrace_predict.table", job)
    variants = [{"actors": False}, {"actors": False, "older_reader": False}, {"actors": True}]
    ray = Contestant("Ray Data", "ray_predict.table", job, variants)
    return Case(
        work=f"{rows:,} rows in {_FILES} Parquet files, whose {len(FEATURES)} features go through "
        f"a perceptron with one hidden layer, to each row's key and score, {_TIMING} It also "
        "writes each row's id.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, ray],
        targets=[Speedup(headrace, ray, 2)],
    )


def photos(inputs: Inputs) -> Case:
    files = inputs.photos((100 if inputs.quick else 2000) * inputs.cores)
    job = {"folder": str(files.folder), "workers": inputs.cores}
    headrace = Contestant("Headrace", "headrace_predict.photos", job)
    variants: list[Arguments] = [
        {"actors": False},
        {"actors": False, "decoder": "pillow"},
        {"actors": True},
    ]
    ray = Contestant("Ray Data", "ray_predict.photos", job, variants)
    return Case(
        work=f"{files.describe()}, resized, cropped to {SIZE} and normalised, through a network of "
        f"three convolutions in batches of {BATCH_ROWS}, to each photo's id, class and embedding, "
        f"{_TIMING}",
        unit="images",
        rows_per_epoch=files.count,
        contestants=[headrace, ray],
        targets=[Speedup(headrace, ray, 2)],
    )
