"""Headrace feeds, runs and tunes data-parallel training."""

# Loaded first, so that pyarrow chooses the process's libstdc++. That of conda may need a newer one
# than the system's, which the native module would load.
import pyarrow.fs as _arrow_file_systems  # noqa: F401

from headrace import _native, image, readers
from headrace.arrow_reader import read_arrow
from headrace.batch import Batch, Ragged
from headrace.dataset import Dataset, Field
from headrace.errors import (
    ArgumentError,
    BudgetError,
    CursorError,
    DataError,
    Error,
    IoError,
    NotFoundError,
    StateError,
    TrainingError,
)
from headrace.in_memory import from_arrow, from_numpy
from headrace.lakes.delta import read_delta
from headrace.lakes.iceberg import read_iceberg
from headrace.loader import Loader
from headrace.mixing import mix
from headrace.packing import TokenCounts
from headrace.prediction._driver import PredictResult
from headrace.prediction.context import PredictContext
from headrace.prediction.predict import predict
from headrace.readers import *  # noqa: F403
from headrace.text_readers import read_csv, read_json, read_text
from headrace.token_reader import read_tokens
from headrace.torch_dataset import from_torch
from headrace.train._check.check import check
from headrace.train._check.result import CheckResult
from headrace.train.context import Context
from headrace.train.fit import fit, start
from headrace.train.job import Job, Result
from headrace.tuning.load import load
from headrace.tuning.results import SearchResult, Trial
from headrace.tuning.schedulers import ASHA, FIFO, PBT, MedianStopping
from headrace.tuning.space import choice, grid, loguniform, randint, uniform
from headrace.tuning.tune import tune

__version__: str = _native.version

__all__ = [
    "ASHA",
    "FIFO",
    "PBT",
    "ArgumentError",
    "Batch",
    "BudgetError",
    "CheckResult",
    "Context",
    "CursorError",
    "DataError",
    "Dataset",
    "Error",
    "Field",
    "IoError",
    "Job",
    "Loader",
    "MedianStopping",
    "NotFoundError",
    "PredictContext",
    "PredictResult",
    "Ragged",
    "Result",
    "SearchResult",
    "StateError",
    "TokenCounts",
    "TrainingError",
    "Trial",
    "check",
    "choice",
    "fit",
    "from_arrow",
    "from_numpy",
    "from_torch",
    "grid",
    "image",
    "load",
    "loguniform",
    "mix",
    "predict",
    "randint",
    "read_arrow",
    "read_csv",
    "read_delta",
    "read_iceberg",
    "read_json",
    "read_text",
    "read_tokens",
    "start",
    "tune",
    "uniform",
]
__all__ += readers.__all__
