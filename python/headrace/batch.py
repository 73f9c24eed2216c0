"""What a loader gives for each step."""

import copy
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np


class Ragged(NamedTuple):
    """A column of lists. Row i is `values[offsets[i] : offsets[i + 1]]`."""

    values: Any
    """All rows' items, one after another: an array, or a list of strings or bytes."""

    offsets: Any
    """int64, one more than there are rows."""

    def to_list(self) -> list[Any]:
        """Each row's slice of `values`."""
        return [self.values[begin:end] for begin, end in pairwise(self.offsets.tolist())]


class PlainValues(list[Any]):
    """A column of Python's own values, such as the lists and dicts of JSON. It holds no arrays."""


class Batch(dict[str, Any]):
    """One rank's slice of one step: a dict from column name to array.

    Arrays are writable, and stay valid for as long as they are held. Strings, bytes and images of
    differing sizes come as lists, and lists as `Ragged`.
    """

    ids: Any
    """Each row's int64 index in the dataset, or in its source of a mix."""

    rows: int
    """The rows in this slice. It can be zero in an epoch's last step, or if all were skipped."""

    global_rows: int
    """The rows in the step over all ranks, skipped ones included."""

    step: int
    """The step's number within its epoch, from zero."""

    added_rows: int = 0
    """How many of the last rows are copies that `uneven="pad"` has added. `rows` counts them."""

    _source_indices: Any = None
    _source_keys: Any = None

    @property
    def sources(self) -> Any:
        """From a mix, a NumPy array of each row's source: its key in `mix`, or its class."""
        if self._source_indices is None:
            return None
        return self._source_keys[np.frombuffer(self._source_indices, np.int32)]

    @property
    def added(self) -> Any:
        """True for each row that `uneven="pad"` has added. It is a tensor if `ids` is one."""
        marks = np.arange(self.rows) >= self.rows - self.added_rows
        return marks if isinstance(self.ids, np.ndarray) else self.ids.new_tensor(marks).bool()

    @classmethod
    def _of(
        cls, parts: tuple[dict[str, Any], Any, int, int, int, Any], keys: Any = None
    ) -> "Batch":
        """`keys` is an array of the dataset's `sources`."""
        batch = cls(parts[0])
        _, batch.ids, batch.rows, batch.global_rows, batch.step, marks = parts
        if marks is not None:
            batch._source_indices, batch.added_rows = marks
            batch._source_keys = keys
        return batch

    def copy(self) -> "Batch":
        return copy.copy(self)

    def to(self, device: Any, *, non_blocking: bool = False) -> "Batch":
        """A copy with its tensors on `device`, and `ids` where they are. Lightning calls it."""

        def moved(value: Any) -> Any:
            if isinstance(value, Ragged):
                return Ragged(*map(moved, value))
            if isinstance(value, PlainValues):
                return value
            if isinstance(value, dict):
                return {key: moved(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(moved, value))
            return value.to(device, non_blocking=non_blocking) if hasattr(value, "to") else value

        batch = self.copy()
        batch.update({name: moved(value) for name, value in self.items()})
        return batch
