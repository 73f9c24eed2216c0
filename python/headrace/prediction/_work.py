"""A worker's loop over tasks."""

import abc
import contextlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from headrace import _arguments as arguments
from headrace import _native
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.loader import Loader
from headrace.prediction._columns import to_array
from headrace.torch_dataset import TorchDataset

if TYPE_CHECKING:
    from headrace.train.context import Context

Columns = dict[str, pa.Array]
Convert = Callable[[Batch, Callable[[Batch], Any] | None], Columns]
"""Makes the columns to write, of a batch and what collates the samples of `from_torch`."""


class Work(abc.ABC):
    """What the workers of a prediction are sent. It is the training function of each."""

    def __init__(
        self, dataset: Dataset, options: Mapping[str, Any], loader_options: dict[str, Any]
    ) -> None:
        self.dataset = dataset
        self.id_column = arguments.text("id_column", options.get("id_column", "id"))
        if not self.id_column:
            raise ArgumentError("id_column must not be empty")
        max_errors = options.get("max_errors")
        default = _native.LoaderOptions().max_errors
        self.max_errors = (
            default if max_errors is None else arguments.whole("max_errors", max_errors)
        )
        self._loader_options: dict[str, Any] = loader_options | {
            "on_error": options.get("on_error", "raise"),
            "max_errors": self.max_errors,
            "rank": 0,
            "world_size": 1,
            "epochs": 1,
        }
        Loader(dataset, **self._loader_options).close()  # It checks the options.

    @abc.abstractmethod
    def identity(self) -> str:
        """Stands for the function in any program."""

    @abc.abstractmethod
    def __call__(self, ctx: "Context") -> None:
        """Works in a worker's process, until the driver ends that."""

    @abc.abstractmethod
    def run_here(self, prediction: _native.Prediction, config: Any, use_gpu: bool) -> None:
        """Does all tasks in this process."""

    def _begin_task(self, first_id: int) -> None:  # noqa: B027 (it may do nothing)
        """Called before a task's first batch."""

    def _no_rows(self) -> Columns:
        """The columns of a folder without any rows."""
        return {}

    def _do_tasks(
        self,
        worker: _native.PredictWorker,
        convert: Convert,
        threads: int | None,
        device: Any = None,
    ) -> None:
        """`threads` is this worker's share of the CPUs, or None for all of them."""
        streams: dict[Any, Any] = {}
        while (task := worker.next_task()) is not None:
            first_id, plan = task
            rows = (
                self.dataset._over(plan)
                if isinstance(self.dataset, TorchDataset)
                else Dataset(plan)
            )
            written = len(rows) == 0
            while not written:
                self._begin_task(first_id)
                with Loader(rows, **self._loader_options, device=device) as loader:
                    if threads is not None:
                        loader._loader.move_to_rank(0, 1, threads)
                    if loader._tensors is not None:
                        # PyTorch keeps the freed memory of each CUDA stream for that stream alone.
                        loader._tensors._streams = streams
                    written = self._write_batches(worker, loader, convert)
            if not worker.knows_columns():
                self._write(worker, np.empty(0, np.int64), self._no_rows())
            worker.commit()

    def _write_batches(
        self, worker: _native.PredictWorker, loader: Loader, convert: Convert
    ) -> bool:
        """Returns False if the task must be done again."""
        collate, loader._collate = loader._collate, None
        for batch in loader:
            if batch.rows == 0:
                continue
            ids = np.asarray(batch.ids).copy()  # The function may change the batch.
            if not self._write(worker, ids, convert(batch, collate)):
                return False
        return True

    def _write(self, worker: _native.PredictWorker, ids: Any, columns: Columns) -> bool:
        self._check_names(columns)
        arrays = [to_array(ids), *columns.values()]
        batch = pa.RecordBatch.from_arrays(arrays, [self.id_column, *columns])
        return worker.write(*batch.__arrow_c_array__())

    def _check_names(self, columns: Mapping[str, Any]) -> None:
        if self.id_column in columns:
            raise ArgumentError(
                f"there is a column '{self.id_column}' to write, and each row's index in the "
                "dataset is written under that name too; rename the index with id_column='row'"
            )


def open_worker(
    plan: _native.Dataset, driver: _native.Context | _native.Prediction
) -> "contextlib.closing[_native.PredictWorker]":
    return contextlib.closing(_native.PredictWorker(plan, driver))
