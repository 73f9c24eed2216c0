"""The mapped function that turns indices into a dataset's samples."""

import contextlib
import io
import pickle
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from headrace import _native
from headrace._native import Kind
from headrace._torch import Step
from headrace.errors import ArgumentError, DataError
from headrace.mapping import _failures, _generators, _home_thread, _twin
from headrace.mapping._fields import ColumnType
from headrace.mapping._function import Function, Reply
from headrace.samples import _codec, _probe, _settings
from headrace.samples._codec import Codec
from headrace.samples._cross_check import CrossCheck
from headrace.samples._fetcher import Fetched, Fetcher
from headrace.samples._layout import Other, layout_of
from headrace.samples._packing import PICKLED, Packing


class Reader(Function):
    borrows: frozenset[str] = frozenset()
    """Its fetcher puts back those that the dataset draws from."""

    def __init__(self, dataset: Any, in_process: bool) -> None:
        """It fetches a few samples, from a copy of the dataset if one can be made."""
        super().__init__(dataset.__getitem__, by_row=True, in_process=in_process)
        self._dump = None
        try:
            self._dump = _codec.dump_dataset(dataset)
        except Exception as error:
            if not in_process:
                raise ArgumentError(_cannot_travel(dataset, error)) from error
        self._settings = _settings.capture(self._dump.named if self._dump else [])
        codec = Codec(self._dump.classes) if self._dump else Codec({}, learns=True)
        with _twin.closing_files(), _generators.borrowed():
            found = self._probe(dataset, codec)
        for text in found.warnings:
            _failures.warn(text)
        source = {"rows": found.rows, "fingerprint": found.fingerprint}
        self.indices = _native.read("SampleIndices", source | {"title": type(dataset).__name__})
        samples = [codec.loads(sample) for sample in found.samples.values()]
        self.specimen = next(iter(found.samples.values()), None)
        self.digest = zlib.crc32(b"".join(found.samples.values()))
        self._check = CrossCheck(found.samples) if found.repeatable else None
        self.fetcher = Fetcher(dataset, found.seeded, found.batched)
        self.packing = Packing(layout_of(samples) if samples else Other(), codec)
        cells = self.packing.pack(samples, {})[-1]
        cell_bytes = 1 + sum(map(len, cells)) // max(len(cells), 1)
        self.fields = [*self.packing.arrays, ColumnType(PICKLED, Kind.bytes, cell_bytes=cell_bytes)]

    def prepare(self, plan: _native.Dataset, in_process: bool) -> None:
        """Its columns are settled already."""

    def __call__(self, batch: Step, seeds: Sequence[int]) -> Reply:
        read = partial(self._read, batch[0]["index"].tolist(), seeds)
        return _home_thread.run(read) if self.in_process else read()

    def __getstate__(self) -> dict[str, Any]:
        if (dump := self._dump) is None:
            raise pickle.PicklingError("the dataset cannot be pickled")
        return {
            "dataset": dump.pickles,
            "named": dump.named,
            "settings": self._settings,
            "check": self._check,
            "layout": self.packing.codec.dumps(self.packing.layout),
            "seeded": sorted(self.fetcher.seeded),
            "batched": self.fetcher.batched,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state["settings"].apply()
        dataset, codec = _opened(pickle.Unpickler(io.BytesIO(state["dataset"])))
        self._check = state["check"]
        self.fetcher = Fetcher(dataset, set(state["seeded"]), state["batched"])
        self.packing = Packing(codec.loads(state["layout"]), codec)

    def _probe(self, dataset: Any, codec: Codec) -> _probe.Findings:
        twin = None
        # LMDB, for one, refuses to be opened twice in a process.
        with contextlib.suppress(Exception):
            twin = self._dump and _opened(_twin.TwinUnpickler(self._dump.pickles))
        if not self.in_process:
            return _probe.probe(*twin or (dataset, codec))
        # A dataset that stays here need not work as a copy.
        with contextlib.suppress(DataError):
            if twin:
                return _probe.probe(*twin)
        return _home_thread.run(partial(_probe.probe, dataset, codec))

    def _fetch(self, indices: list[int], seeds: Sequence[int]) -> Fetched:
        if self.in_process:
            return self.fetcher.fetch_beside_program(indices, seeds, self.packing.codec.differ)
        if self._check is not None:
            self._check.run_once(self.fetcher, self.packing.codec)
        return self.fetcher.fetch(indices, seeds)

    def _read(self, indices: list[int], seeds: Sequence[int]) -> Reply:
        samples, failures = self._fetch(indices, seeds)
        _raise_passing(indices, failures)
        columns = self.packing.pack(samples, failures)
        _raise_passing(indices, failures)
        return columns, {row: _failures.describe(error) for row, error in failures.items()}


def _opened(unpickler: pickle.Unpickler) -> tuple[Any, Codec]:
    return unpickler.load(), Codec(unpickler.load())


def _raise_passing(indices: list[int], failures: dict[int, Exception]) -> None:
    for row, error in failures.items():
        if _failures.may_pass(error):
            raise _failures.as_error(error, f"dataset's sample {indices[row]}") from error


def _cannot_travel(dataset: Any, error: Exception) -> str:
    culprit = ""
    for name, value in getattr(dataset, "__dict__", {}).items():
        try:
            _codec.dump_dataset(value)
        except Exception:
            culprit = f", because of its attribute '{name}'"
            break
    return (
        f"{type(dataset).__name__} cannot be sent to other processes{culprit} ({error}). Open such "
        "a handle in __getitem__, when it is first needed, and wrap the dataset before you index "
        "it; or pass hr.from_torch(dataset, processes=0) to read it in this process"
    )
