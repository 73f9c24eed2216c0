"""Makes a DataLoader's batch of the columns that a loader gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import default_collate

from headrace import _native
from headrace._tensor_output import TensorOutput
from headrace._torch import Take
from headrace.batch import Batch
from headrace.errors import DataError
from headrace.mapping import _generators
from headrace.samples import _structure
from headrace.samples._packing import Packing

_UNEQUAL = "Make them tensors of one size, or pass hr.from_torch(dataset, collate_fn=...)"
_WRONG_COLLATE = (
    "The Loader's collate= gets the batch that default_collate has made. A function of a list of "
    "samples, as a DataLoader takes, goes in hr.Loader(hr.from_torch(dataset, collate_fn=...))"
)


@dataclass(frozen=True)
class Collation:
    """What a loader needs to know of a wrapped dataset, beside its plan."""

    packing: Packing
    collate_fn: Callable[[list[Any]], Any] | None
    specimen: bytes | None
    """The pickle of a sample, which shows the form of a batch without rows."""

    digest: int
    """Of the first samples, which tells new data from the same data wrapped again."""


class SampleOutput(TensorOutput):
    """Without a `collate_fn` the array columns are the batch's tensors, and so are pinned and
    copied ahead as any columns are. All other tensors are placed once they have been collated."""

    def __init__(
        self,
        collation: Collation,
        device: Any,
        pin_memory: bool,
        as_numpy: bool,
        then: Callable[[Any], Any] | None,
    ) -> None:
        """`then` is the loader's `collate`."""
        super().__init__(device, pin_memory, normalize_on_device=False, dtypes={})
        self._packing = collation.packing
        self._collate_fn = collation.collate_fn
        self._specimen = collation.specimen
        self._as_numpy = as_numpy
        self._then = then

    def shortcut(self, source: _native.Pass, loader: _native.Loader) -> None:
        return None

    def wrap(self, take: Take, loader: _native.Loader) -> Take:
        places = self._copies() and self._collate_fn is None and not self._as_numpy
        return super().wrap(take, loader) if places else take

    def collate(self, columns: Batch) -> Any:
        batch = self._collated(columns) if columns.rows else self._placed(self._empty_batch())
        if self._as_numpy:
            batch = _structure.converted(batch, lambda it: it.numpy(), "numpy")
        return batch if self._then is None else self._then(batch)

    def _collated(self, columns: Batch) -> Any:
        packing = self._packing
        rests = packing.rests(columns)
        if self._collate_fn is not None:
            return self._placed(self._collate_fn(packing.samples(columns, rests)))
        tensors = [_as_tensor(columns[it.name]) for it in packing.arrays]
        if rests is not None and set(map(type, rests)) != {tuple}:
            for it, tensor in zip(packing.arrays, tensors, strict=True):
                columns[it.name] = tensor.numpy(force=True)
            return self._default_collate(packing.samples(columns, rests), columns)
        others = zip(*rests or (), strict=True)
        return packing.layout.batch(
            iter(tensors), lambda kind: self._default_collate(kind(next(others)), columns), list
        )

    def _default_collate(self, values: Sequence[Any], columns: Batch) -> Any:
        try:
            batch = default_collate(values)  # type: ignore[arg-type]
        except (RuntimeError, TypeError, KeyError) as error:
            ids = columns.ids.tolist()
            raise DataError(
                f"default_collate cannot join the samples {str(ids[:8])[1:-1]}"
                f"{' and others' if ids[8:] else ''}: {error}. "
                + (_UNEQUAL if self._then is None else _WRONG_COLLATE)
            ) from error
        return self._placed(batch)

    def _empty_batch(self) -> Any:
        """Few functions can collate an empty list, so it is derived from two that have rows."""
        assert self._specimen is not None
        collate, load = self._collate_fn or default_collate, self._packing.codec.loads
        with _generators.borrowed():
            one, two = (collate([load(self._specimen) for _ in range(rows)]) for rows in (1, 2))
        return _structure.emptied(one, two)

    def _placed(self, batch: Any) -> Any:
        if self._pin_memory:
            batch = _structure.converted(batch, lambda it: it.pin_memory(), "pin_memory")
        if self.device.type == "cpu" or self._as_numpy:
            return batch
        return _structure.converted(batch, self._moved, "to")

    def _moved(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.to(self.device, non_blocking=self._pin_memory)
        return value.to(self.device)


def _as_tensor(column: Any) -> torch.Tensor:
    """`torch.as_tensor` would heed the default device."""
    return column if isinstance(column, torch.Tensor) else torch.from_numpy(column)
