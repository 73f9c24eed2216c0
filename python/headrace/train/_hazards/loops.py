"""Finds the loops around a step, and whether a recovery restores their positions."""

import enum
import gc
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FrameType, GeneratorType
from typing import Any

import torch

from headrace.loader import Loader
from headrace.train._hazards.bytecode import Statement
from headrace.train._hazards.call_stack import Frame, Source
from headrace.train._hazards.control_flow import flow_of
from headrace.train._hazards.user_code import MISSING, attributes_of, is_a, is_users, users_function
from headrace.train._managed_loader import ManagedLoader

_BATCHES = (list, torch.utils.data.DataLoader, Loader)
_MADE_AHEAD = {"list", "tuple", "sorted", "reversed", "cycle", "range", "DataLoader"}


class Feed(enum.Flag):
    """What an iterable takes its items from."""

    NOTHING = 0
    EPOCHS = enum.auto()
    RESTORED = enum.auto()
    """A loader of the run, or an attached one."""
    FOREIGN = enum.auto()
    """An iterator that starts again after a recovery."""


@dataclass(frozen=True)
class Loop:
    frame: Frame
    body: range

    @property
    def head(self) -> Statement:
        return self.frame.flow.statements[self.body.start]

    @property
    def iterable(self) -> Source:
        return Source(self.frame, self.body.start, self.head.value)

    @property
    def where(self) -> str:
        return self.frame.where(self.body.start)

    def is_read_after(self) -> bool:
        """Whether a variable or an attribute that the loop assigns is read after it."""
        assigned = {path for index in self.body for path in self._paths(index, written=True)}
        assigned = {path for path in assigned if path and not path.startswith(".")}
        return self.frame.flow.is_read_after(self.body, assigned, self._paths)

    def _paths(self, index: int, written: bool = False) -> set[str]:
        """Those that a statement reads or writes, itself or through the methods that it calls."""
        statement = self.frame.flow.statements[index]
        paths = {statement.writes} if written else set(statement.reads)
        for callee in (call.parts[0] for call in statement.calls):
            found = callee.kind == "attr" and users_function(self.frame.value(callee))
            if found and found[1]:
                code = found[0].__code__
                own = f"{code.co_varnames[0]}."
                for inner in flow_of(code).statements:
                    used = [
                        it
                        for it in ([inner.writes] if written else inner.reads)
                        if it.startswith(own)
                    ]
                    paths.update(f"{callee.parts[0].path}.{it.removeprefix(own)}" for it in used)
        return paths

    def draws(self) -> list[Source]:
        """The iterators that the body calls `next` on."""
        return [
            Source(self.frame, index, expr.parts[1])
            for index in self.body
            for expr in self.frame.flow.statements[index].calls
            if expr.name == "next" and len(expr.parts) > 1
        ]


