"""Datasets over the samples of a PyTorch dataset, or of anything like one."""

import dataclasses
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from headrace import _arguments as arguments
from headrace import _native, _pickling
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.mapping._processes import mapped

if TYPE_CHECKING:
    from headrace.samples._output import Collation
    from headrace.samples._packing import Packing

_ROW_VERBS = {"Cache", "Limit", "Repeat", "Split"}
_SAMPLE = "sample"


def from_torch(
    dataset: Any,
    collate_fn: Callable[[list[Any]], Any] | None = None,
    *,
    processes: int | None = None,
) -> "TorchDataset":
    """Wraps any object with `__len__` and `__getitem__`. Its loader yields what a DataLoader would.

    The generators of Python, NumPy and torch are seeded for each sample and epoch. The dataset is
    pickled now, so later changes to it do not reach the samples.

    Args:
        collate_fn: Makes a batch of a list of samples, in the loader's process. By default it is
            PyTorch's `default_collate`.
        processes: As for `Dataset.map`: by default one for each of the loader's threads.
    """
    if refusal := _refusal(dataset):
        raise ArgumentError(f"from_torch cannot take a {type(dataset).__qualname__}: {refusal}")
    if collate_fn is not None and not callable(collate_fn):
        raise ArgumentError(f"collate_fn must be a function of a list, not {collate_fn!r}")
    count = None if processes is None else arguments.whole("processes", processes)
    try:
        from headrace.samples._output import Collation
        from headrace.samples._reader import Reader
    except ImportError as error:
        raise ArgumentError("from_torch needs PyTorch: pip install torch") from error
    reader = Reader(dataset, in_process=count == 0)
    plan = mapped(reader.indices, reader, count, bool(reader.fetcher.seeded), None)
    classes = getattr(dataset, "__dict__", {}).get("classes")
    named = isinstance(classes, list | tuple) and all(isinstance(it, str) for it in classes)
    collation = Collation(reader.packing, collate_fn, reader.specimen, reader.digest)
    return TorchDataset(plan, collation, list(classes or ()) if named else [])


def as_dataset(dataset: Any) -> Dataset:
    """Wraps what a DataLoader would take. A list of numbers or paths is more likely a mistake."""
    if isinstance(dataset, Dataset):
        return dataset
    refusal = _refusal(dataset)
    if isinstance(dataset, list | tuple) and not any(
        isinstance(item, list | tuple | Mapping) or hasattr(item, "shape") for item in dataset[:1]
    ):
        refusal = "if its items are the samples, pass hr.from_torch(samples)"
    if refusal:
        raise ArgumentError(
            "Loader takes a headrace Dataset, such as read_parquet's, or one of PyTorch's, not a "
            f"{type(dataset).__qualname__}: {refusal}"
        )
    return from_torch(dataset)


