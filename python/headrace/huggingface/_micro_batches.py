"""Cuts a process's slice of each step into the batches that fit its device."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from accelerate.data_loader import DataLoaderStateMixin
from accelerate.state import GradientState

from headrace.batch import Batch
from headrace.huggingface._collation import Collation
from headrace.loader import Loader
from headrace.mapping import _generators


class MicroBatch(dict[str, Any]):
    """The inputs of one forward pass."""

    rows: int = 0
    """The rows that count. With none, it holds a copy of a row, so that the process keeps pace."""

    items_in_loss: int = 0
    """What its loss is the mean over, such as tokens."""

    weight: float = 0.0
    """The factor of its mean loss in training."""


class MicroBatches(DataLoaderStateMixin):  # type: ignore[misc]
    """What the Trainer takes for a DataLoader. A step of the loader is one of the optimizer, so the
    cursor fits any world size and accumulation. Nothing is taken from the loader ahead of use."""

    def __init__(self, loader: Loader, batch_size: int, collation: Collation, seed: int) -> None:
        """The loader must pad uneven slices. `batch_size` is the most rows in a forward pass."""
        self.loader = loader
        self.dataset = loader.dataset
        self.batch_size = batch_size
        self.gradient_state = GradientState()
        self.collation = collation
        self._seed = seed

    def passes_for(self, global_rows: int) -> int:
        """The forward passes that each process makes in a step of so many rows."""
        return -(-global_rows // (self.loader.world_size * self.batch_size))

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def __len__(self) -> int:
        size = self.loader.global_batch_size
        whole, rest = divmod(len(self.dataset), size)
        return whole * self.passes_for(size) + self.passes_for(0 if self.loader.drop_last else rest)

    def __iter__(self) -> Iterator[MicroBatch]:
        epoch, steps = self.loader.epoch, len(self.loader)
        # Accelerate learns by this which batch is the last, and `batch_eval_metrics` asks it.
        self.begin()
        try:
            for batch in self.loader:
                passes = self.passes_for(batch.global_rows)
                for index in range(passes):
                    self.end_of_dataloader = (batch.step, index) == (steps - 1, passes - 1)
                    yield self._cut(batch, epoch, index)
        finally:
            self.end()

    def _cut(self, batch: Batch, epoch: int, index: int) -> MicroBatch:
        first = index * self.batch_size
        rows = max(min(batch.rows - batch.added_rows - first, self.batch_size), 0)
        taken = slice(first, first + rows) if rows else slice(1)
        # The Trainer restores the generators only after it has fetched a resumed run's first step,
        # so a collator that draws, as for masked language modelling, gets seeds of its own.
        seed = hash((self._seed, epoch, batch.step, self.loader.rank, index))
        with _generators.borrowed():
            inputs = MicroBatch(
                _generators.seeded(seed, partial(self.collation.inputs, batch, taken))
            )
        inputs.rows, inputs.items_in_loss = rows, self.collation.count_items(inputs, rows)
        return inputs
