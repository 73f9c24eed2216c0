"""Makes a worker's passes short, so that a function reaches the end of several epochs soon."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from headrace.dataset import Dataset
from headrace.loader import Loader
from headrace.train._check.trace import note_ranks_per_slice
from headrace.train._check.world_sizes import ranks_per_slice_of
from headrace.train._program import Data, named_data


@dataclass(frozen=True)
class Length:
    """The size of a rehearsal."""

    batches: int
    """The most batches in a pass."""
    epochs: int
    """The most epochs in a loop over `ctx.epochs`."""

    @property
    def steps(self) -> int:
        """The most steps in a loop that counts steps."""
        return self.batches * self.epochs

    def first_rows(self, dataset: Dataset, options: dict[str, Any], slices: int) -> Dataset:
        """`options` are the loader's. The last batch stays as short as in the whole dataset."""
        batch = options.get("global_batch_size") or options["batch_size"] * slices
        if isinstance(batch, list | tuple):
            batch = batch[0][1]
        rows = (self.batches - 1) * batch + (len(dataset) % batch or batch)
        return dataset.limit(rows) if rows < len(dataset) else dataset


class Observer(Protocol):
    def note_shortened(self, what: str) -> None: ...
    def foreign_pass(self, batches: Iterator[Any]) -> Iterator[Any]: ...


@dataclass(frozen=True)
class ShortData:
    """Stands in for `data`. Each loader gets the first rows of its dataset, so `len` stays true."""

    data: Data | Callable[[Any], Data]
    length: Length
    slices: int
    folder: Path

    def __call__(self, config: Any) -> dict[str, Any]:
        named = named_data(self.data(config) if callable(self.data) else self.data)
        note_ranks_per_slice(self.folder, ranks_per_slice_of(named))
        return {name: self._shorten(loader) for name, loader in named.items()}

    def _shorten(self, loader: Any) -> Any:
        if not isinstance(loader, Loader):
            return loader
        dataset = self.length.first_rows(loader.dataset, loader._given, self.slices)
        return loader if dataset is loader.dataset else ShortLoader(dataset, **loader._given)


class ShortLoader(Loader):
    """Its type says that it has only the first rows of the user's dataset."""


@contextlib.contextmanager
def short_foreign_loaders(length: Length, world_size: int, observer: Observer) -> Iterator[None]:
    """Shortens the loaders that the run does not manage: each of PyTorch's, and those of ours that
    the function makes. It changes their classes, which only a rehearsal's worker may do."""
    import torch
    from torch.utils.data import BatchSampler, DataLoader, IterableDataset

    limit = length.batches
    whole_pass, whole_length, make_loader = DataLoader.__iter__, DataLoader.__len__, Loader.__init__

    def starts_at_the_top(loader: Any) -> bool:
        """A sampler or a stream of the user's own may resume within a pass. Cutting it after so
        many batches would then move the end of that pass."""
        return (
            not isinstance(loader.dataset, IterableDataset)
            and type(loader.batch_sampler) in (BatchSampler, type(None))
            and type(loader.sampler).__module__.startswith("torch.")
        )

    def short_pass(loader: Any) -> Iterator[Any]:
        batches: Iterator[Any] = whole_pass(loader)
        if starts_at_the_top(loader) or not torch.is_grad_enabled():
            if not starts_at_the_top(loader) or whole_length(loader) > limit:
                observer.note_shortened(f"a DataLoader's batches after its first {limit}")
            batches = itertools.islice(batches, limit)
        return observer.foreign_pass(batches)

    def short_length(loader: Any) -> int:
        batches = whole_length(loader)
        return min(batches, limit) if starts_at_the_top(loader) else batches

    def make_short_loader(loader: Loader, dataset: Dataset, **options: Any) -> None:
        make_loader(loader, dataset, **options)
        slices = -(-world_size // loader.ranks_per_slice)
        if (first := length.first_rows(loader.dataset, options, slices)) is not loader.dataset:
            observer.note_shortened(f"a Loader's batches after its first {limit}")
            make_loader(loader, first, **options)

    with (
        _replaced(DataLoader, "__iter__", short_pass),
        _replaced(DataLoader, "__len__", short_length),
        _replaced(Loader, "__init__", make_short_loader),
    ):
        yield


@contextlib.contextmanager
def _replaced(owner: type, name: str, method: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, method)
    try:
        yield
    finally:
        setattr(owner, name, before)
