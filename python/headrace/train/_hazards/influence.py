"""Follows values forward through the user's statements, to see which of them reach a result.

The functions that the user wrote are followed into. `library_calls` models all others.
"""

import heapq
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import CodeType, MethodType
from typing import Any, NamedTuple

import torch

from headrace.train._hazards import library_calls, user_code
from headrace.train._hazards.bytecode import Expr
from headrace.train._hazards.call_stack import Frame
from headrace.train._hazards.control_flow import flow_of
from headrace.train._hazards.effects import Effects, is_literal
from headrace.train._hazards.fingerprints import SCALARS
from headrace.train._hazards.inventory import Place, cell_place, variable_place
from headrace.train._hazards.memory_model import CLOCK, Fields, Labels, State, Value, either
from headrace.train._hazards.user_code import MISSING, is_a

_MAX_DEPTH = 10
_MAX_STATEMENTS = 20_000
_NO_CALL = Expr("call", ())
_SHAPES = {"shape", "device", "dtype", "ndim"}
_TESTS: dict[str, Callable[..., Any]] = {
    "UNARY_NOT": operator.not_,
    "is": operator.is_,
    "is not": operator.is_not,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
}


class TooLongError(Exception):
    """The program is too large to follow."""


@dataclass(eq=False)
class Scope:
    """One call of a function."""

    frame: Frame
    cells: dict[str, Place] = field(default_factory=dict)
    tests: dict[int, Labels] = field(default_factory=dict)
    """The labels of each branch's condition."""
    answers: dict[Expr, Value] = field(default_factory=dict)
    """Values that are given rather than computed, each for one use."""
    counters: dict[int, Labels] = field(default_factory=dict)
    """Further labels for the values that some statements assign."""

    def place(self, name: str) -> Place:
        return self.cells.get(name) or variable_place(self.frame, name)


class _Closure(NamedTuple):
    code: CodeType
    scope: Scope


