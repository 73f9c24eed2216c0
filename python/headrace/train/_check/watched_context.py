"""Puts a recorder between the user's context and the native one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headrace import _native
from headrace.train._check.entries import entries_of, showing_shards
from headrace.train._check.trace import RedoesEpochs
from headrace.train._managed_loader import ManagedLoader
from headrace.train.context import Context

if TYPE_CHECKING:
    from headrace.train._check.rehearsal import Recorder


def watch(context: Context, recorder: "Recorder") -> None:
    """Changes `context` in place, since the worker closes that object when the attempt ends."""
    native: Any = _WatchedNative(context._native, recorder)
    context._native = native
    for loader in context.data.values():
        if isinstance(loader, ManagedLoader):
            loader._context = native
    attach = context.attach

    def watched_attach(**objects: Any) -> None:
        attach(**objects)
        inner = context._attached("check").objects
        with showing_shards(inner.values()):
            names = entries_of(objects)
        hidden = {k: it for k, it in inner.items() if not any(name.startswith(k) for name in names)}
        recorder.note_attached({**objects, **hidden})
        recorder.at("start")

    vars(context).update(attach=watched_attach)


class _WatchedNative:
    def __init__(self, native: _native.Context, recorder: "Recorder") -> None:
        self._native = native
        self._recorder = recorder
        self._loaders: dict[int, str] = {}
        self._across_epochs: set[int] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._native, name)

    def recover_by_epochs(self) -> None:
        self._recorder.note(RedoesEpochs())
        self._native.recover_by_epochs()

    def next_epoch(self, count: int) -> int | None:
        epoch = self._native.next_epoch(self._recorder.fewer_epochs(count))
        self._recorder.at("loop end" if epoch is None else "epoch")
        return epoch

    def begin_pass(self, name: str, *options: Any) -> int:
        number = self._native.begin_pass(name, *options)
        self._loaders[number] = name
        return number

    def begin_batches(self, name: str, steps: int | None, *options: Any) -> int:
        steps = None if steps is None else self._recorder.fewer_steps(steps)
        number = self._native.begin_batches(name, steps, *options)
        self._loaders[number] = name
        self._across_epochs.add(number)
        return number

    def next(self, number: int) -> Any:
        batch = self._native.next(number)
        crosses_epochs = number in self._across_epochs
        if batch is None:
            self._recorder.note_pass_left(number)
            self._recorder.at("loop end" if crosses_epochs else "pass end", number)
            return None
        _, ids, _, _, batch_step, _ = batch
        if crosses_epochs and batch_step == 0:
            self._recorder.at("epoch", number)
        self._recorder.note_batch(number, [(self._loaders[number], row) for row in ids.tolist()])
        return batch

    def leave_pass(self, number: int) -> None:
        self._recorder.note_pass_left(number)
        self._native.leave_pass(number)

    def sync_gradients(self, rows: int | None) -> None:
        self._recorder.at("sync")
        self._native.sync_gradients(rows)

    def commit(self) -> None:
        self._recorder.at("update")
        self._native.commit()
        self._recorder.note_step()

    def report(self, metrics: dict[str, Any], save: bool, folder: bytes | None) -> None:
        self._recorder.at("report")
        if save:
            self._recorder.note_saved(None if folder is None else Path(os.fsdecode(folder)))
        self._native.report(metrics, save, folder)
        self._recorder.at("reported")
