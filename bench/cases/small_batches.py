"""Batches so small that the cost of handing one over is all that counts."""

from bench import fashion_files
from bench.case import Case, Contestant, Speedup
from bench.contestants.small_work import BATCH_ROWS
from bench.inputs import Inputs


def against_data_loader(inputs: Inputs) -> Case:
    rows = 6_000 if inputs.quick else 60_000
    folder = {"folder": str(inputs.fashion_mnist(rows))}
    headrace = Contestant("Headrace", "headrace_small.loader", {**folder, "epochs": 50})
    usual = Contestant(
        "DataLoader",
        "torch_small.row_by_row",
        {**folder, "epochs": 2},
        variants=[{"workers": 0}, {"workers": inputs.cores}],
    )
    batched = Contestant(
        "DataLoader, indexing whole batches", "torch_small.batch_by_batch", {**folder, "epochs": 10}
    )
    loop = Contestant("empty Python loop", "small_work.empty_loop", {"rows": rows, "epochs": 5000})
    origin = "Fashion-MNIST" if fashion_files.is_installed() else "noise in Fashion-MNIST's shape"
    return Case(
        work=f"{rows:,} rows of {origin}, in a new order each epoch, as PyTorch batches of "
        f"{BATCH_ROWS} (uint8 images and int64 labels), after one epoch that is not timed. Both "
        "DataLoaders read a TensorDataset: the first row by row, as `batch_size` does, and the "
        "second with a BatchSampler as its sampler. The empty loop is a limit: it makes no batch.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[headrace, usual, batched, loop],
        targets=[Speedup(headrace, usual, 25), Speedup(headrace, batched, 25)],
    )
