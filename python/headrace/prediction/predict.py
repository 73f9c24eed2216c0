"""Scores a dataset with a model."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace import _arguments as arguments
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.loader import Loader
from headrace.prediction._driver import Options, PredictResult, drive
from headrace.prediction.context import PredictContext
from headrace.torch_dataset import as_dataset

if TYPE_CHECKING:
    from typing_extensions import Unpack


def predict(
    make: Callable[[PredictContext], Callable[[Any], Any]],
    dataset: Dataset | Any,
    folder: arguments.Path,
    *,
    batch_size: int = 256,
    config: Any = None,
    output: str = "torch",
    **options: "Unpack[Options]",
) -> PredictResult:
    """Writes what a function makes of each row to a folder of Parquet files, with the row's id.

    Each row is written once, whatever workers are lost. The same call again goes on with the rows
    that are missing, and may have other workers, devices or another batch size.

    The id is the row's index in `dataset`, as in `batch.ids`. After a `filter` or a `split` it
    counts the rows that are left, so it does not match the index of the source's DataFrame. To
    join with the source, return a key column from the function.

    A column of the batch that the function returns unchanged keeps its type: a time with its zone,
    a date, a decimal or a map. Categories become their values, and decimals that need over 15
    digits become float64, with a warning. What the function computes from a column has the type
    that it returns, so times in a tensor are then int64.

    Args:
        make: Called once in each worker, with a `PredictContext`. It loads the model, and returns
            the function of a batch. That runs without gradients, and returns a dict of columns with
            a value for each row: tensors on any device, arrays, lists or `Ragged`. A single column
            is named "prediction". A DataFrame, an Arrow table or a list of dicts works too.
        dataset: One of Headrace's, or one of PyTorch's, whose batches are then a DataLoader's.
        folder: Local or remote. It must be new, empty, or hold parts of this same prediction.
        batch_size: The most rows that the function gets at once. A batch never spans two tasks, and
            a task has at most a tenth of the rows, so 200 rows come in batches of at most 20.
        config: Becomes `ctx.config`. By default an empty dict.
        output: "torch" gives the function tensors on `ctx.device`, and "numpy" arrays.
        id_column: The name of the column with each row's index in `dataset`. By default "id".
        on_error: "raise", or "skip" to leave out bad rows, such as images that cannot be decoded.
        max_errors: The maximum number of rows that may be skipped. By default 100.
        workers: A number, or (min, max) to follow a cluster's free resources. By default 1. With 0
            it runs on the calling thread, for a debugger, and its exception is raised here.
        use_gpu: Gives each worker a GPU of its own.
        gpus_per_worker: A fraction, such as 0.25, lets several workers share a GPU.
        cpus_per_worker: May be a fraction. By default the usable CPUs are divided among workers.
        cluster: "ray", or a Ray address, to run there. All nodes must share `folder`.
        placement: "pack" (the default) or "spread", over a cluster's nodes.
        max_failures: The number of failures that it recovers from. By default 3.
        heartbeat_timeout: Seconds after which a silent worker is replaced. By default 10.
        progress_timeout: Seconds without a batch after which a worker is replaced. By default 1800.
        grace_period: Seconds that a worker on a draining node has to end its task. By default 10.
        storage_options: How to reach `folder`, as for the readers.

    Raises:
        ArgumentError: The folder holds other files, or the results of other data, another function,
            config or model, or of another version of a module of yours or of a file that `make`
            reads. Nothing in it has been changed.
        TrainingError: It has failed for good. It holds the worker's traceback.
    """
    torch = sys.modules.get("torch")
    if not callable(make) or (torch is not None and isinstance(make, torch.nn.Module)):
        raise ArgumentError(
            "the first argument must be a function of a context that returns the function of a "
            f"batch, as in lambda ctx: lambda batch: ..., not a {type(make).__qualname__}"
        )
    if isinstance(dataset, Loader):
        raise ArgumentError("predict makes its own batches; pass it the loader's .dataset")
    try:
        from headrace.prediction._scoring import Scoring
    except ImportError as error:
        raise ArgumentError("predict needs PyTorch: pip install torch") from error
    work = Scoring(as_dataset(dataset), options, {"batch_size": batch_size, "output": output}, make)
    return drive(work, folder, {} if config is None else config, options)
