"""The work of `write_parquet`: each batch as it is, with its nulls."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from headrace import _arguments as arguments
from headrace import _native, _rows
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.prediction._column_types import NULLS, batch_rows, column_types
from headrace.prediction._driver import PredictResult, drive
from headrace.prediction._work import Columns, Work, open_worker

if TYPE_CHECKING:
    from headrace.train.context import Context

_TEXT_TYPES = {
    "string": pa.string(),
    "bytes": pa.binary(),
    "list<string>": pa.list_(pa.string()),
    "list<bytes>": pa.list_(pa.binary()),
}


def write_parquet(
    dataset: Dataset, folder: arguments.Path, options: Mapping[str, Any]
) -> PredictResult:
    if options.get("workers") is None and options.get("cluster") is None:
        options = {**options, "workers": 0}
    return drive(Copying(Dataset(_rows.for_numpy(dataset._plan)), options), folder, {}, options)


class Copying(Work):
    def __init__(self, dataset: Dataset, options: Mapping[str, Any]) -> None:
        super().__init__(dataset, options, {"batch_size": batch_rows(dataset)})
        self._dtypes = {name: field.dtype for name, field in dataset.schema.items()}
        self._check_names(self._dtypes)
        self._types = column_types(dataset)
        for column in self._types.values():
            for loss in column.changes + column.omissions:
                warnings.warn(loss, stacklevel=4)

    def identity(self) -> str:
        return "write_parquet"

    def __call__(self, ctx: "Context") -> None:
        self._copy(ctx._native, threads=ctx._native.threads)

    def run_here(self, prediction: _native.Prediction, config: Any, use_gpu: bool) -> None:
        self._copy(prediction)

    def _copy(
        self, driver: _native.Context | _native.Prediction, threads: int | None = None
    ) -> None:
        with open_worker(_native.with_null_columns(self.dataset._plan, NULLS), driver) as worker:
            worker.declare_weights("")
            self._do_tasks(worker, lambda batch, _collate: self._columns_of(batch), threads)

    def _no_rows(self) -> Columns:
        return self._columns_of(self.dataset.head(0))

    def _columns_of(self, batch: Batch) -> Columns:
        columns = {}
        for name, dtype in self._dtypes.items():
            column = self._types[name]
            array = column.restored(column.array_of(batch[name], batch.get(name + NULLS, ())))
            columns[name] = array.cast(_TEXT_TYPES[dtype]) if dtype in _TEXT_TYPES else array
        return columns
