"""Tells a cursor which samples a dataset has, as far as that shows without reading any.

It must not change with the machine, the data's folder, the transforms or the names of classes,
since a run could then not resume. So it covers only what fixes the samples and their order.
"""

import hashlib
import os
from collections.abc import Iterator, Sized
from numbers import Integral
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset, TensorDataset

_MAX_ITEMS = 4096
"""Of a longer list, so many evenly spaced items are taken."""

_LABELS = "targets", "labels"


def fingerprint(dataset: Any) -> str:
    return hashlib.sha256(ascii(list(_marks(dataset))).encode()).hexdigest()


def _marks(dataset: Any) -> Iterator[Any]:
    rows = len(dataset) if isinstance(dataset, Sized) else None  # A Subset needs no length of it.
    yield rows
    if isinstance(dataset, Subset):
        yield _integers(dataset.indices)
        yield from _marks(dataset.dataset)
    elif isinstance(dataset, ConcatDataset):
        for part in dataset.datasets:
            yield from _marks(part)
    elif isinstance(dataset, TensorDataset):
        yield [(tuple(tensor.shape), _integers(tensor)) for tensor in dataset.tensors]
    else:
        marks = {
            ascii(_integers(value) if name in _LABELS else _file_names(value))
            for name, value in getattr(dataset, "__dict__", {}).items()
            if isinstance(value, list | tuple | np.ndarray | torch.Tensor)
            and getattr(value, "ndim", 1) == 1
            and len(value) == rows
        }
        yield sorted(marks - {ascii(None)})


def _spaced(values: Any) -> list[Any]:
    step = len(values) // _MAX_ITEMS + 1
    if isinstance(values, np.ndarray | torch.Tensor):
        return list(values[::step].tolist()) if values.ndim == 1 else [None]
    return [values[index] for index in range(0, len(values), step)]


def _integers(values: Any) -> list[int] | None:
    """Floats are left out, as their last bits may depend on the machine."""
    items = _spaced(values)
    return list(map(int, items)) if all(isinstance(item, Integral) for item in items) else None


def _file_names(values: Any) -> list[str] | None:
    """For a list of paths, or of tuples that start with one, as ImageFolder has."""
    items = [item[0] if isinstance(item, tuple) and item else item for item in _spaced(values)]
    if not all(isinstance(item, str | PurePath) for item in items):
        return None
    return [os.path.basename(item) for item in items]
