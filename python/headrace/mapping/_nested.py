"""Makes cells of nested values: lists, dicts, scalars and arrays, in any arrangement."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from headrace import _native
from headrace.errors import DataError
from headrace.mapping._fields import MisfitError, UnstorableError

_BUILTINS: tuple[Any, ...] = list, tuple, int, float, bytes


class Encoder:
    """It serves one thread."""

    def __init__(self) -> None:
        self._native = _native.NestedEncoder()
        self.met_array = False
        """Whether the last value held an array."""

    def encode(self, value: Any) -> bytes:
        self.met_array = False
        try:
            return self._native.encode(value, self._simplify)
        except (DataError, UnicodeEncodeError) as error:
            raise MisfitError(str(error)) from None

    def _simplify(self, value: Any) -> tuple[Any, Any]:
        """Returns (None, a value of a built-in type), or an array's type and its bytes."""
        if type(value) is not np.ndarray:
            if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
                return None, float(value) if value.dtype.kind == "f" else value.item()
            if isinstance(value, str):
                return None, str.__str__(value)  # An enum's own method would give its name.
            if isinstance(value, Mapping):
                return None, dict(value)
            for builtin in _BUILTINS:
                if isinstance(value, builtin):
                    return None, builtin(value)
        array = as_array(value)
        if array.ndim and array.dtype.kind in "OSTU":
            return None, array.tolist()
        require_numbers(array, value)
        self.met_array |= bool(array.ndim) or array.dtype.kind not in "mM"
        stored = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        parts = "", _native.Kind.array, array.dtype.name, array.shape
        return parts, stored.reshape(-1).view(np.uint8)


def as_array(value: Any) -> Any:
    try:
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
        objects = array.dtype == object and array.size
        if objects and all(isinstance(item, datetime.date) for item in array.flat):
            return array.astype("datetime64")
        return array
    except (TypeError, ValueError) as error:
        raise MisfitError(str(error)) from None


def require_numbers(array: Any, value: Any) -> None:
    if array.dtype.kind == "c":
        raise UnstorableError(
            "no column holds complex numbers",
            "Return their abs(), or both parts, as torch.view_as_real gives them",
        )
    if array.dtype.kind not in "biufmM":
        raise MisfitError(f"{value!r:.60} is no number, array, string, bytes, image, list or dict")