class Influence:
    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._memory = effects.memory
        self._scopes: dict[tuple[int, ...], Scope] = {}
        self._calls: list[int] = []
        self._statements = 0

    def run(
        self,
        scope: Scope,
        start: int,
        stop: int | None = None,
        inside: Collection[int] | None = None,
    ) -> Value | None:
        """Runs from `start` until the function returns, or until `stop`, along all ways `inside`.

        It leaves the state of that point in the memory. It returns None if no way gets there.
        """
        memory, effects, flow = self._memory, self._effects, scope.frame.flow
        outer = effects.position
        states = {(start, False): memory.state}
        work = [(start, False)]
        ends: dict[int, State] = {}
        result: list[Value] = []
        while work:
            index, repeated = key = heapq.heappop(work)
            self._statements += 1
            if self._statements > _MAX_STATEMENTS:
                raise TooLongError
            memory.state = dict(states[key])
            effects.position = effects.enter(outer, scope.frame, index, scope.tests)
            tested = scope.tests.get(index)
            successors = self._execute(scope, index, repeated, result)
            if flow.statements[index].kind == "return" and stop is None:
                ends[index] = memory.state
            again = (
                [it for it in states if index in flow.all_guards(it[0])]
                if scope.tests.get(index) != tested
                else []
            )
            for successor in successors:
                following = successor, successor <= index
                if successor == stop:
                    ends[index] = memory.merged(ends.get(index, memory.state), memory.state)
                elif inside is None or successor in inside:
                    before = states.get(following)
                    states[following] = (
                        memory.state if before is None else memory.merged(before, memory.state)
                    )
                    again += [following] if states[following] != before else []
            for pending in set(again).difference(work):
                heapq.heappush(work, pending)
        effects.position = outer
        if not ends:
            return None
        memory.state, *others = ends.values()
        for other in others:
            memory.state = memory.merged(memory.state, other)
        return either(result)

    def _execute(self, scope: Scope, index: int, repeated: bool, result: list[Value]) -> list[int]:
        statement = scope.frame.flow.statements[index]
        value = self._evaluate(scope, statement.value)
        if statement.kind in ("branch", "for"):
            decided = self._memory.constant(value) if statement.kind == "branch" else MISSING
            if is_a(decided, SCALARS) or callable(decided):
                truth = callable(decided) or bool(decided)
                return [it for it in statement.after if (it == index + 1) == truth]
            if labels := self._effects.test(value, statement.kind == "for"):
                scope.tests[index] = scope.tests.get(index, frozenset()) | labels
        if statement.kind == "for":
            value = self._memory.element(value)
        if statement.target is not None:
            value = value.marked(scope.counters.get(index, frozenset()))
            self._assign(scope, statement.target, value, is_literal(statement.value))
        elif statement.kind == "yield":
            result.append(Value(labels=self._memory.labels(value)))
        elif statement.kind == "return":
            result.append(value.marked(self._effects.position.control))
        return scope.frame.flow.following(index, repeated)

    def _assign(self, scope: Scope, target: Expr, value: Value, literal: bool) -> None:
        if target.kind == "name":
            self._effects.store(scope.place(target.name), value, literal, scope.frame.value(target))
            return
        owner = self._evaluate(scope, target.parts[0])
        key = (
            self._evaluate(scope, target.parts[1])
            if target.kind == "item"
            else self._memory.of(target.name)
        )
        self._effects.store_part(owner, key, value, literal, target.kind == "attr")
        self._mark_unknown(scope, target.parts[0], owner, self._memory.labels(key, value))

    def _mark_unknown(self, scope: Scope, expr: Expr, value: Value, labels: Labels) -> None:
        """An object that does not exist yet has no places, so its variable takes the labels."""
        while expr.kind in ("attr", "item") and not self._memory.objects(value.objects):
            owner = self._evaluate(scope, expr.parts[0])
            if expr.kind == "attr" and self._memory.objects(owner.objects) and not value.within:
                self._assign(scope, expr, value.marked(labels), False)
                return
            expr, value = expr.parts[0], owner
        if expr.kind == "name" and id(MISSING) in value.objects and not value.within:
            self._assign(scope, expr, value.marked(labels), False)

    def _evaluate(self, scope: Scope, expr: Expr) -> Value:
        memory = self._memory
        if expr in scope.answers:
            return scope.answers.pop(expr)
        if expr.kind in ("const", "null"):
            return memory.of(expr.value)
        if expr.kind == "name":
            return memory.read(scope.place(expr.name), scope.frame.value(expr))
        if expr.kind == "function":
            return memory.interned(_Closure(expr.value, scope))
        if expr.kind == "call":
            return self._call(scope, expr)
        parts = [self._evaluate(scope, part) for part in expr.parts]
        if expr.kind == "attr":
            return self._attribute(parts[0], expr.name)
        if expr.kind == "item":
            return memory.element(parts[0], memory.constant(parts[1])).marked(
                memory.labels(parts[1])
            )
        if expr.kind == "either":
            return either(parts[:-1]).marked(parts[-1].labels)
        return self._operate(expr.value, parts)

    def _operate(self, symbol: str, parts: list[Value]) -> Value:
        memory = self._memory
        if symbol == "BUILD_TUPLE" and not any(
            type(it) is Fields for part in parts for it in memory.objects(part.objects)
        ):
            return memory.interned(Fields(tuple(parts)))
        known = [memory.constant(part) for part in parts]
        if symbol in _TESTS and not any(it is MISSING for it in known):
            if symbol.startswith("is") or all(is_a(it, int | float) for it in known):
                return memory.of(_TESTS[symbol](*known))
            if symbol != ">" and all(is_a(it, str | int | None) for it in known):
                return memory.of(_TESTS[symbol](*known))
        labels = memory.labels(*parts)
        if CLOCK in labels and symbol in ("-", "/", "+="):
            # A duration or a rate differs from run to run anyway.
            return Value(labels=frozenset([CLOCK]))
        return Value(labels=labels)

    def _attribute(self, owner: Value, name: str) -> Value:
        memory = self._memory
        if name in _SHAPES:
            return Value()
        if name == "data" and all(is_a(it, torch.Tensor) for it in memory.objects(owner.objects)):
            return owner
        found = []
        for live in memory.objects(owner.objects):
            getter = user_code.attribute(live, name)
            if is_a(getter, property) and user_code.users_function(getter.fget):
                found.append(self._invoke(MethodType(getter.fget, live), _NO_CALL, []) or Value())
            else:
                found.append(memory.attribute(live, name))
        if id(MISSING) in owner.objects:
            found.append(Value(within=owner.within))
            layers = self._effects.suspect_layers(owner)
            found += [
                memory.read((id(it), name))
                for it in layers
                if (id(it), name) in memory.places_in(it)
            ]
        return either(found).marked(owner.labels)

    def _call(self, scope: Scope, call: Expr) -> Value:
        memory, named = self._memory, call.parts[0]
        owner = self._evaluate(scope, named.parts[0]) if named.kind == "attr" else Value()
        callee = (
            self._attribute(owner, named.name)
            if named.kind == "attr"
            else self._evaluate(scope, named)
        )
        arguments = [self._evaluate(scope, part) for part in call.parts[1:]]
        modules = [it for it in memory.objects(callee.objects) if is_a(it, torch.nn.Module)]
        if not modules and id(MISSING) in callee.objects and named.kind != "attr":
            modules = [it for it in memory.objects(callee.within) if is_a(it, torch.nn.Module)]
        if modules:
            results = [self._forward(it, call, arguments) for it in modules]
            return either([*results, library_calls.forward(self._effects, callee, arguments)])
        invoked = [self._invoke(it, call, arguments) for it in memory.objects(callee.objects)]
        if invoked and all(invoked):
            return either(filter(None, invoked))
        # A library may call the function that it is given.
        given = [it for argument in arguments for it in memory.objects(argument.objects)]
        called = [self._invoke(it, _NO_CALL, []) for it in given if type(it) is _Closure]
        arguments += [Value(labels=memory.labels(it)) for it in called if it]
        if named.kind != "attr":
            methods = [it for it in memory.objects(callee.objects) if is_a(it, MethodType)]
            owner = either(memory.of(it.__self__) for it in methods) if methods else callee
        name = getattr(memory.constant(callee), "__name__", "") if named.kind != "attr" else ""
        name = name if isinstance(name, str) and name else named.name
        if named.kind == "attr" and library_calls.mutates(name):
            self._mark_unknown(scope, named.parts[0], owner, memory.labels(*arguments))
        return library_calls.call(self._effects, name, owner, arguments)

    def _forward(self, module: torch.nn.Module, call: Expr, arguments: list[Value]) -> Value:
        """Follows a module only as far as its layers hold suspects."""
        if not self._effects.suspect_layers(self._memory.of(module)):
            return Value()
        if result := self._invoke(module, call, arguments):
            return Value(labels=self._memory.labels(result))
        return either(self._forward(layer, call, arguments) for layer in module.children())

    def _invoke(self, callee: Any, call: Expr, arguments: list[Value]) -> Value | None:
        """Returns None unless the callee is the user's."""
        memory = self._memory
        if type(callee) is _Closure:
            code, names, bound = callee.code, callee.scope.frame.globals, []
            cells = {name: callee.scope.place(name) for name in code.co_freevars}
            variables = {k: v for k, v in callee.scope.frame.variables.items() if k in cells}
        elif found := user_code.users_function(callee):
            code, names, bound = found[0].__code__, found[0].__globals__, found[1]
            variables = user_code.closure_of(found[0])
            cells = {name: cell_place(name, variables) for name in code.co_freevars}
        else:
            return None
        if len(self._calls) >= _MAX_DEPTH:
            return None
        self._calls.append(id(call) if call.parts else id(code))
        key = *self._calls, id(callee)
        if (scope := self._scopes.get(key)) is None:
            scope = self._scopes[key] = Scope(Frame(flow_of(code), 0, variables, names), cells)
            cells.update((name, (id(scope.frame), name)) for name in code.co_cellvars)
        for name, given in user_code.bind(code, call, [*map(memory.of, bound), *arguments]).items():
            spread = code.co_varnames.index(name) >= code.co_argcount + code.co_kwonlyargcount
            memory.write(
                scope.place(name), Value(labels=memory.labels(*given)) if spread else either(given)
            )
        before = memory.state
        result = self.run(scope, 0)
        self._calls.pop()
        state = before if result is None else memory.state
        memory.state = {
            at: it for at, it in state.items() if at[0] != id(scope.frame) or at[1] in cells
        }
        return result or Value()
