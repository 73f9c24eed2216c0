"""The columns in which a dataset's samples travel."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from headrace._native import Kind
from headrace.mapping._fields import ColumnType, MisfitError
from headrace.samples._codec import Codec
from headrace.samples._layout import Layout, Other, Parts

PICKLED = "pickled"
"""The last column. A cell is empty if the arrays hold all of its sample. Otherwise it is the pickle
of a tuple with the sample's other parts, or of a list with a sample that has another layout."""


@dataclass(frozen=True)
class Packing:
    layout: Layout
    codec: Codec

    @cached_property
    def arrays(self) -> list[ColumnType]:
        columns = self.layout.columns("sample")
        return [ColumnType(name, Kind.array, it.dtype, it.shape) for name, it in columns]

    def pack(self, samples: Sequence[Any], failures: dict[int, Exception]) -> list[Any]:
        """Returns the columns as the binding takes them, and adds the rows that it cannot pack to
        `failures`."""
        rows = [row for row in range(len(samples)) if row not in failures]
        fitting, parts = rows, self._split([samples[row] for row in rows] if failures else samples)
        rests: dict[int, Any] = {}
        if parts is None:
            rests = {row: [samples[row]] for row in rows if not self._split([samples[row]])}
            fitting = [row for row in rows if row not in rests]
            parts = self._split([samples[row] for row in fitting]) or Parts([], [])
        rests.update(zip(fitting, zip(*parts.others, strict=True), strict=False))
        cells = [b""] * len(samples)
        for row, rest in rests.items():
            try:
                cells[row] = self.codec.dumps(rest)
            except Exception as error:  # Pillow reads a file only now, and it may be damaged.
                failures[row] = error
        arrays = parts.arrays
        if len(fitting) < len(samples):
            arrays = [np.zeros((len(samples), *it.shape), it.dtype) for it in self.arrays]
            for whole, some in zip(arrays, parts.arrays, strict=False):
                whole[fitting] = some
        return [*(np.ascontiguousarray(it).reshape(-1).view(np.uint8) for it in arrays), cells]

    def rests(self, columns: Mapping[str, Any]) -> list[Any] | None:
        """Returns what each row has pickled, or None if no row has."""
        cells = columns[PICKLED]
        return [self.codec.loads(cell) if cell else () for cell in cells] if any(cells) else None

    def samples(self, columns: Mapping[str, Any], rests: list[Any] | None) -> list[Any]:
        """Takes NumPy columns. The samples share their memory."""
        arrays = [columns[it.name] for it in self.arrays]
        if rests is None:
            return self._joined(arrays, []) if columns[PICKLED] else []
        fitting = [row for row, rest in enumerate(rests) if type(rest) is tuple]
        if len(fitting) == len(rests):
            return self._joined(arrays, rests)
        arrays = [array[fitting] for array in arrays]
        joined = iter(self._joined(arrays, [rests[row] for row in fitting]) if fitting else ())
        return [next(joined) if type(rest) is tuple else rest[0] for rest in rests]

    def unpack(self, columns: Mapping[str, Any]) -> list[Any]:
        return self.samples(columns, self.rests(columns))

    def sample_of(self, row: Mapping[str, Any]) -> Any:
        columns = {name: [it] if name == PICKLED else np.array([it]) for name, it in row.items()}
        return self.unpack(columns)[0]

    def pickled_row(self, sample: Any) -> dict[str, bytes]:
        """Returns the row that holds a sample if the layout is `Other`."""
        return {PICKLED: self.codec.dumps([sample])}

    def _joined(self, arrays: list[Any], rests: list[Any]) -> list[Any]:
        return list(self.layout.samples(iter(arrays), zip(*rests, strict=True)))

    def _split(self, samples: Sequence[Any]) -> Parts | None:
        parts = Parts([], [])
        try:
            self.layout.split(samples, parts)
        except MisfitError:
            return None
        return parts


def common_packing(packings: Sequence[Packing]) -> Packing:
    layout = packings[0].layout
    classes = ChainMap(*(it.codec.classes for it in packings))
    return Packing(
        layout if all(it.layout == layout for it in packings) else Other(), Codec(classes)
    )
