"""What a loader gives for each step."""

import copy
from typing import Any


class Batch(dict[str, Any]):
    """One rank's slice of one step: a dict from column name to array.

    Arrays are writable, and stay valid for as long as they are held. Strings, bytes and images of
    differing sizes come as lists.
    """

    ids: Any
    """Each row's int64 index in the dataset."""

    rows: int
    """The rows in this slice. It can be zero in an epoch's last step."""

    global_rows: int
    """The rows in the step over all ranks, skipped ones included."""

    step: int
    """The step's number within its epoch, from zero."""

    def copy(self) -> "Batch":
        return copy.copy(self)