class Loops:
    """The loops that the user's frames are in."""

    def __init__(self, stack: list[Frame], ctx: Any, attached: Collection[int]) -> None:
        self.ctx = ctx
        self.attached = attached
        self._stack = stack
        self.around = [
            Loop(frame, body) for frame in stack for body in frame.flow.loops if frame.index in body
        ]

    def for_step(self) -> tuple[Loop | None, Loop | None]:
        """The loop over `ctx.epochs`, and the loop within it that drives the steps."""
        driver = restored = None
        for loop in reversed(self.around):
            feed = self._feed_of(loop)
            if Feed.EPOCHS in feed:
                return loop, restored or driver
            if Feed.RESTORED in feed or any(Feed.RESTORED in self.feed(it) for it in loop.draws()):
                restored = restored or loop
            driver = driver or loop
        return None, restored or driver

    def skips_items(self, loop: Loop) -> bool:
        """Whether, after a recovery, the iterable leaves out the items of the finished turns."""
        if loop.head.kind != "for":
            return False
        return Feed.FOREIGN not in self._feed_of(loop) or self.follows_run(loop.iterable)

    def restarts(self, loop: Loop) -> bool:
        """Whether the loop would repeat steps after a recovery."""
        if self.skips_items(loop):
            return False
        flow = loop.frame.flow
        for index in flow.all_guards(loop.frame.index):
            test = Source(loop.frame, index, flow.statements[index].value)
            if index not in loop.body or (index == loop.body.start and loop.head.kind == "for"):
                continue
            # A step limit ends a `while` loop. A `for` loop must skip the items that it has had.
            skips = not flow.leaves_loop(index) and any(
                it.expr is loop.head.target for it in test.ancestry()
            )
            counts = loop.head.kind != "for" or loop.head.value.name == "count"
            if (skips or counts) and self.follows_run(test):
                return False
        return True

    def foreign_draws(self, loop: Loop) -> list[Source]:
        """The iterators over batches that the loop takes from, and that no recovery restores."""
        return [
            source
            for source in loop.draws()
            if is_a(source.value, Iterator)
            and self.feed(source) == Feed.FOREIGN
            and any(
                is_a(it.value, _BATCHES) or it.expr.name == "DataLoader" for it in source.ancestry()
            )
            and not self.follows_run(source)
        ]

    def is_made_in(self, source: Source, loop: Loop) -> bool:
        if earlier := source.definitions():
            return any(self.is_made_in(it, loop) for it in earlier)
        if source.frame is loop.frame:
            return source.index in loop.body
        return (
            source.expr.kind == "call"
            and source.frame in self._stack[self._stack.index(loop.frame) :]
        )

    def follows_run(self, source: Source, counters: Collection[str] = ("steps", "rows")) -> bool:
        """Whether a value comes from the run's counters or from attached numbers, or was advanced
        by them as in `for _ in range(ctx.steps): next(batches)`."""
        for origin in source.ancestry():
            if self._is_restored_number(origin, counters):
                return True
        return any(
            self._is_restored_number(it, counters)
            for use in _advances(source)
            for it in use.ancestry()
        )

    def _is_restored_number(self, source: Source, counters: Collection[str]) -> bool:
        if source.expr.kind not in ("attr", "item"):
            return False
        owner = source.frame.value(source.expr.parts[0])
        if owner is self.ctx:
            return source.expr.name in counters
        if id(owner) not in self.attached or is_a(owner, torch.nn.Module | torch.optim.Optimizer):
            return False
        return is_a(source.value, int | float | list)

    def _feed_of(self, loop: Loop) -> Feed:
        if loop.head.kind != "for":
            return Feed.NOTHING
        feed, site = self.feed(loop.iterable), (loop.frame.flow.code, loop.head.offset)
        loaders = (it for it in self.ctx.data.values() if is_a(it, ManagedLoader))
        # The code may hide a loader that this very loop has been seen to ask.
        asks = feed == Feed.FOREIGN and any(site in it._sites for it in loaders)
        return Feed.RESTORED if asks else feed

    def feed(self, source: Source, depth: int = 8) -> Feed:
        expr, value = source.expr, source.value
        if depth == 0 or value is None or is_a(value, str | int | float):
            return Feed.NOTHING
        if is_a(value, ManagedLoader) or id(value) in self.attached:
            return Feed.RESTORED
        if is_a(value, list | tuple | range | torch.utils.data.DataLoader):
            return Feed.FOREIGN
        if expr.kind == "call":
            return self._feed_of_call(source, depth - 1)
        earlier = (
            [*map(source.part, expr.parts[:-1])] if expr.kind == "either" else source.definitions()
        )
        if earlier and (feed := self._any(earlier, depth - 1)):
            return feed
        if (
            value is MISSING
            and expr.kind == "item"
            and source.part(expr.parts[0]).value is self.ctx.data
        ):
            return Feed.RESTORED
        return self._feed_within(value, 3) or Feed.FOREIGN

    def _feed_of_call(self, source: Source, depth: int) -> Feed:
        callee, *given = map(source.part, source.expr.parts)
        name = source.expr.name
        if callee.expr.kind == "attr" and callee.part(callee.expr.parts[0]).value is self.ctx:
            return {"epochs": Feed.EPOCHS, "batches": Feed.RESTORED}.get(name, Feed.FOREIGN)
        if name in _MADE_AHEAD or name == "len":
            return Feed.FOREIGN
        if name in ("zip", "islice", "chain"):
            return self._any(given, depth) | (Feed.FOREIGN if name == "islice" else Feed.NOTHING)
        # Anything else is taken to pass on the items of the loader that it is given.
        if (
            callee.expr.kind == "attr"
            and id(callee.part(callee.expr.parts[0]).value) not in self.attached
        ):
            given.append(callee.part(callee.expr.parts[0]))
        feeds = [self.feed(it, depth) for it in source.results() or given]
        return next((it for it in feeds if it & ~Feed.FOREIGN), Feed.FOREIGN)

    def _any(self, sources: list[Source], depth: int) -> Feed:
        feed = Feed.NOTHING
        for source in sources:
            feed |= self.feed(source, depth)
        return feed

    def _feed_within(self, value: Any, depth: int) -> Feed:
        """Looks into an iterator or a wrapper whose making is out of sight."""
        if is_a(value, ManagedLoader):
            return Feed.RESTORED
        if is_a(value, GeneratorType) and value.gi_frame is not None:
            if value.gi_frame.f_globals.get("__name__", "").startswith("headrace.train"):
                return Feed.EPOCHS if value.__name__ == "epochs" else Feed.RESTORED
        elif depth == 0 or value is self.ctx:
            return Feed.NOTHING
        if is_a(value, Iterator | tuple | FrameType) and not is_users(type(value)):
            inner = gc.get_referents(value)[:32]
        else:
            inner = list(attributes_of(value).values()) if hasattr(type(value), "__iter__") else []
        return next(filter(None, (self._feed_within(it, depth - 1) for it in inner)), Feed.NOTHING)


def _advances(source: Source) -> Iterator[Source]:
    """The earlier calls that involve a variable, and the loops that only repeat such calls."""
    flow, path = source.frame.flow, source.expr.path
    for index, statement in enumerate(flow.statements[: source.index] if path else ()):
        call = statement.value
        if statement.kind == "run" and call.kind == "call" and path in statement.reads:
            heads = [it.start for it in flow.loops if index in it and source.index not in it]
            own = [index] if call.parts[0].path.startswith(f"{path}.") else []
            yield from (Source(source.frame, n, flow.statements[n].value) for n in own + heads)
