"""Datasets: immutable plans of what to read and what to do to it."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from os import fsdecode
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np

from headrace import _arguments as arguments
from headrace import _native, _rows, _storage, _values
from headrace._padding import pad_verbs
from headrace._weights import Weights, mix_options
from headrace.batch import Batch
from headrace.errors import ArgumentError, DataError
from headrace.image._decode import decode
from headrace.mapping._function import Function
from headrace.mapping._processes import filtered, mapped
from headrace.packing import TokenCounts, pack_arguments
from headrace.preview import Preview, draw_preview
from headrace.tokenizing._verb import tokenized

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from headrace.prediction._driver import Options, PredictResult

_CHUNK_BYTES = 32 << 20


@dataclass(frozen=True)
class Field:
    """What one row of a column holds."""

    dtype: str
    """NumPy's name, "string", "bytes", "image" (any size), "list<...>" or "unsupported (...)"."""

    shape: tuple[int, ...]

    classes: list[str] = field(default_factory=list, compare=False, repr=False)
    """The names of the classes that its numbers stand for, if they are known."""

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}" if self.shape else self.dtype


class Dataset:
    """A plan made by a reader such as `read_parquet`. Each verb returns a new one.

    Verbs check their arguments at once. Most of them read no row until a `Loader` asks for it.
    """

    def __init__(self, plan: _native.Dataset) -> None:
        self._plan = plan

    def __len__(self) -> int:
        return self._plan.size()

    @overload
    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> Batch: ...
    def __getitem__(self, index: SupportsIndex | slice) -> dict[str, Any]:
        """Reads one row as a dict, or a slice as a batch. A null is None.

        It computes the rows anew, past any cache, and draws as in epoch 0 under seed 0. To read
        many rows, a `Loader` is far quicker.
        """
        plan = _rows.for_numpy(self._plan)
        if isinstance(index, slice):
            ids = range(len(self))[index]
            if ids.step != 1:
                raise ArgumentError(f"a slice of a dataset takes no step, and this has {ids.step}")
            return Batch._of(plan.slice(ids.start, len(ids)), self._keys)
        if not isinstance(index, SupportsIndex) or getattr(index, "ndim", 0) > 0:
            raise TypeError(
                f"a dataset is indexed by a row's number or a slice, not {index!r:.60}; for "
                "columns, use select()"
            )
        if not -len(self) <= (row := operator.index(index)) < len(self):
            raise IndexError(f"there is no row {row}: the dataset has {len(self)}")
        return next(_rows.rows_of(plan.slice(row % len(self), 1)[0]))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Gives each row as `dataset[i]` would, reading more and more of them at a time."""
        most = min(_CHUNK_BYTES // (self._plan.row_bytes() + 1) + 1, 2**16)
        first, count = 0, 1
        while first < len(self):
            try:
                chunk = self[first : first + count]
            except DataError:
                if count == 1:
                    raise
                count = 1  # The rows before the bad one are given first.
                continue
            yield from _rows.rows_of(chunk)
            first, count = first + count, min(2 * count, most)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """NumPy takes a dataset as one object, so `rng.choice([a, b])` reads no row."""
        held = np.empty((), object)
        held[()] = self
        return held

    def head(self, rows: int = 5) -> Batch:
        """Reads the first rows as one batch. It passes over bad rows, with a warning.

        Lists come as `Ragged`, whose `to_list()` gives the rows. A column that has nulls comes as
        a list of the rows, with None for each null.
        """
        first = _rows.for_numpy(self._plan).first_rows(arguments.whole("rows", rows))
        return Batch._of(first, self._keys)

    def preview(
        self,
        path: arguments.Path | None = None,
        *,
        rows: int | None = None,
        draws: int | None = None,
        seed: int = 0,
        size: int | None = None,
        across: int | None = None,
        columns: str | Iterable[str] | None = None,
        font: arguments.Path | None = None,
    ) -> Preview:
        """Draws what a `Loader` gives for some rows: their images, masks, boxes and labels.

        A notebook shows the result. Bad rows are passed over, with a warning. It needs Pillow.

        Args:
            path: A .png or .jpg file to write the sheet to.
            rows: How many rows to show: by default 6, or 12 if each has only one picture.
            draws: How many epochs to show of each row: by default as many as fill a line, and
                only ever one if nothing is random.
            seed: The loader's seed. It also chooses the rows.
            size: Each picture's longer side in pixels: by default 224.
            across: The most pictures in a line: by default 6.
            columns: The names of the columns to show: by default all that can be shown.
            font: A TrueType or OpenType file, for names in a script that the default font lacks.
        """
        return draw_preview(
            self._plan,
            path,
            columns,
            font,
            rows=rows,
            draws=draws,
            seed=seed,
            size=size,
            across=across,
        )

    @property
    def schema(self) -> dict[str, Field]:
        """The columns, in order."""
        classes = self._plan.classes_by_column()
        return {
            name: Field(dtype, tuple(shape), [fsdecode(one) for one in classes.get(name, ())])
            for name, dtype, shape in self._plan.schema()
        }

    @property
    def classes(self) -> list[str]:
        """The class names of `read_images` or of a Hugging Face table, by label.

        Where several columns have classes, `schema[column].classes` gives those of each.
        """
        return [fsdecode(name) for name in self._plan.classes()]

    @property
    def sources(self) -> list[Any]:
        """The keys of a mix's sources, or the classes of `balance`. Other datasets have none."""
        return [_values.from_constant(key) for key in self._plan.sources()]

    @cached_property
    def _keys(self) -> Any:
        return np.array(self.sources)

    def select(self, columns: str | Iterable[str]) -> "Dataset":
        """Keeps these columns, in this order; a struct's name means all its fields.

        Columns that nothing needs are never read.
        """
        return self._with("Select", columns=arguments.names("columns", columns))

    def rename(self, names: Mapping[str, str]) -> "Dataset":
        """Gives columns new names, all at once: `rename({"img": "image"})`."""
        if not isinstance(names, Mapping):
            raise ArgumentError(f"rename takes a dict from old names to new ones, not {names!r}")
        return self._with(
            "Rename",
            old_names=[arguments.text("a column's name", name) for name in names],
            new_names=[arguments.text("a column's new name", name) for name in names.values()],
        )

    def filter(
        self,
        test: Sequence[Any] | Callable[[dict[str, Any]], Any],
        *,
        columns: str | Iterable[str] | None = None,
        version: str | None = None,
        processes: int | None = None,
        on_error: str = "raise",
    ) -> "Dataset":
        """Keeps the rows that pass, in their order and with new ids. It tests every row now.

        After a random step it judges the values of epoch 0 under seed 0. A map before it runs for
        the filter and again for the loader, unless a `cache()` stands between map and filter.

        Args:
            test: Conditions as for `read_parquet`, such as `[("fold", "!=", 0)]`, or a function of
                a row's dict, in which a null is None. Conditions are far quicker.
            columns: Those that the function gets. Others are not read, decoded or mapped for it.
            version: As for `map`. If all maps before have one too, later programs find the result.
            processes: By default one for each CPU. With 0 the function runs in this process, once
                for each row and in order, so it may keep state.
            on_error: "raise", or "skip" to leave out rows that are bad or make the function raise.
        """
        skip = arguments.choice("on_error", on_error, {"raise": False, "skip": True})
        if callable(test):
            names = None if columns is None else arguments.names("columns", columns)
            return Dataset(filtered(self._plan, test, names, _count(processes), version, skip))
        if not isinstance(test, list | tuple):
            raise ArgumentError(
                f"filter takes a function, or conditions such as [('year', '>=', 2024)], not "
                f"{test!r:.80}"
            )
        if (columns, version, processes) != (None, None, None):
            raise ArgumentError("columns, version and processes are for a filter by a function")
        return self._with(
            "Filter", conditions=_values.filters(test), options={"skip_bad_rows": skip}
        )

    def stack(self, name: str, columns: Iterable[str], dtype: Any = None) -> "Dataset":
        """Turns number columns into one [rows, k] matrix called `name`.

        Without `dtype` they must agree on one. They leave the schema, but later verbs, such as
        `select`, can still name them.
        """
        return self._with(
            "Stack",
            name=arguments.text("name", name),
            columns=arguments.names("columns", columns),
            dtype=None if dtype is None else arguments.dtype_name(dtype),
        )

    def cast(
        self, columns: str | Iterable[str] | Mapping[str, Any], dtype: Any = None
    ) -> "Dataset":
        """Converts columns: `cast("label", "float32")`, or `cast({"a": "int32", "b": "bool"})`.

        Floats round to nearest, or towards zero into integers. A value that the new type cannot
        hold is an error when its row is read.

        A type with a shape makes tensors of lists: "float32[3, 4]", or "float32[?, 4]" for any
        number of items. A row that does not fit is a bad row.
        """
        if isinstance(columns, Mapping) == (dtype is not None):
            raise ArgumentError("cast takes columns and a dtype, or a dict from column to dtype")
        dataset = self
        for name in arguments.names("columns", columns):
            wanted = columns[name] if isinstance(columns, Mapping) else dtype
            dataset = dataset._with("Cast", column=name, type=arguments.dtype_name(wanted))
        return dataset

    def scale(
        self,
        columns: str | Iterable[str] | Mapping[str, float],
        factor: float | Mapping[str, float] | None = None,
        offset: float | Mapping[str, float] = 0,
    ) -> "Dataset":
        """Computes `x * factor + offset`: `scale("pixels", 1 / 255)`, or `scale({"a": 2, "b": 3})`.

        `factor` and `offset` can be dicts by column. The result is float64 for a float64 column,
        and else float32. Nulls stay nulls.
        """
        if isinstance(columns, Mapping) == (factor is not None):
            raise ArgumentError("scale takes columns and a factor, or a dict from column to factor")
        names = arguments.names("columns", columns)
        factors = arguments.reals("factor", columns if factor is None else factor, names)
        offsets = arguments.reals("offset", offset, names)
        dataset = self
        for name in names:
            dataset = dataset._with(
                "Scale", column=name, factor=factors[name], offset=offsets[name]
            )
        return dataset

    def log1p(self, columns: str | Iterable[str]) -> "Dataset":
        """Computes `log(1 + x)`, with types and nulls as in `scale`.

        As in NumPy, -1 gives -inf and a lower value NaN, with a warning.
        """
        dataset = self
        for name in arguments.names("columns", columns):
            dataset = dataset._with("Log1p", column=name)
        return dataset

    def fill_null(
        self, columns: str | Iterable[str] | Mapping[str, Any], value: Any = None
    ) -> "Dataset":
        """Replaces nulls: `fill_null("age", 0)`, or `fill_null({"age": 0, "city": ""})`.

        The dtype stays, so `cast` integers first to fill them with NaN. For a column of lists, give
        a value for null items, such as 0 or ""; a null list then becomes empty.
        """
        if isinstance(columns, Mapping) == (value is not None):
            raise ArgumentError(
                "fill_null takes columns and a value, or a dict from column to value"
            )
        dataset = self
        for name in arguments.names("columns", columns):
            wanted = columns[name] if isinstance(columns, Mapping) else value
            if isinstance(wanted, list):
                raise ArgumentError(
                    f"fill_null takes the value for a null item of '{name}', such as 0 or ''. A "
                    "null list then becomes empty"
                )
            dataset = dataset._with(
                "FillNull", column=name, value=_values.constant("value", wanted)
            )
        return dataset

    def pad(
        self,
        column: str | Iterable[str],
        length: int | str,
        value: Any = None,
        *,
        truncate: bool = False,
        mask: str | None = None,
    ) -> "Dataset":
        """Turns lists of numbers, in one column or several, into [rows, length].

        Args:
            length: A number, or "longest" for the longest list of each column in each batch.
            value: What fills the rest, or a dict of that by column. By default 0, but -100 for the
                `labels` of `input_ids`.
            truncate: Cuts longer lists, which are otherwise an error.
            mask: A new int64 column, with 1 for items and 0 for padding. It follows `input_ids`, or
                else the first column.
        """
        dataset = self
        for verb, given in pad_verbs(self._plan, column, length, value, bool(truncate), mask):
            dataset = dataset._with(verb, **given)
        return dataset

    def vocabulary(self, column: str, *, min_count: int = 1) -> list[Any]:
        """The values that `lookup` has numbered, or else the column's distinct values, sorted.

        It leaves out values that occur fewer than `min_count` times. Bytes come as strings,
        with surrogate escapes where they are not UTF-8.
        """
        values = self._plan.vocabulary(
            arguments.text("column", column), arguments.whole("min_count", min_count)
        )
        return [_values.from_constant(value) for value in values]

    def lookup(
        self,
        column: str,
        vocabulary: Iterable[Any] | None = None,
        *,
        unknown: int | None = None,
        min_count: int | None = None,
    ) -> "Dataset":
        """Replaces strings or integers, in lists too, by their int64 index in a vocabulary.

        By default that is `self.vocabulary(column)`, which reads the column now. For a validation
        set, pass `train.vocabulary(column)`. A value that is not in it becomes `unknown`, or else
        is an error.

        `min_count` leaves rarer values out of the default vocabulary. `unknown` is then by default
        the vocabulary's length, so an embedding needs one row more.
        """
        name = arguments.text("column", column)
        if vocabulary is not None and min_count is not None:
            raise ArgumentError("lookup takes a vocabulary or min_count, not both")
        least = 1 if min_count is None else arguments.whole("min_count", min_count)
        if isinstance(vocabulary, Mapping):
            vocabulary = _by_index(vocabulary)
        if isinstance(vocabulary, set | frozenset):
            raise ArgumentError("the vocabulary needs an order; pass sorted(vocabulary)")
        words = (
            self._plan.vocabulary(name, least)
            if vocabulary is None
            else _values.constants("vocabulary", vocabulary)
        )
        if unknown is None and min_count is not None:
            unknown = len(words)
        index = None if unknown is None else arguments.whole("unknown", unknown)
        return self._with("Lookup", column=name, vocabulary=words, unknown=index)

    def hash(self, columns: str | Iterable[str], buckets: int) -> "Dataset":
        """Replaces strings or integers, in lists too, by an int64 below `buckets`.

        It is XXH3 of the value's bytes (eight, little-endian, for an integer), modulo `buckets`.
        """
        dataset = self
        for name in arguments.names("columns", columns):
            dataset = dataset._with(
                "Hash", column=name, buckets=arguments.whole("buckets", buckets)
            )
        return dataset

    def map(
        self,
        function: Callable[[dict[str, Any]], Mapping[str, Any]],
        *,
        schema: Mapping[str, Any] | None = None,
        processes: int | None = None,
        random: bool | None = None,
        version: str | None = None,
    ) -> "Dataset":
        """Replaces each row, a dict, by the dict that `function` returns, in each epoch anew.

        The generators of Python, NumPy and torch are seeded for each row and epoch. The function
        runs on the first rows now, to show its columns. A null of JSON or CSV reaches it as None;
        any other makes its row bad, so `fill_null` or `filter` comes first.

        Args:
            schema: The types of some or all columns, with None for an axis that varies:
                `{"mask": ("uint8", (None, None)), "label": "int64", "objects": "nested"}`.
            processes: By default one for each of the loader's threads. With 0 it runs on a thread
                of this process, and shares the generators with whatever else draws at the time.
            random: False says that it draws nothing, so that `cache()` need not warn. That is the
                default if it has a version.
            version: Your word that the function is deterministic and unchanged. What `cache()` or
                `filter` makes of its results then serves other ranks and later programs. Change it
                when the function, or anything that it uses, changes.
        """
        draws = version is None if random is None else bool(random)
        call = Function(function, by_row=True, schema=schema)
        return Dataset(mapped(self._plan, call, _count(processes), draws, version))

    def map_batches(
        self,
        function: Callable[[dict[str, Any]], Mapping[str, Any]],
        *,
        schema: Mapping[str, Any] | None = None,
        processes: int | None = None,
        random: bool = False,
        version: str | None = None,
    ) -> "Dataset":
        """As `map`, for a dict of NumPy columns with any number of rows. It returns as many.

        Which rows come together is not fixed, so it should treat each by itself and draw nothing.
        For whole batches there is the loader's `collate`.
        """
        call = Function(function, by_row=False, schema=schema)
        return Dataset(mapped(self._plan, call, _count(processes), bool(random), version))

    def tokenize(
        self,
        column: str,
        tokenizer: Any,
        *,
        into: str = "input_ids",
        add_special_tokens: bool = True,
        max_length: int | None = None,
        chat_template: str | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        version: str | None = None,
        processes: int | None = None,
    ) -> "Dataset":
        """Replaces texts or chats by lists of ids. It tokenizes all rows now, into the host cache.

        Chats are lists of dicts with "role" and "content". They go through the chat template, and
        also get `labels`, which are -100 outside the assistant's turns.

        Args:
            tokenizer: A Hugging Face name or folder; a tokenizer.json; an object of transformers,
                tokenizers, tiktoken, gigatoken or fastokens; or a function from a list of texts to
                their ids.
            into: The name of the column of ids.
            add_special_tokens: As in transformers. Chats get only those that the template writes.
            max_length: Truncates longer rows. Without it nothing is truncated or padded, whatever
                the tokenizer has stored.
            chat_template: A Jinja template to use in place of the tokenizer's.
            chat_template_kwargs: More arguments of `apply_chat_template`, such as `tools`.
            version: As for `map`. Without it, the ids of a function or of fastokens serve no other
                rank and no later program.
            processes: By default one for each CPU, shared among the host's ranks. With 0 the
                tokenizer runs in this process.
        """
        return Dataset(
            tokenized(
                self._plan,
                column,
                tokenizer,
                into=into,
                add_special_tokens=add_special_tokens,
                max_length=max_length,
                template=chat_template,
                variables=chat_template_kwargs,
                version=version,
                processes=_count(processes),
            )
        )

    def load_files(
        self,
        column: str,
        *,
        root: arguments.Path | None = None,
        into: str | None = None,
        storage_options: _storage.StorageOptions | None = None,
    ) -> "Dataset":
        """Gives each row the bytes of the file that `column` names, read when the row is needed.

        A missing file makes a bad row, which a loader with `on_error="skip"` passes over.

        Args:
            root: The folder, local or remote, from which relative names start. No name may lead out
                of it. Without it, names start from the current folder and may lead anywhere.
            into: A new column for the bytes. By default they replace the names.
        """
        options = {
            "root": None if root is None else arguments.path("root", root),
            "into": None if into is None else arguments.text("into", into),
            "storage": _storage.flatten_options(storage_options),
        }
        return self._with("LoadFiles", column=arguments.text("column", column), options=options)

    def decode_image(
        self,
        column: str,
        *transforms: Any,
        height: str | None = None,
        width: str | None = None,
        exif_orientation: bool = False,
        mode: str | None = None,
        draft: bool = False,
        views: Mapping[str, Any] | None = None,
        masks: str | Iterable[str] | None = None,
        paired: str | Iterable[str] | None = None,
        boxes: str | None = None,
        box_format: Any = "xyxy",
        box_labels: str | Iterable[str] | None = None,
    ) -> "Dataset":
        """Runs transforms on image files, decoded images or pixel arrays.

        A transform is one of `headrace.image`, one of torchvision that has a native twin, or a list
        or `Compose` of those. The column becomes [rows, channels, height, width], of floats after
        `Normalize` or `ToTensor`. If sizes differ, it becomes a list of [channels, height, width].

        Args:
            height: With `width`, the columns that give the size of raw, interleaved pixels.
            exif_orientation: Turns each image as its file says, before the transforms.
            mode: "rgb", "gray" or "gray16". Without it, files give RGB and arrays stay as they are.
            draft: Lets a large JPEG be decoded at a reduced scale, if the output is no larger.
            views: The transforms for each of several columns, which replace the image's. They
                follow `transforms`, and each view draws by itself.
            masks: Columns that follow the geometry and keep their class numbers. Instance masks
                of [objects, height, width] are dropped with their boxes.
            paired: Columns of images that get the same transforms with the same draws. `[]` says
                that no other column is meant to line up with this one.
            boxes: A column of boxes in pixels, which are moved and clipped. Empty ones are dropped.
                A batch has them as a `Ragged`, whose `to_list()` gives those of each image.
            box_format: "xyxy", "xywh" or "cxcywh".
            box_labels: Columns with an item for each box, which is dropped with it. A struct's name
                stands for all its fields.
        """
        return decode(
            self,
            column,
            transforms,
            views,
            height=height,
            width=width,
            exif_orientation=exif_orientation,
            mode=mode,
            draft=draft,
            masks=masks,
            paired=paired,
            boxes=boxes,
            box_format=box_format,
            box_labels=box_labels,
        )

    def pack(
        self,
        columns: str | Iterable[str],
        length: int,
        method: str = "join",
        *,
        separator: int | Mapping[str, float] | None = None,
        pad: int | Mapping[str, float] = 0,
        too_long: str | None = None,
    ) -> "Dataset":
        """Puts documents, which are lists of equal lengths in `columns`, into rows of `length`.

        It adds "position_ids", which restart with each document, and "segment_ids", which count a
        row's documents from 1. Both are 0 in the padding. Other columns are left out. In "labels",
        the padding and each document's first token are -100. `packing` has the counts.

        For a Transformers model, set `model.config.get_text_config().use_cache = False`. With its
        cache, or with an `attention_mask`, each document attends to those before it in the row.

        Args:
            method: "join" puts documents end to end and cuts them. "best_fit" keeps each whole.
            separator: A token to add after each document, or a dict of values by column.
            pad: The token for padding, or a dict of values by column. Other columns get 0.
            too_long: What "best_fit" does with a document that is longer than a row: "error" (the
                default), "split" or "truncate".
        """
        return self._with(
            "Pack", **pack_arguments(columns, length, method, separator, pad, too_long)
        )

    @property
    def packing(self) -> TokenCounts | None:
        """The counts of the last `pack`, or else of a `read_tokens` with rows of one length."""
        counts = self._plan.packing()
        return TokenCounts(**counts) if counts else None

    def repeat(self, times: int) -> "Dataset":
        """So many copies of the rows, one after another, each with its own ids and random draws."""
        return self._with("Repeat", times=arguments.whole("times", times))

    def limit(self, rows: int) -> "Dataset":
        """The first `rows` rows, or all if there are fewer."""
        return self._with("Limit", rows=arguments.whole("rows", rows))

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
        wanted: dict[str, list[Any]]
        if all(isinstance(size, Integral) for size in given):
            wanted = {"sizes": [arguments.whole("a size", size) for size in given]}
        else:
            wanted = {"shares": [arguments.real("a share", size) for size in given]}
        # The first part is always made, since that checks the sizes.
        return [self._with("Split", part=i, seed=key, **wanted) for i in range(len(given) or 1)]

    def balance(
        self, column: str, weights: Weights | None = None, *, rows: int | None = None
    ) -> "Dataset":
        """A `mix` whose sources are the classes in `column`, by default in equal shares.

        It reads the column now. A dict of `weights` goes by value, or by class name.
        `batch.sources` has the values, and `batch.ids` stay as they are.
        """
        name = arguments.text("column", column)
        listed = weights is not None and not isinstance(weights, Mapping)
        classes = self.balance(name).sources if listed else []
        if isinstance(weights, Mapping) and name in self.schema:
            labels = {it: label for label, it in enumerate(self.schema[name].classes)}
            weights = {labels.get(key, key): weight for key, weight in weights.items()}
        return self._with("Balance", column=name, options=mix_options(weights, rows, classes))

    def cache(self) -> "Dataset":
        """Computes the rows so far once, and keeps them for every rank and job on this host.

        After a random transform it freezes epoch 0's draws, and warns of that.
        """
        return self._with("Cache")

    def write_parquet(
        self, folder: arguments.Path, **options: "Unpack[Options]"
    ) -> "PredictResult":
        """Writes the rows to a folder of Parquet files, with their nulls and a column of their ids.

        It is `predict` without a function, takes its `id_column`, `on_error` and options for
        workers, and goes on after an interruption likewise. Without `workers` or `cluster` it runs
        in this process. Random transforms draw as in epoch 0 under seed 0.

        Zones, decimals, times of day and maps keep the types that the files give them. Times with
        an offset in CSV or JSON are marked as UTC. It warns at the start, and names a remedy, where
        a copy loses something: decimals whose values need over 15 digits become float64, ordered
        categories become their values, and structs become a column for each field, unless they
        were read with `nested=True`.

        These differ without a warning. Other categories become their values, UUIDs and Hugging
        Face's images their bytes, and JSON objects structs with the keys of all rows. After a
        `map`, a column has the type of what the function returned. It keeps its zone only under
        its old name, and is otherwise in UTC without one.
        """
        from headrace.prediction._copying import write_parquet

        return write_parquet(self, folder, options)

    def _with(self, verb: str, /, **given: Any) -> "Dataset":
        """Calls the native struct of that name, whose members are the arguments."""
        return Dataset(self._plan.apply(verb, given))

    def _reduce_for_host(self, leases: list[object]) -> tuple[Any, ...]:
        plan, lease = self._plan.serialize_for_host()
        leases.append(lease)
        return _unpickle, (plan,)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._plan.serialize(),)

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def __repr__(self) -> str:
        columns = ", ".join(f"{name}: {kind}" for name, kind in self.schema.items())
        return f"Dataset({len(self):,} rows; {columns})"


def _count(processes: int | None) -> int | None:
    return None if processes is None else arguments.whole("processes", processes)


def _by_index(indices: Mapping[Any, int]) -> list[Any]:
    if set(indices.values()) != set(range(len(indices))):
        raise ArgumentError(
            "a vocabulary that is a dict must number its values from 0, without gaps"
        )
    return sorted(indices, key=indices.__getitem__)


def _unpickle(plan: bytes) -> Dataset:
    return Dataset(_native.deserialize(plan))
