"""Five kinds of table, and the arrays that every contestant makes of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

LABEL = "label"
BUCKETS = 100_000


@dataclass(frozen=True)
class Work:
    """Each batch has `LABEL` as it is stored, and the arrays that the other fields ask for."""

    batch_rows: int

    numbers: list[str] = field(default_factory=list)
    """These are stacked as the float32 matrix "x"."""

    nulls: bool = False
    """Whether the numbers have nulls, which become zeros."""

    categories: list[str] = field(default_factory=list)
    """These are filled with "", hashed to `BUCKETS` and stacked as the int64 matrix "c"."""

    vector: int = 0
    """The width of the column "x", if it is stored as one list for each row."""

    tokens: bool = False
    """Whether there is a column "tokens" of lists, which becomes its values and their offsets."""

    def checked_rows(self, batch: Mapping[str, Any]) -> int:
        """The rows of a batch of NumPy arrays, which must have the agreed shapes and types."""
        rows = len(batch[LABEL])
        if width := len(self.numbers) + self.vector:
            _check(batch["x"], (rows, width), "float32")
        if self.categories:
            _check(batch["c"], (rows, len(self.categories)), "int64")
        if self.tokens:
            values, offsets = batch["tokens"]
            _check(offsets, (rows + 1,), "int64")
            _check(values, (offsets[-1],), "int32")
        return rows


def _check(array: Any, shape: tuple[int, ...], dtype: str) -> None:
    assert (array.shape, array.dtype) == (shape, dtype), (array.shape, array.dtype)
    assert array.flags.c_contiguous


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


WORK = {
    "floats": Work(8192, numbers=_names("f", 20)),
    "wide": Work(1024, numbers=_names("f", 499)),
    "clicks": Work(8192, numbers=_names("i", 13), nulls=True, categories=_names("c", 26)),
    "embeddings": Work(1024, vector=768),
    "tokens": Work(256, tokens=True),
}
