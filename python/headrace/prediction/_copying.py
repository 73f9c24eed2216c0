"""The work of `write_parquet`: each batch as it is, with its nulls."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from headrace import _arguments as arguments
from headrace import _native, _rows
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.prediction._columns import to_array
from headrace.prediction._driver import PredictResult, drive
from headrace.prediction._work import Columns, Work, open_worker

if TYPE_CHECKING:
    from headrace.train.context import Context

_NULLS = "\0nulls"
_BATCH_BYTES = 8 << 20
_MAX_BATCH_ROWS = 65536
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
        rows = min(_BATCH_BYTES // (dataset._plan.row_bytes() + 1) + 1, _MAX_BATCH_ROWS)
        super().__init__(dataset, options, {"batch_size": rows})
        self._dtypes = {name: field.dtype for name, field in dataset.schema.items()}
        self._check_names(self._dtypes)

    def identity(self) -> str:
        return "write_parquet"

    def __call__(self, ctx: "Context") -> None:
        self._copy(ctx._native, threads=ctx._native.threads)

    def run_here(self, prediction: _native.Prediction, config: Any, use_gpu: bool) -> None:
        self._copy(prediction)

    def _copy(
        self, driver: _native.Context | _native.Prediction, threads: int | None = None
    ) -> None:
        with open_worker(_native.with_null_columns(self.dataset._plan, _NULLS), driver) as worker:
            worker.declare_weights("")
            self._do_tasks(worker, lambda batch, _collate: self._columns_of(batch), threads)

    def _no_rows(self) -> Columns:
        return self._columns_of(self.dataset.head(0))

    def _columns_of(self, batch: Batch) -> Columns:
        columns = {}
        for name, dtype in self._dtypes.items():
            array = _with_nulls(batch[name], batch.get(name + _NULLS, ()))
            columns[name] = array.cast(_TEXT_TYPES[dtype]) if dtype in _TEXT_TYPES else array
        return columns


def _with_nulls(values: Any, nulls: list[bytes]) -> pa.Array:
    """`nulls` has, for each row, the int64 places of the nulls within it."""
    array = to_array(values)
    if not any(nulls):
        return array
    if not pa.types.is_nested(array.type):
        missing = np.fromiter(map(bool, nulls), bool, len(nulls))
        return array.take(pa.array(np.arange(len(nulls)), mask=missing))
    places = [
        (row, int(place))
        for row, cell in enumerate(nulls)
        for place in np.frombuffer(cell, np.int64)
    ]
    return pa.array(_plain(_rows.with_nulls(values, places)), array.type)


def _plain(value: Any) -> Any:
    """An array with nulls holds NumPy's scalars, of which pyarrow refuses the dates."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return value.tolist()
    return list(map(_plain, value)) if isinstance(value, list | np.ndarray) else value
