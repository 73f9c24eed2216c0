"""Decides when to inspect the training function, so that the inspections cost little."""

import inspect
import logging
import time
from collections import Counter
from collections.abc import Callable, Hashable
from types import FrameType
from typing import TYPE_CHECKING, Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from headrace.train._hazards import user_code
from headrace.train._hazards.call_stack import users_frames
from headrace.train._hazards.carried_state import Turn
from headrace.train._hazards.inspection import Inspection

if TYPE_CHECKING:
    from headrace.train.context import Context

_TIME_SHARES = {"step": 0.004, "epoch": 0.001}
"""Of the run's time, for looks beyond those that are due. A look at an epoch brings two more."""

_hints: dict[Hashable, list[str]] = {}
"""By the places of a call. They outlive an attempt, so that a recovery does not work them out."""


class Watch:
    """Its methods never raise: an inspection that fails is skipped."""

    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx
        self._inspection = Inspection(ctx)
        self._counts: Counter[Hashable] = Counter()
        self._sites: set[Hashable] = set()
        self._by_epochs = False
        self._owed = 0
        """The steps that are looked at in any case, as they follow a report or a new epoch."""
        self._next_look = {"step": 0.0, "epoch": 0.0}
        self._look_seconds = float("inf")
        self._optimizer = 0
        """The id of the first that is stepped without `attach`."""
        self._hook: Any = None

    def run(self, function: Callable[["Context"], Any]) -> Any:
        """Calls the training function. The frames below this one are the user's."""
        self._guarded(user_code.claim_package_of, function)
        self._guarded(self._inspection.check_data)
        if self._ctx.world_size > 1 and self._ctx.rank < 2:
            self._hook = register_optimizer_step_pre_hook(self._before_update)
        try:
            return function(self._ctx)
        finally:
            self._unhook()

    def after_attach(self) -> None:
        self._unhook()
        if self._ctx.rank == 0 and not self._ctx._native.resumed:
            self._guarded(self._inspection.note_copies, _frames())

    def before_epoch(self) -> None:
        """Call it whenever a loop asks `ctx.epochs` for an epoch."""
        if self._ctx._attachment is not None:
            self._guarded(self._before_epoch)

    def after_epochs(self) -> None:
        if self._ctx._attachment is not None and self._ctx.rank == 0 and self._counts["step"]:
            self._guarded(self._look, "epoch")

    def before_step(self) -> None:
        self._guarded(self._before_step)

    def after_report(self) -> None:
        if self._is_due("report"):
            self._owed = max(self._owed, 1)

    def _before_epoch(self) -> None:
        self._advise(self._inspection.advise_on_epochs)
        self._inspection.forget_steps()
        if self._ctx.rank == 0 and (self._is_due("epoch") or self._has_time("epoch")):
            self._owed = 2
            self._look("epoch")

    def _before_step(self) -> None:
        self._advise(self._inspection.advise_on_step)
        due = self._is_due("step") or self._owed > 0 or self._has_time("step")
        if due and self._ctx.rank == 0 and not self._by_epochs:
            self._owed -= 1
            self._look("step")

    def _advise(self, advise: Callable[[list[FrameType]], list[str]]) -> None:
        # All ranks get rank 0's hints, and after a recovery that one has them at hand.
        if self._ctx.rank > 0 and self._ctx._native.resumed:
            return
        frames = _frames()
        site = tuple((id(frame.f_code), frame.f_lasti) for frame in frames)
        if site in self._sites:
            return
        self._sites.add(site)
        places = tuple((frame.f_code, frame.f_lasti) for frame in frames)
        # Several workers need more checks than one, so their result also serves a lone survivor.
        key = self._ctx.world_size > 1 or (True, places) in _hints, places
        if key not in _hints or not self._ctx._native.resumed:
            _hints[key] = advise(frames)
        for hint in _hints[key]:
            self._by_epochs |= hint == "recover_by_epochs"
            getattr(self._ctx._native, hint)()

    def _is_due(self, event: str) -> bool:
        """True for the events 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
        self._counts[event] += 1
        count = self._counts[event]
        return count // (count & -count) in (1, 3)

    def _has_time(self, turn: Turn) -> bool:
        return time.monotonic() > self._next_look[turn]

    def _look(self, turn: Turn) -> None:
        # Nothing delays the first step after a recovery.
        if self._ctx._native.resumed and self._counts["step"] < 2:
            return
        start = time.thread_time()
        self._next_look[turn] = float("inf")
        self._inspection.compare(_frames(), turn)
        # An analysis makes a look slow only once.
        before, self._look_seconds = self._look_seconds, time.thread_time() - start
        pause = min(before, self._look_seconds) / _TIME_SHARES[turn]
        self._next_look[turn] = time.monotonic() + pause

    def _before_update(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        self._optimizer = self._optimizer or id(optimizer)
        if self._optimizer == id(optimizer) and self._counts["update"] < 2:
            self._counts["update"] += 1
            first = self._counts["update"] == 1
            self._guarded(self._inspection.check_own_update, _frames(), optimizer, first)

    def _unhook(self) -> None:
        if self._hook is not None:
            self._hook.remove()

    def _guarded(self, action: Callable[..., object], *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception:
            logging.getLogger(__name__).debug("an inspection failed", exc_info=True)


def _frames() -> list[FrameType]:
    return users_frames(inspect.currentframe(), Watch.run.__code__)
