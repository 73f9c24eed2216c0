"""Finds the unattached state that a loop carries from one turn to the next, and that matters."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any, Literal

from headrace.train._hazards.baseline import Changes
from headrace.train._hazards.bytecode import Expr
from headrace.train._hazards.call_stack import Frame, Source
from headrace.train._hazards.control_flow import flow_of
from headrace.train._hazards.effects import Effects
from headrace.train._hazards.influence import Influence, Scope, TooLongError
from headrace.train._hazards.inventory import Entry, methods_of, variable_place
from headrace.train._hazards.loops import Loop, Loops
from headrace.train._hazards.memory_model import Memory, Value
from headrace.train._hazards.user_code import is_a
from headrace.train._torch.inner_objects import GENERATORS

Turn = Literal["step", "epoch"]


class WhatIf:
    """Asks what would follow if the suspects had other values at the start of a loop's turn."""

    def __init__(
        self, stack: list[Frame], loops: Loops, loop: Loop, turn: Turn, entries: Collection[Entry]
    ) -> None:
        self._stack = stack[: stack.index(loop.frame) + 1]
        self._loops = loops
        self._loop = loop
        self._turn = turn
        self._entries = entries

    def carried(self, changed: Changes, replayed: bool) -> Iterator[tuple[Entry, str, str]]:
        """Gives the entries that matter, where they change, and the result that each reaches.

        Args:
            replayed: Whether the code around the loop is run for every turn after a recovery.
        """
        if self._turn == "step" and changed:
            changed = {entry: changed[entry] for entry in self._not_reset(changed)}
        if changed:
            effects = self._follow(changed)
            written = {**(effects.learned if replayed else {}), **effects.written()}
            for entry, result in effects.reached.items():
                if entry in written and not self._is_restored(entry):
                    yield entry, written[entry], result

    def used(self, suspects: Collection[Entry]) -> dict[Entry, str]:
        """The result that each of these reaches, if any."""
        in_place = {it: not is_a(it.value, float) for it in suspects}
        return self._follow(in_place).reached if suspects else {}

    def counter(self) -> tuple[str, str] | None:
        """The loop's index from `enumerate`, and the result that it reaches."""
        loop, frame = self._loop, self._loop.frame
        calls = [
            it for it in loop.iterable.ancestry() if it.expr.name == "enumerate" and it.expr.parts
        ]
        if loop.head.kind != "for" or not calls or not self._loops.skips_items(loop):
            return None
        if any(self._follows_run(calls[0].part(start)) for start in calls[0].expr.parts[2:]):
            return None
        # The head is followed by the statements that unpack its item.
        index = loop.body.start + 2
        target, value = frame.flow.statements[index].target, frame.flow.statements[index].value
        if target is None or value.kind != "item" or not value.parts[0].name.startswith("."):
            return None
        entry = Entry(target.name, variable_place(frame, target.name), 0, None, frame)
        result = self._follow({}, {index: frozenset([entry])}).reached.get(entry)
        return (target.name, result) if result else None

    def _begin(self, suspects: Changes) -> Effects:
        memory = Memory(self._entries, self._loops.attached)
        for entry, in_place in suspects.items():
            memory.suspect(entry, in_place)
        return Effects(memory, suspects, self._loop, self._loops.ctx)

    def _not_reset(self, suspects: Changes) -> list[Entry]:
        """Leaves out what is cleared after each step, such as a sum over the step's batches."""
        effects, loop = self._begin(suspects), self._loop
        effects.only_resets = True
        memory = effects.memory
        with contextlib.suppress(TooLongError):
            Influence(effects).run(Scope(loop.frame), loop.frame.index, loop.body.start, loop.body)
        return [it for it in suspects if it in memory.labels(memory.read(it.place))]

    def _follow(self, suspects: Changes, counters: Any = None) -> Effects:
        effects, loop = self._begin(suspects), self._loop
        influence = Influence(effects)
        scope = Scope(loop.frame, counters=counters or {})
        start = loop.body.start
        with contextlib.suppress(TooLongError):
            if self._turn == "step" and loop.frame.index != start:
                # A recovery is followed by at least one step.
                start = loop.frame.index
                if influence.run(scope, loop.body.start, start, loop.body) is None:
                    return effects
            result = influence.run(scope, start)
            for frame in reversed(self._stack[:-1]):
                if result is None:
                    break
                call = frame.call or frame.flow.statements[frame.index].value
                result = influence.run(Scope(frame, answers={call: result}), frame.index)
            effects.reach("the returned value", effects.memory.labels(result or Value()))
        return effects

    def _is_restored(self, entry: Entry) -> bool:
        """Whether the program itself starts it from the run's state, as in `step = ctx.steps`."""
        if is_a(entry.value, GENERATORS):
            return False
        frame = entry.frame
        before = self._loop.body.start if frame is self._loop.frame else frame.index
        sources = [Source(frame, before, Expr("name", entry.path))]
        for method in methods_of(type(entry.parent.value)) if entry.parent else ():
            flow = flow_of(method.__code__)
            given = {
                "ctx": self._loops.ctx,
                **dict.fromkeys(flow.code.co_varnames[:1], entry.parent and entry.parent.value),
            }
            sources += [
                Source(Frame(flow, 0, given, method.__globals__), index, statement.value)
                for index, statement in enumerate(flow.statements)
                if statement.target
                and statement.target.kind == "attr"
                and statement.target.name == entry.place[1]
                and statement.value.kind in ("attr", "item")
            ]
        return any(map(self._follows_run, sources))

    def _follows_run(self, source: Source) -> bool:
        counters = ("steps", "rows") if self._turn == "step" else ("steps", "rows", "epoch")
        return self._loops.follows_run(source, counters)