class TorchDataset(Dataset):
    """Its rows are samples of any type. `limit`, `split`, `repeat`, `cache`, `filter` and `concat`
    keep them so. `map` takes a sample and returns a dict, and so makes a dataset of columns."""

    def __init__(self, plan: _native.Dataset, collation: "Collation", classes: list[str]) -> None:
        super().__init__(plan)
        self._collation = collation
        self._classes = classes

    def __getitem__(self, index: Any) -> Any:
        """Reads one sample, or a slice as a batch whose column "sample" lists them."""
        read = Dataset(self._plan)[index]
        if isinstance(read, Batch):
            return self._listed(read)
        return self._collation.packing.sample_of(read)

    def __iter__(self) -> Iterator[Any]:
        return map(self._collation.packing.sample_of, Dataset(self._plan))

    def head(self, rows: int = 5) -> Batch:
        """Reads the first samples, as the column "sample". It passes over bad ones."""
        return self._listed(super().head(rows))

    @property
    def classes(self) -> list[str]:
        """Those of the wrapped dataset, if it has that attribute."""
        return list(self._classes)

    def map(self, function: Callable[[Any], Mapping[str, Any]], **options: Any) -> Dataset:
        return super().map(self._on_samples(function), **options)

    def map_batches(self, *_arguments: Any, **_options: Any) -> Dataset:
        raise _no_columns()

    def preview(self, *_arguments: Any, **_options: Any) -> NoReturn:
        raise _no_columns()

    def write_parquet(self, *_arguments: Any, **_options: Any) -> NoReturn:
        raise _no_columns()

    def filter(self, test: Any, **options: Any) -> "TorchDataset":
        if not callable(test) or options.get("columns") is not None:
            raise _no_columns()
        return self._over(super().filter(self._on_samples(test), **options)._plan)

    def _with(self, verb: str, /, **given: Any) -> "TorchDataset":
        if verb not in _ROW_VERBS:
            raise _no_columns()
        return self._over(self._plan.apply(verb, given))

    def _over(self, plan: _native.Dataset) -> "TorchDataset":
        return TorchDataset(plan, self._collation, self._classes)

    def _on_samples(self, function: Any) -> Any:
        packing = self._collation.packing
        return partial(_call_on_sample, packing, function) if callable(function) else function

    def _listed(self, columns: Batch) -> Batch:
        samples = {_SAMPLE: self._collation.packing.unpack(columns)}
        listed = columns.copy()
        listed.clear()
        listed.update(samples)
        return listed

    def _reduce_for_host(self, leases: list[object]) -> tuple[Any, ...]:
        return _rewrap, (Dataset(self._plan), self._collation, self._classes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Like a mapped function, `collate_fn` travels by value under any pickler."""
        return _unpickle, (_pickling.dumps(self._reduce_for_host([])[1]),)

    def __repr__(self) -> str:
        return f"TorchDataset({len(self):,} samples)"


def join_datasets(
    verb: str, parts: Sequence[Any], join: Callable[[list[_native.Dataset]], _native.Dataset]
) -> Dataset:
    """Calls `join` with the parts' plans. If the samples of `from_torch` travel in different
    columns, they are pickled whole instead."""
    for part in parts:
        if not isinstance(part, Dataset):
            raise ArgumentError(f"{verb} takes headrace Datasets, not a {type(part).__qualname__}")
    wrapped = [part for part in parts if isinstance(part, TorchDataset)]
    if not wrapped:
        return Dataset(join([part._plan for part in parts]))
    if len(wrapped) < len(parts):
        raise ArgumentError(
            f"{verb} cannot join the samples of from_torch with rows of columns; give the samples "
            "the same columns with map(lambda sample: {...})"
        )
    from headrace.samples._packing import PICKLED, common_packing

    filled = [part for part in wrapped if len(part)] or wrapped[:1]
    first = filled[0]._collation
    if any(part._collation.collate_fn != first.collate_fn for part in filled):
        raise ArgumentError(f"{verb} needs the same collate_fn in every from_torch")
    packing = common_packing([part._collation.packing for part in filled])
    plans = [
        part._plan
        if part._collation.packing.layout == packing.layout
        else part.map(packing.pickled_row, schema={PICKLED: bytes}, random=False)._plan
        for part in filled
    ]
    if verb == "mix" and len(filled) < len(parts):
        raise ArgumentError("a source of the mix has no samples; leave it out")
    classes = filled[0].classes if all(it.classes == filled[0].classes for it in filled) else []
    return TorchDataset(join(plans), dataclasses.replace(first, packing=packing), classes)


def _refusal(dataset: Any) -> str | None:
    data = sys.modules.get("torch.utils.data")
    kind = type(dataset)
    indexed = hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    if data is not None and isinstance(dataset, data.DataLoader):
        return "pass its .dataset, and its collate_fn if it has one of your own"
    if (data is not None and isinstance(dataset, data.IterableDataset)) or (
        not indexed and hasattr(kind, "__iter__")
    ):
        return (
            "an IterableDataset or other stream cannot give sample i, which exact sharding and "
            "resuming need. Give it __len__ and __getitem__ instead, or read its files with a "
            "reader such as read_webdataset or read_json"
        )
    if isinstance(dataset, Dataset):
        return "it is a headrace Dataset already"
    if isinstance(dataset, str | bytes):
        return "for files, use a reader such as read_parquet"
    if hasattr(kind, "__arrow_c_stream__") and not hasattr(kind, "__getitems__"):
        return "for a table, use from_arrow"
    if isinstance(dataset, dict) and 0 not in dataset:
        return "for a dict of arrays, use from_numpy; of a dict of splits, pass one"
    return None if indexed else "it needs __len__ and __getitem__"


def _no_columns() -> ArgumentError:
    return ArgumentError(
        "the rows of from_torch are samples, which have no columns; make some with "
        "map(lambda sample: {'image': sample[0], 'label': sample[1]})"
    )


def _call_on_sample(packing: "Packing", function: Callable[[Any], Any], row: dict[str, Any]) -> Any:
    return function(packing.sample_of(row))


def _rewrap(rows: Dataset, collation: "Collation", classes: list[str]) -> TorchDataset:
    return TorchDataset(rows._plan, collation, classes)


def _unpickle(pickled: bytes) -> TorchDataset:
    return _rewrap(*pickle.loads(pickled))
