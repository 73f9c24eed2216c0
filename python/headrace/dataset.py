"""Datasets: immutable plans of what to read and what to do to it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from os import fsdecode
from typing import Any

from headrace import _arguments as arguments
from headrace import _native, _values, image
from headrace.errors import ArgumentError
from headrace.mapping._function import Function
from headrace.mapping._processes import mapped


@dataclass(frozen=True)
class Field:
    """What one row of a column holds."""

    dtype: str
    """NumPy's name, "string", "bytes", "image" (any size), "list<...>" or "unsupported (...)"."""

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
        """Keeps these columns, in this order; a struct's name means all its fields.

        Columns that nothing needs are never read.
        """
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

    def fill_null(
        self, columns: str | Iterable[str] | Mapping[str, Any], value: Any = None
    ) -> "Dataset":
        """Replaces nulls: `fill_null("age", 0)`, or `fill_null({"age": 0, "city": ""})`.

        The dtype stays, so `cast` integers first to fill them with NaN. A null list becomes empty.
        """
        if isinstance(columns, Mapping) == (value is not None):
            raise ArgumentError(
                "fill_null takes columns and a value, or a dict from column to value"
            )
        plan = self._plan
        for name in arguments.names("columns", columns):
            wanted = columns[name] if isinstance(columns, Mapping) else value
            plan = plan.fill_null(name, _values.constant("value", wanted))
        return Dataset(plan)

    def pad(self, column: str, length: int, value: Any = 0, *, truncate: bool = False) -> "Dataset":
        """Turns lists of numbers into [rows, length]. Only `truncate` allows longer ones."""
        return Dataset(
            self._plan.pad(
                arguments.text("column", column),
                arguments.whole("length", length),
                _values.constant("value", value),
                bool(truncate),
            )
        )

    def vocabulary(self, column: str) -> list[Any]:
        """The values that `lookup` has numbered, or else the column's distinct values, sorted.

        Bytes come as strings, with surrogate escapes where they are not UTF-8.
        """
        values = self._plan.vocabulary(arguments.text("column", column))
        return [_values.from_constant(value) for value in values]

    def lookup(
        self, column: str, vocabulary: Iterable[Any] | None = None, *, unknown: int | None = None
    ) -> "Dataset":
        """Replaces strings or integers, in lists too, by their int64 index in a vocabulary.

        By default that is `self.vocabulary(column)`, which reads the column now. For a validation
        set, pass `train.vocabulary(column)`. A value that is not in it becomes `unknown`, or else
        is an error.
        """
        name = arguments.text("column", column)
        if isinstance(vocabulary, Mapping):
            vocabulary = _by_index(vocabulary)
        if isinstance(vocabulary, set | frozenset):
            raise ArgumentError("the vocabulary needs an order; pass sorted(vocabulary)")
        words = (
            self._plan.vocabulary(name)
            if vocabulary is None
            else _values.constants("vocabulary", vocabulary)
        )
        index = None if unknown is None else arguments.whole("unknown", unknown)
        return Dataset(self._plan.lookup(name, words, index))

    def hash(self, columns: str | Iterable[str], buckets: int) -> "Dataset":
        """Replaces strings or integers, in lists too, by an int64 below `buckets`.

        It is XXH3 of the value's bytes (eight, little-endian, for an integer), modulo `buckets`.
        """
        plan = self._plan
        for name in arguments.names("columns", columns):
            plan = plan.hash(name, arguments.whole("buckets", buckets))
        return Dataset(plan)

    def map(
        self,
        function: Callable[[dict[str, Any]], Mapping[str, Any]],
        *,
        processes: int | None = None,
        random: bool = True,
    ) -> "Dataset":
        """Replaces each row, a dict, by the dict that `function` returns, in each epoch anew.

        The generators of Python, NumPy and torch are seeded for each row and epoch. The function
        runs on the first rows now, to show its columns.

        Args:
            processes: By default one for each of the loader's threads. With 0 it runs on a thread
                of this process, and shares the generators with whatever else draws at the time.
            random: False says that it draws nothing, so that `cache()` need not warn.
        """
        return self._mapped(Function(function, by_row=True), processes, random)

    def map_batches(
        self,
        function: Callable[[dict[str, Any]], Mapping[str, Any]],
        *,
        processes: int | None = None,
        random: bool = False,
    ) -> "Dataset":
        """As `map`, for a dict of NumPy columns with any number of rows. It returns as many.

        Which rows come together is not fixed, so it should treat each by itself and draw nothing.
        For whole batches there is the loader's `collate`.
        """
        return self._mapped(Function(function, by_row=False), processes, random)

    def decode_image(
        self,
        column: str,
        *transforms: image.Transform,
        height: str | None = None,
        width: str | None = None,
        exif_orientation: bool = False,
    ) -> "Dataset":
        """Runs transforms of `headrace.image` on image files, decoded images or uint8 pixels.

        The column becomes [rows, 3, height, width], of float32 after `Normalize` and else of uint8.
        If the transforms leave sizes that differ, it becomes a list of [3, height, width].

        Args:
            height: With `width`, the columns that give the size of raw, interleaved pixels.
            exif_orientation: Turns each image as its file says, before the transforms.
        """
        for transform in transforms:
            if not isinstance(transform, image.Transform):
                raise ArgumentError(
                    f"decode_image takes transforms of headrace.image, each as an argument of its "
                    f"own, not {type(transform).__module__}.{type(transform).__qualname__}"
                )
        steps = [transform._step() for transform in transforms]
        return Dataset(
            self._plan.decode_image(
                arguments.text("column", column),
                steps,
                None if height is None else arguments.text("height, a column's name,", height),
                None if width is None else arguments.text("width, a column's name,", width),
                bool(exif_orientation),
            )
        )

    def repeat(self, times: int) -> "Dataset":
        """So many copies of the rows, one after another, each with its own ids and random draws."""
        return Dataset(self._plan.repeat(arguments.whole("times", times)))

    def limit(self, rows: int) -> "Dataset":
        """The first `rows` rows, or all if there are fewer."""
        return Dataset(self._plan.limit(arguments.whole("rows", rows)))

    def split(
        self, sizes: int | Iterable[float], *, shuffle: bool = True, seed: int = 0
    ) -> list["Dataset"]:
        """Parts that hold each row once: `train, test = dataset.split([0.9, 0.1])`.

        `sizes` is their shares, their numbers of rows, or how many equal parts. Each part has its
        share of every 64 rows, drawn by `seed`; without `shuffle` they follow each other. Rows keep
        their order, and get new ids.
        """
        key = arguments.whole("seed", seed, maximum=2**64 - 1) % 2**64 if shuffle else None
        if not isinstance(sizes, Iterable):
            count = arguments.whole("sizes, if it is no list such as [0.9, 0.1],", sizes, 1, 2**16)
            sizes = [1 / count] * count
        given = list(sizes)
        if all(isinstance(size, Integral) for size in given):
            parts = self._plan.split_rows([arguments.whole("a size", size) for size in given], key)
        else:
            parts = self._plan.split([arguments.real("a share", size) for size in given], key)
        return [Dataset(part) for part in parts]

    def cache(self) -> "Dataset":
        """Computes the rows so far once, and keeps them for every rank and job on this host.

        After a random transform it freezes epoch 0's draws, and warns of that.
        """
        return Dataset(self._plan.cache())

    def _mapped(self, function: Function, processes: int | None, random: bool) -> "Dataset":
        count = None if processes is None else arguments.whole("processes", processes)
        return Dataset(mapped(self._plan, function, count, bool(random)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._plan.serialize(),)

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def __repr__(self) -> str:
        columns = ", ".join(f"{name}: {field}" for name, field in self.schema.items())
        return f"Dataset({len(self):,} rows; {columns})"


def _by_index(indices: Mapping[Any, int]) -> list[Any]:
    if set(indices.values()) != set(range(len(indices))):
        raise ArgumentError(
            "a vocabulary that is a dict must number its values from 0, without gaps"
        )
    return sorted(indices, key=indices.__getitem__)


def _unpickle(plan: bytes) -> Dataset:
    return Dataset(_native.deserialize(plan))
