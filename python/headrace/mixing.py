"""Mixes datasets in fixed shares."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from headrace import _native, _values
from headrace._weights import Weights, mix_options
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.torch_dataset import join_datasets


def mix(
    datasets: Mapping[Any, Dataset] | Iterable[Dataset],
    weights: Weights | None = None,
    *,
    rows: int | None = None,
) -> Dataset:
    """Interleaves datasets, so that every step has each one's share to within a few rows.

    Each source is read in passes of its own, with every row once and in the loader's shuffle. The
    passes run on across epochs. `batch.sources` says which source a row is from, and `batch.ids`
    is its id there. A cursor loads under other weights, and with sources added or removed.

    Args:
        datasets: A dict by name, or a list, whose keys are its indices. They need the same columns,
            but rows that are not packed get the `position_ids` and `segment_ids` of one document.
        weights: A dict by key, or a list. They are divided by their sum, and are by default the
            sources' lengths. A list of (position, weights) changes them from those positions on,
            which count the rows of all epochs.
        rows: The length of an epoch. By default that of all sources together.
    """
    if isinstance(datasets, Dataset) or not isinstance(datasets, Iterable):
        raise ArgumentError("mix takes a dict or a list of datasets: mix({'web': a, 'code': b})")
    by_key = dict(datasets if isinstance(datasets, Mapping) else enumerate(datasets))
    keys = list(by_key)
    if not any(all(isinstance(key, kind) for key in keys) for kind in (str, Integral)):
        raise ArgumentError(f"the keys of a mix must be all strings or all integers: {keys!r:.80}")
    given = {"keys": _values.constants("keys", keys), "options": mix_options(weights, rows, keys)}
    return join_datasets("mix", list(by_key.values()), lambda plans: _native.mix(plans, given))
