"""Applies the writes of a program under analysis, and records what they mean for the suspects."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch

from headrace.train._hazards.bytecode import Expr
from headrace.train._hazards.call_stack import Frame
from headrace.train._hazards.fingerprints import SCALARS
from headrace.train._hazards.inventory import Entry, Place, has_no_state, is_metric, is_record
from headrace.train._hazards.loops import Loop
from headrace.train._hazards.memory_model import CLOCK, TRAINED, Labels, Memory, Value
from headrace.train._hazards.user_code import MISSING, attributes_of, is_a, is_users

_NONE: Labels = frozenset()
_MARKS = frozenset([CLOCK, TRAINED])


@dataclass(frozen=True)
class Position:
    """How control got to a statement."""

    where: str = ""
    control: Labels = _NONE
    """The suspects that decide whether it runs."""
    nearest: Labels = _NONE
    """Those in the `if` right around it."""
    from_threshold: bool = False
    """Whether that `if` is like `epoch >= 3`, which stays true on a later turn."""
    in_loop: bool = False
    in_inner_loop: bool = False


def is_literal(expr: Expr) -> bool:
    """Whether it is an empty or constant value. A flag is not: setting one marks an event."""
    if expr.kind == "const":
        return not isinstance(expr.value, bool)
    return (expr.kind == "op" and not expr.parts) or (
        expr.kind == "call" and expr.name in ("zeros", "zeros_like")
    )


def is_trained(value: Any) -> bool:
    """Whether an object is changed only in order to train."""
    if is_a(value, torch.nn.Module):
        return not is_metric(value)
    if is_a(
        value, (torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler, torch.amp.GradScaler)
    ):
        return True
    return not is_users(type(value)) and is_a(
        attributes_of(value).get("optimizer"), torch.optim.Optimizer
    )


class Effects:
    def __init__(self, memory: Memory, suspects: Collection[Entry], loop: Loop, ctx: Any) -> None:
        self.memory = memory
        self.ctx = ctx
        self.position = Position()
        self.only_resets = False
        """While this is set, nothing is recorded, and only a literal replaces a value."""
        self.reached: dict[Entry, str] = {}
        """The first result that each suspect reaches."""
        self._written: dict[Entry, str] = {}
        """Where the loop gives each suspect a value that a later turn would not make again."""
        self._touched: dict[Entry, str] = {}
        """Where it passes each to a call that may change it."""
        self._set_by_hand: set[Entry] = set()
        self.learned: dict[Entry, str] = {}
        """Where code outside the loop gives it a value that depends on the weights."""
        self._loop = loop
        self._under: defaultdict[Any, set[Entry]] = defaultdict(set)
        """The suspects within each place, and within each object by its id."""
        self._layers: dict[int, list[torch.nn.Module]] = {}
        for suspect in suspects:
            for entry in suspect.lineage():
                self._under[entry.place].add(suspect)
                if not is_a(entry.value, SCALARS):
                    self._under[id(entry.value)].add(suspect)

    def written(self) -> dict[Entry, str]:
        """Where the loop changes each suspect. An assignment explains more than a call does."""
        touched = {it: where for it, where in self._touched.items() if it not in self._set_by_hand}
        return touched | self._written

    def enter(
        self, outer: Position, frame: Frame, index: int, tests: dict[int, Labels]
    ) -> Position:
        flow = frame.flow
        guards = flow.all_guards(index) if tests else []
        control = outer.control.union(*(tests.get(it, _NONE) for it in guards))
        around = [loop for loop in flow.loops if index in loop]
        own = frame is self._loop.frame
        ifs = [
            it
            for it in flow.guards[index]
            if flow.statements[it].kind == "branch" and not flow.leaves_loop(it)
        ]
        nearest = _NONE.union(*(tests.get(it, _NONE) for it in ifs))
        ordered = any(
            part.kind == "op" and part.value in (">", ">=")
            for it in ifs
            for part in flow.statements[it].value.walk()
        )
        return Position(
            frame.where(index),
            control - _MARKS,
            nearest if ifs else outer.nearest,
            (ordered and not nearest) if ifs else outer.from_threshold,
            self._loop.body in around if own else outer.in_loop,
            self._loop.body in around[:-1] if own else outer.in_inner_loop or bool(around),
        )

    def test(self, value: Value, iterated: bool) -> Labels:
        """The labels that decide a branch, or the number of a loop's turns."""
        if not iterated:
            return self.memory.labels(value)
        sized = [it for it in self.memory.objects(value.objects) if not is_trained(it)]
        return value.labels.union(*(self.memory.read((id(it), None)).labels for it in sized))

    def reach(self, result: str, labels: Labels) -> None:
        control = self.position.control
        for suspect in () if self.only_resets else (labels | control) - _MARKS:
            self.reached.setdefault(suspect, "which code runs" if suspect in control else result)

    def store(self, place: Place, value: Value, literal: bool, live: Any = MISSING) -> None:
        self._record(self._under.get(place, ()), value)
        if self.only_resets and not literal:
            value = value.join(self.memory.read(place, live))
        self.memory.write(place, value.marked(self.position.control), live)

    def store_part(
        self, owner: Value, key: Value, value: Value, literal: bool, named: bool
    ) -> None:
        memory = self.memory
        name = memory.constant(key)
        for live in memory.objects(owner.objects):
            place = id(live), name
            if id(live) in memory.attached and not memory.is_listed(place):
                self.change(memory.of(live), memory.labels(key, value))
            elif (named or is_record(live)) and is_a(name, str):
                self.store(place, value, literal)
                if named and not is_users(type(live)) and not is_trained(live):
                    self._set_by_hand.update(self._under.get(id(live), ()))
                    self._record(self._under.get(id(live), ()), value)
            else:
                # A loop that assigns items is taken to assign all of them, unless it adds keys.
                grows = is_a(live, dict) and not (is_record(live) and live)
                replaces = name is ... or (self.position.in_inner_loop and not grows)
                replaces &= literal or not self.only_resets
                self.change(memory.of(live), memory.labels(value), replaces, key.labels)
        if id(MISSING) in owner.objects:
            self.change(Value(within=owner.within), memory.labels(key, value))

    def change(
        self, target: Value, labels: Labels, replaces: bool = False, keys: Labels = _NONE
    ) -> None:
        """Changes objects in place. With `replaces`, nothing of their old contents is left."""
        memory = self.memory
        for live in memory.objects(target.objects | target.within):
            if is_a(live, SCALARS) or has_no_state(live):
                continue
            if id(live) in memory.attached and not is_metric(live):
                self.reach("attached state", labels | keys)
                continue
            whole = replaces and (id(live) in target.objects or is_a(live, torch.nn.Module))
            old = _NONE if whole else memory.read((id(live), None)).labels
            self._record(self._under.get(id(live), ()), Value(labels=labels))
            if is_trained(live):
                self.reach("the weights", labels | old)
            for place in memory.places_in(live) if whole else [(id(live), None)]:
                memory.write(place, Value(labels=old | labels | keys | self.position.control))

    def touch(self, target: Value, labels: Labels) -> None:
        """Notes a call that may have changed objects."""
        for live in self.memory.objects(target.objects | target.within):
            # It explains a change of a library's object, and not one of the user's attributes.
            own = [it for it in self._under.get(id(live), ()) if it.value is live]
            if self.position.in_loop and CLOCK not in labels:
                self._touched = dict.fromkeys(own, self.position.where) | self._touched
            elif not self.position.in_loop:
                self._record(own, Value(labels=labels))

    def suspect_layers(self, value: Value) -> list[torch.nn.Module]:
        """The layers of the value's modules that have suspect attributes."""
        found = []
        for live in self.memory.objects(value.objects | value.within):
            if is_a(live, torch.nn.Module):
                if id(live) not in self._layers:
                    self._layers[id(live)] = [it for it in live.modules() if id(it) in self._under]
                found += self._layers[id(live)]
        return found

    def _record(self, suspects: Collection[Entry], value: Value) -> None:
        if self.only_resets or not suspects:
            return
        position, labels = self.position, self.memory.labels(value)
        for suspect in () if labels & _MARKS == {CLOCK} else suspects:
            # A cache is filled after a look at itself, with what depends on nothing that changes.
            cached = suspect in position.nearest and TRAINED not in position.nearest
            cached &= not is_a(suspect.value, bool)
            if not position.in_loop:
                if TRAINED in labels or is_trained(suspect.value):
                    self.learned.setdefault(suspect, position.where)
            elif labels or not (cached or position.from_threshold):
                self._written.setdefault(suspect, position.where)
