"""The work of `predict`: a user's function, called on each batch."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from headrace import _native
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.mapping._generators import seeded
from headrace.prediction import _identity, _model_files, _models
from headrace.prediction._columns import to_columns
from headrace.prediction._passed_through import PassedThrough
from headrace.prediction._work import Columns, Work, open_worker
from headrace.prediction.context import PredictContext
from headrace.torch_dataset import TorchDataset
from headrace.train._process_state import borrowed_process
from headrace.train.context import Context


class Scoring(Work):
    def __init__(
        self,
        dataset: Dataset,
        options: Mapping[str, Any],
        loader_options: dict[str, Any],
        make: Callable[[PredictContext], Any],
    ) -> None:
        super().__init__(dataset, options, loader_options)
        self._make = make
        self._watches_ids = "id_column" not in options and "id" in dataset.schema
        self._passed_through = PassedThrough(dataset)

    def identity(self) -> str:
        dataset = self.dataset
        collate = dataset._collation.collate_fn if isinstance(dataset, TorchDataset) else None
        return _identity.of_functions(self._make, collate)

    def __call__(self, ctx: Context) -> None:
        native = ctx._native
        with open_worker(self.dataset._plan, native) as worker:
            context = PredictContext(ctx.config, ctx.device, worker.rank())
            self._score(worker, context, native.warn, threads=native.threads)

    def run_here(self, prediction: _native.Prediction, config: Any, use_gpu: bool) -> None:
        device = torch.device("cuda", torch.cuda.current_device()) if use_gpu else "cpu"
        context = PredictContext(config, torch.device(device), 0)
        with borrowed_process(), open_worker(self.dataset._plan, prediction) as worker:
            self._score(worker, context, warnings.warn)

    def _score(
        self,
        worker: _native.PredictWorker,
        context: PredictContext,
        warn: Callable[[str], None],
        threads: int | None = None,
    ) -> None:
        self._device = context.device
        # Weights that `make` leaves to chance are then the same in all workers.
        self._begin_task(0)
        with _model_files.watching() as files:
            function = self._make(context)
        if not callable(function):
            raise ArgumentError(
                "the first argument of predict must return the function of a batch, as in "
                f"lambda ctx: lambda batch: ..., but it returned a {type(function).__qualname__}"
            )
        models = _models.models_of(function)
        worker.declare_weights(_models.digest(models), _model_files.inputs(files))
        if mistake := _models.training_mode_warning(models):
            warn(mistake)
        device = context.device if self._loader_options["output"] == "torch" else None
        self._do_tasks(worker, functools.partial(self._call, function, warn), threads, device)

    def _begin_task(self, first_id: int) -> None:
        """What the function draws then depends on the task, and not on the worker."""
        seeded(first_id, lambda: None)
        if self._device.type == "cuda":
            torch.cuda.manual_seed(first_id)

    def _call(
        self,
        function: Callable[[Any], Any],
        warn: Callable[[str], None],
        batch: Batch,
        collate: Callable[[Batch], Any] | None,
    ) -> Columns:
        rows = batch.rows
        if self._watches_ids and not _is_index(batch["id"], batch.ids):
            self._watches_ids = False
            warn(
                "the column 'id' that predict writes is each row's index, and differs from the "
                "dataset's own column 'id'. To join by yours, return it from the function, and "
                "pass id_column='row'"
            )
        with torch.no_grad():
            if collate is not None:
                return to_columns(function(collate(batch)), rows)
            return self._passed_through.call(function, batch, warn)


def _is_index(values: Any, ids: Any) -> bool:
    with contextlib.suppress(ValueError):
        return np.array_equal(values.cpu() if torch.is_tensor(values) else values, ids)
    return False
