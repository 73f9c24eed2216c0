"""workloads/tabular_train.py from end to end."""

from bench.case import Case, Contestant, Speedup
from bench.contestants.tabular_work import BATCH_ROWS, FEATURES, WORKERS
from bench.inputs import Inputs

_FILES = 8


def against_ray(inputs: Inputs) -> Case:
    # A file holds whole steps. The quick run is too short to learn.
    file_rows, epochs, min_accuracy = (100_000, 1, 0) if inputs.quick else (300_000, 4, 0.8)
    train_rows = (_FILES - 1) * file_rows
    job = {
        "folder": str(inputs.learnable_table(_FILES * file_rows, _FILES, FEATURES)),
        "epochs": epochs,
        "min_accuracy": min_accuracy,
    }
    headrace = Contestant("Headrace", "headrace_tabular.fit", job)
    ray = Contestant("Ray Data and Ray Train", "ray_tabular.fit", job)
    model = Contestant(
        "the model on one batch",
        "tabular_model.on_one_batch",
        {"train_rows": train_rows, "test_rows": file_rows, "epochs": epochs},
        only_once=True,
    )
    return Case(
        work=f"The tabular workload on {WORKERS} workers with batches of {BATCH_ROWS:,} each, from "
        f"the call to the trained model: {epochs} x {train_rows:,} rows of {FEATURES} features in "
        f"{_FILES - 1} Parquet files, and after each epoch a test on {file_rows:,} rows and a "
        "checkpoint. Both start their training workers within that time; Ray is running "
        "beforehand. Headrace shuffles in windows, and Ray Data the files and the rows of each. "
        "The model on one batch is a limit: it takes as many steps on as many workers, but they "
        "have started, load nothing and exchange no gradients.",
        unit="rows",
        rows_per_epoch=epochs * train_rows,
        contestants=[headrace, ray, model],
        targets=[Speedup(headrace, ray, 2)],
    )
