"""One attempt's looks at the user's frames, and the warnings and hints that come of them."""

from collections.abc import Hashable
from contextlib import AbstractContextManager
from types import FrameType
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader

from headrace._private_torch import count_collectives
from headrace.train._hazards import messages, misplaced_calls, ranks
from headrace.train._hazards.baseline import Baseline, changes_from_constants
from headrace.train._hazards.call_stack import Frame, look_at
from headrace.train._hazards.carried_state import Turn, WhatIf
from headrace.train._hazards.derived_values import derived_among
from headrace.train._hazards.inventory import Entry, take_inventory
from headrace.train._hazards.loops import Loop, Loops
from headrace.train._hazards.saved_state import saved_ids
from headrace.train._hazards.shards import showing_shards
from headrace.train._hazards.weight_copies import copies_among

if TYPE_CHECKING:
    from headrace.train.context import Context


class Inspection:
    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx
        self._native = ctx._native
        self._ranks_per_slice = ctx._native.ranks_per_slice
        self._baselines: dict[Turn, dict[Hashable, Baseline]] = {"step": {}, "epoch": {}}
        self._judged: set[Hashable] = set()
        self._told: set[str] = set()
        self._early_copies: set[Any] | None = None
        """The copies of weights that existed at `attach`, if this attempt has looked for them."""
        self._collectives = 0
        self._optimizer_names: set[str] = set()

    def check_data(self) -> None:
        for name, loader in self._ctx.data.items():
            if not isinstance(loader, DataLoader):
                continue
            if self._same_rows(name, loader):
                self._native.warn(messages.unsharded_data(name))
            elif self._splits_slices(loader):
                self._native.warn(messages.split_slice(f"data['{name}'] is", self._ranks_per_slice))

    def note_copies(self, frames: list[FrameType]) -> None:
        stack, attached = look_at(frames), self._attached_ids()
        self._optimizer_names = misplaced_calls.optimizer_names(stack, attached, are=True)
        entries = take_inventory(stack, attached)
        self._early_copies = set(copies_among(entries.values(), self._attached()).values())

    def advise_on_epochs(self, frames: list[FrameType]) -> list[str]:
        """Returns the names of the hints that the engine needs for this loop over epochs."""
        around = self._loops(look_at(frames)).around
        return ["redo_last_epoch"] if around and around[-1].is_read_after() else []

    def advise_on_step(self, frames: list[FrameType]) -> list[str]:
        """Returns the names of the hints that the engine needs for the loop around this step."""
        loops = self._loops(stack := look_at(frames))
        epochs, loop = loops.for_step()
        if loop is None:
            return []
        self._check_rows(loop)
        attachment = self._ctx._attachment
        averages = self._has_several_slices()
        if attachment is not None:
            averages = attachment.accumulates() or (
                averages and not attachment.reduces_in_backward()
            )
        if averages and (at := misplaced_calls.clipping_before_sync(stack, loop)):
            self._native.warn(messages.early_clipping(at, bool(attachment and attachment.sharded)))
        hints = ["redo_last_step"] if loop.is_read_after() else []
        draws = loops.foreign_draws(loop)
        if kept := [it for it in draws if epochs is None or not loops.is_made_in(it, epochs)]:
            self._native.warn(messages.restarting_iterator(kept[0].expr.path, loop.where))
        elif draws or loops.restarts(loop):
            if epochs is not None:
                if misplaced_calls.shuffles_by_own_generator(loop, epochs, loops.attached):
                    self._native.warn(messages.own_generator(loop.where))
                return [*hints, "recover_by_epochs"]
            self._native.warn(messages.restarting_loop(loop.where))
        return hints

    def compare(self, frames: list[FrameType], turn: Turn) -> None:
        """Warns of what has changed since the last look from the same loop, if it matters."""
        stack = look_at(frames)
        with self._showing_shards(stack):
            self._compare(stack, turn)

    def _compare(self, stack: list[Frame], turn: Turn) -> None:
        loops = self._loops(stack)
        epochs, loop = loops.for_step()
        if (loop := loop if turn == "step" else epochs) is None:
            return
        site = turn, loop.frame.flow, loop.body
        stack[0].variables["ctx.config"] = self._ctx.config
        entries = take_inventory(stack, loops.attached)
        what_if = WhatIf(stack, loops, loop, turn, entries.values())
        before = self._baselines[turn].get(site)
        self._baselines[turn][site] = Baseline(entries)
        changes = before.changes(entries, loop) if before else {}
        if site not in self._judged:
            self._judged.add(site)
            changes = changes_from_constants(entries, loop)
            self._check_copies(what_if, loop, entries)
            if counter := what_if.counter():
                self._native.warn(messages.counter(counter[0], turn, loop.where, counter[1]))
        if turn == "step":
            self._check_derived(what_if, loop, entries, site)
        unattached = misplaced_calls.optimizer_names(stack, loops.attached, are=False)
        for name in sorted(unattached & self._optimizer_names):
            self._native.warn(messages.new_optimizer(name))
        paths = {(site, entry.path) for entry in changes if entry.path not in self._told}
        if not paths <= self._judged:
            self._judged |= paths
            self._tell(list(what_if.carried(changes, replayed=epochs is None)), turn)

    def forget_steps(self) -> None:
        """What changes between two epochs is not carried from step to step."""
        self._baselines["step"].clear()

    def check_own_update(
        self, frames: list[FrameType], optimizer: torch.optim.Optimizer, first: bool
    ) -> None:
        """For the first two steps of an optimiser, in a function that has attached nothing."""
        stack = look_at(frames)
        before, self._collectives = self._collectives, count_collectives()
        if first:
            if loop := self._loops(stack).for_step()[1]:
                self._check_rows(loop)
            return
        # Ranks that talk in every step may hold different shards of a model.
        if before == self._collectives and not ranks.averages_weights(stack):
            same = ranks.same_on_two_ranks(self._native, "weights", ranks.weights_of(optimizer))
            if same is False:
                self._native.warn(messages.DRIFT)

    def _check_rows(self, loop: Loop) -> None:
        given = any(isinstance(it, DataLoader) for it in self._ctx.data.values())
        if given or self._ctx.world_size == 1:
            return
        if (loader := ranks.loader_in(loop)) is None:
            return
        if self._same_rows(loop.where, loader):
            self._native.warn(messages.unsharded_loop(loop.where))
        elif self._splits_slices(loader):
            subject = f"{loop.where}: this loop trains on"
            self._native.warn(messages.split_slice(subject, self._ranks_per_slice))

    def _same_rows(self, topic: str, loader: DataLoader[Any]) -> bool:
        """Compares the first ranks of the first two slices."""
        second = self._ranks_per_slice
        if not self._has_several_slices() or self._ctx.rank not in (0, second):
            return False
        if (rows := ranks.rows_of(loader)) is None:
            return False
        return bool(ranks.same_on_two_ranks(self._native, f"rows/{topic}", rows, second))

    def _splits_slices(self, loader: DataLoader[Any]) -> bool:
        return self._ranks_per_slice > 1 and ranks.splits_by_rank(loader, self._ctx.world_size)

    def _has_several_slices(self) -> bool:
        return self._ctx.world_size > self._ranks_per_slice

    def _showing_shards(self, stack: list[Frame]) -> AbstractContextManager[None]:
        """A variable may hold one layer, whose parameters a module around it gathers."""
        variables = [it for frame in stack for it in frame.variables.values()]
        return showing_shards([*self._attached(), *variables])

    def _check_copies(self, what_if: WhatIf, loop: Loop, entries: dict[str, Entry]) -> None:
        if self._early_copies is None:
            return
        copies = copies_among(entries.values(), self._attached())
        late = [entry for entry, mark in copies.items() if mark not in self._early_copies]
        for entry in what_if.used(late):
            name = entry.path.partition("[")[0]
            if name not in self._told:
                self._told.add(name)
                self._native.warn(messages.copy(name, loop.where))

    def _check_derived(
        self, what_if: WhatIf, loop: Loop, entries: dict[str, Entry], site: Hashable
    ) -> None:
        unjudged = [it for it in entries.values() if (site, "derived", it.path) not in self._judged]
        suspects = derived_among(unjudged, loop, self._attached())
        self._judged.update((site, "derived", it.path) for it in suspects)
        for entry, result in what_if.used(suspects).items():
            if entry.path not in self._told:
                self._told.add(entry.path)
                self._native.warn(messages.derived(entry.path, loop.where, result))

    def _tell(self, findings: list[tuple[Entry, str, str]], turn: Turn) -> None:
        groups: dict[Entry, list[tuple[Entry, str, str]]] = {}
        for finding in sorted(findings, key=lambda it: it[0].path):
            if self._told.isdisjoint(it.path for it in finding[0].lineage()):
                self._told.add(finding[0].path)
                groups.setdefault(finding[0].parent or finding[0], []).append(finding)
        for group in groups.values():
            entry, where, result = group[0]
            in_attached = entry.is_attached(self._attached_ids())
            self._native.warn(
                messages.carried([it[0] for it in group], turn, where, result, in_attached)
            )

    def _loops(self, stack: list[Frame]) -> Loops:
        return Loops(stack, self._ctx, self._attached_ids())

    def _attached(self) -> list[Any]:
        attachment = self._ctx._attachment
        return list(attachment.objects.values()) if attachment else []

    def _attached_ids(self) -> set[int]:
        return saved_ids(self._attached())
