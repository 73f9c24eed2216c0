"""Opens a prediction's folder, and has workers fill it."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from headrace import _arguments as arguments
from headrace import _native, _storage
from headrace.errors import TrainingError
from headrace.prediction import _identity, _model_files
from headrace.prediction._work import Work
from headrace.train import _options
from headrace.train._fork_server import shared_server
from headrace.train._notices import show
from headrace.train._program import Packer
from headrace.train._supervision import unwinding_on_sigterm
from headrace.train.job import cause_of, to_location


class Options(TypedDict, total=False):
    """What both `predict` and `write_parquet` take."""

    id_column: str
    on_error: str
    max_errors: int
    workers: int | tuple[int, int]
    use_gpu: bool
    gpus_per_worker: float | None
    cpus_per_worker: float | None
    cluster: str | None
    placement: str
    max_failures: int
    heartbeat_timeout: float
    progress_timeout: float | None
    grace_period: float
    storage_options: _storage.StorageOptions | None


@dataclass(frozen=True)
class PredictResult:
    """The outcome of `predict` or `write_parquet`."""

    folder: Path | str
    """A `Path` if it is local, and a string if it is remote."""

    rows: int
    """The rows in the folder."""

    new_rows: int
    """Those of them that this call has written."""

    skipped_rows: int
    """The bad rows that `on_error="skip"` has left out, in this call and earlier ones."""

    failures: int
    """The failures that this call has recovered from."""


def drive(
    work: Work, folder: arguments.Path, config: Any, options: Mapping[str, Any]
) -> PredictResult:
    arguments.refuse_unknown_options(options, Options.__annotations__)
    of_workers = {key: it for key, it in options.items() if key in _options.Options.__annotations__}
    cluster = options.get("cluster")
    here = _options.in_process(options) and cluster is None
    settings = _options.to_native({**of_workers, "workers": 1} if here else of_workers)
    if cluster is None:
        _native.Prediction.check(settings)
    has_maps = False

    def describe_map(payload: bytes) -> str:
        nonlocal has_maps
        has_maps = True
        return _identity.of_map(payload)

    prediction = _native.Prediction(
        work.dataset._plan,
        arguments.path("folder", folder),
        _storage.flatten_options(options.get("storage_options")),
        work.id_column,
        work.identity(),
        _identity.of_config(config),
        work.max_errors,
        describe_map,
    )
    with (
        contextlib.closing(prediction),
        unwinding_on_sigterm(),
        _telling_what_is_kept(prediction, folder, len(work.dataset)),
    ):
        if has_maps:
            # A map may run in a process of its own, so no worker need import its modules.
            prediction.declare_inputs(_model_files.inputs({}))
        if here and prediction.needs_workers():
            work.run_here(prediction, config, settings.use_gpu)
        elif prediction.needs_workers():
            _run_workers(
                prediction, Packer(work, None, cluster is not None), config, settings, cluster
            )
        ended = prediction.finish()
    renumbered = ended.pop("renumbered")
    result = PredictResult(**{**ended, "folder": to_location(ended["folder"])})
    if result.new_rows < result.rows:
        _tell_of_reuse(result)
    if renumbered:
        _tell(
            f"'{result.folder}' has {result.rows} rows. Its column '{work.id_column}' counts the "
            "rows that a filter or a split has left, as batch.ids does, and is not a row's place "
            "in the source. To join with the source, write a key column of your own"
        )
    if result.skipped_rows > 0:
        warnings.warn(
            f"{result.skipped_rows} bad rows were skipped, so '{result.folder}' lacks their ids",
            stacklevel=3,
        )
    return result


def _tell(text: str) -> None:
    show("stderr", f"headrace: {text}\n")


def _tell_of_reuse(result: PredictResult) -> None:
    done = f"wrote {result.new_rows} new rows" if result.new_rows else "nothing was left to do"
    _tell(
        f"{done}; kept the {result.rows - result.new_rows} rows that an earlier run wrote to "
        f"'{result.folder}'. Headrace does not see every change, such as one to an installed "
        "package, to an environment variable or to a file that is read outside make. For new "
        "results, remove that folder or pass another"
    )


@contextlib.contextmanager
def _telling_what_is_kept(
    prediction: _native.Prediction, folder: arguments.Path, rows: int
) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        _tell(
            f"interrupted; {prediction.kept_rows()} of {rows} rows are kept in "
            f"'{os.fsdecode(folder)}', and the same call goes on from there"
        )
        raise


def _run_workers(
    prediction: _native.Prediction,
    packer: Packer,
    config: Any,
    settings: _native.FitOptions,
    cluster: str | None,
) -> None:
    try:
        program = packer.pack(config)
        if cluster is None:
            prediction.run_here(shared_server(), program, settings, show)
            return
        from headrace.cluster._placement_groups import PlacementGroups

        with contextlib.closing(PlacementGroups(cluster, settings)) as groups:
            prediction.run_on(groups.native, program, show)
    except TrainingError as error:
        raise error.with_traceback(None) from cause_of(error._pickled_cause)
    finally:
        packer.close()
