"""Datasets: immutable plans of what to read and what to do to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import fsdecode
from typing import Any

from headrace import _arguments as arguments
from headrace import _native, image
from headrace.errors import ArgumentError


@dataclass(frozen=True)
class Field:
    """What one row of a column holds."""

    dtype: str
    """NumPy's name, or "string", "bytes", "image" (decoded, of any size) or "unsupported (...)"."""

    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}" if self.shape else self.dtype


class Dataset:
    """A plan made by a reader such as `read_parquet`. Each verb returns a new one.

    Verbs check their arguments at once. No row is read until a `Loader` asks for it.
    """

    def __init__(self, plan: _native.Dataset) -> None:
        self._plan = plan

    def __len__(self) -> int:
        return self._plan.size()

    @property
    def schema(self) -> dict[str, Field]:
        """The columns, in order."""
        return {name: Field(dtype, tuple(shape)) for name, dtype, shape in self._plan.schema()}

    @property
    def classes(self) -> list[str]:
        """The class names of `read_images`, by label. Empty for other readers."""
        return [fsdecode(name) for name in self._plan.classes()]

    def select(self, columns: str | Iterable[str]) -> "Dataset":
        """Keeps these columns, in this order. Columns that nothing needs are never read."""
        return Dataset(self._plan.select(arguments.names("columns", columns)))

    def stack(self, name: str, columns: Iterable[str], dtype: Any = None) -> "Dataset":
        """Turns number columns into one [rows, k] matrix called `name`.

        Without `dtype` they must agree on one. They leave the schema, but later verbs, such as
        `select`, can still name them.
        """
        return Dataset(
            self._plan.stack(
                arguments.text("name", name),
                arguments.names("columns", columns),
                None if dtype is None else arguments.dtype_name(dtype),
            )
        )

    def cast(
        self, columns: str | Iterable[str] | Mapping[str, Any], dtype: Any = None
    ) -> "Dataset":
        """Converts columns: `cast("label", "float32")`, or `cast({"a": "int32", "b": "bool"})`.

        Floats round to nearest, or towards zero into integers. A value that the new type cannot
        hold is an error when its row is read.
        """
        if isinstance(columns, Mapping) == (dtype is not None):
            raise ArgumentError("cast takes columns and a dtype, or a dict from column to dtype")
        plan = self._plan
        for name in arguments.names("columns", columns):
            wanted = columns[name] if isinstance(columns, Mapping) else dtype
            plan = plan.cast(name, arguments.dtype_name(wanted))
        return Dataset(plan)

    def decode_image(self, column: str, *transforms: image.Transform) -> "Dataset":
        """Runs transforms of `headrace.image` on image files, decoded images or uint8 pixels.

        The column becomes [rows, 3, height, width], of float32 after `Normalize` and else of uint8.
        If the transforms leave sizes that differ, it becomes a list of [3, height, width].
        """
        for transform in transforms:
            if not isinstance(transform, image.Transform):
                raise ArgumentError(
                    f"decode_image takes transforms of headrace.image, each as an argument of its "
                    f"own, not {type(transform).__module__}.{type(transform).__qualname__}"
                )
        steps = [transform._step() for transform in transforms]
        return Dataset(self._plan.decode_image(arguments.text("column", column), steps))

    def repeat(self, times: int) -> "Dataset":
        """So many copies of the rows, one after another, each with its own ids and random draws."""
        return Dataset(self._plan.repeat(arguments.whole("times", times)))

    def limit(self, rows: int) -> "Dataset":
        """The first `rows` rows, or all if there are fewer."""
        return Dataset(self._plan.limit(arguments.whole("rows", rows)))

    def cache(self) -> "Dataset":
        """Computes the rows so far once, and keeps them for every rank and job on this host.

        After a random transform it freezes epoch 0's draws, and warns of that.
        """
        return Dataset(self._plan.cache())

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._plan.serialize(),)

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def __repr__(self) -> str:
        columns = ", ".join(f"{name}: {field}" for name, field in self.schema.items())
        return f"Dataset({len(self):,} rows; {columns})"


def _unpickle(plan: bytes) -> Dataset:
    return Dataset(_native.deserialize(plan))
