"""Knows a model of scikit-learn, XGBoost or LightGBM by what it has learnt."""

import contextlib
import hashlib
import io
import pickle
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from headrace.mapping._generators import is_generator_type

_MIN_TEXT = 1000


def is_estimator(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "get_params") or kind.__name__ == "Booster"


def digests(estimator: Any) -> list[bytes]:
    """Returns one for each array and each stored model that its pickle would hold."""
    pickler = _Digesting()
    with contextlib.suppress(Exception):  # What comes before a part that cannot be pickled counts.
        pickler.dump(estimator)
    return pickler.digests


class _Digesting(pickle.Pickler):
    """A whole pickle differs between processes, by its sets, padding, seeds and times."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.digests: list[bytes] = []

    def persistent_id(self, value: Any) -> int | None:
        """Returns None for a value whose parts are to be looked at."""
        if hasattr(type(value), "save_raw"):
            value = value.save_raw()  # XGBoost's pickle also holds the threads and the device.
        if isinstance(value, np.ndarray | np.floating) and not value.dtype.hasobject:
            array: Any = value
            fields = [array[name] for name in value.dtype.names or ()]
            self.digests += [hashlib.sha256(it.tobytes()).digest() for it in fields or [array]]
        elif isinstance(value, bytes | bytearray):
            self.digests.append(hashlib.sha256(value).digest())
        elif isinstance(value, str) and len(value) >= _MIN_TEXT:
            self.digests.append(hashlib.sha256(ascii(value).encode()).digest())
        elif not _is_left_out(value):
            return None
        return 0


def _is_left_out(value: Any) -> bool:
    if isinstance(value, dict):
        return "mean_fit_time" in value  # These are the results of a search over settings.
    # The pickle of a tensor holds its address.
    return is_generator_type(type(value)) or isinstance(
        value, set | frozenset | type | FunctionType | ModuleType | np.integer | torch.Tensor
    )
