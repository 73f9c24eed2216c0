"""Reads a result back from its folder."""

from headrace import _arguments as arguments
from headrace import _native, _storage
from headrace.train.job import Result, to_result
from headrace.tuning.results import SearchResult


def load(
    storage: arguments.Path, *, storage_options: _storage.StorageOptions | None = None
) -> Result | SearchResult:
    """Returns the result of the run or search in a folder, which may still be running.

    It reads only JSON, so it runs no code from the folder, and it changes nothing there. Returned
    values are not stored, and so `value` is None. A config comes as it was recorded: in nested
    dicts and lists of plain values, with secrets hidden. A run or trial that has not ended has the
    state "unfinished". A damaged journal or manifest gives a warning.

    Args:
        storage: The folder that `fit` or `tune` was given, local or remote, or that of one trial.
            After `resume=False`, the result is that of the latest start.
        storage_options: How to reach it, as for the readers.

    Returns:
        A `Result` for a run, and a `SearchResult` for a search.

    Raises:
        NotFoundError: The folder holds neither.
    """
    settings = _storage.flatten_options(storage_options)
    ended = _native.load(arguments.path("storage", storage), settings)
    return SearchResult(ended) if "trials" in ended else to_result(ended)
