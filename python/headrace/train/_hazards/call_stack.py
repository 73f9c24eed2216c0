"""The user's frames at one moment, and where the values of their expressions came from."""

import builtins
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from headrace.train._hazards import user_code
from headrace.train._hazards.bytecode import Expr
from headrace.train._hazards.control_flow import Flow, flow_of
from headrace.train._hazards.user_code import MISSING, is_a


@dataclass(eq=False)
class Frame:
    """A call that is running, or one that a running call has made."""

    flow: Flow
    index: int
    """The statement that it is at."""
    variables: dict[str, Any]
    globals: dict[str, Any]
    arguments: dict[str, list["Source"]] = field(default_factory=dict)
    call: Expr | None = None
    """The part of that statement that has called the next frame, if it is known."""

    def where(self, index: int) -> str:
        return f"{self.flow.code.co_filename}:{self.flow.statements[index].line}"

    def value(self, expr: Expr) -> Any:
        """The present value of an expression that needs no computing, or `MISSING`."""
        if expr.kind == "const":
            return expr.value
        if expr.kind == "name":
            if expr.name in self.variables:
                return self.variables[expr.name]
            if len(given := self.arguments.get(expr.name, [])) == 1:
                return given[0].value
            if expr.name in self.flow.code.co_names:
                return self.globals.get(expr.name, vars(builtins).get(expr.name, MISSING))
        if expr.kind not in ("attr", "item") or (owner := self.value(expr.parts[0])) is MISSING:
            return MISSING
        if expr.kind == "attr":
            return user_code.attribute(owner, expr.name)
        key = self.value(expr.parts[1])
        return (
            dict.get(owner, key, MISSING) if is_a(owner, dict) and is_a(key, str | int) else MISSING
        )


@dataclass(frozen=True)
class Source:
    """An expression in statement `index` of a frame."""

    frame: Frame
    index: int
    expr: Expr

    @property
    def value(self) -> Any:
        return self.frame.value(self.expr)

    def part(self, expr: Expr) -> "Source":
        return Source(self.frame, self.index, expr)

    def definitions(self) -> list["Source"]:
        """What the variable was given by earlier statements, or by the caller."""
        path = self.expr.path
        found = [
            Source(self.frame, index, statement.value)
            for index, statement in enumerate(self.frame.flow.statements[: self.index])
            if path and statement.writes == path
        ]
        return found + self.frame.arguments.get(path, [])

    def results(self) -> list["Source"]:
        """For a call of the user's function: what it returns, or the loops that it yields from."""
        callee = self.frame.value(self.expr.parts[0])
        if (found := user_code.users_function(callee)) is None:
            return []
        function, bound = found
        flow = flow_of(function.__code__)
        frame = Frame(flow, 0, user_code.closure_of(function), function.__globals__)
        frame.arguments = self.arguments(function.__code__, bound)
        yields = [n for n, it in enumerate(flow.statements) if it.kind == "yield"]
        heads = [loop.start for loop in flow.loops if any(n in loop for n in yields)]
        return [
            Source(frame, index, statement.value)
            for index, statement in enumerate(flow.statements)
            if statement.kind in ("return", "yield") or index in heads or index + 1 in yields
        ]

    def arguments(self, code: CodeType, bound: list[Any]) -> dict[str, list["Source"]]:
        given = [*(Expr("const", it) for it in bound), *self.expr.parts[1:]]
        return user_code.bind(code, self.expr, [*map(self.part, given)])

    def ancestry(self, limit: int = 300) -> Iterator["Source"]:
        """This expression, its parts, and all that they were computed from."""
        found, seen = [self], {self.expr}
        for source in found:
            yield source
            more = [*map(source.part, source.expr.parts), *source.definitions()]
            if source.expr.kind == "call":
                more += source.results()
            if len(found) < limit:
                found += [it for it in more if it.expr not in seen]
                seen.update(it.expr for it in more)


def users_frames(innermost: FrameType | None, root: CodeType) -> list[FrameType]:
    """The user's frames that `root` has called, outermost first."""
    frames: list[FrameType] = []
    while innermost is not None and innermost.f_code is not root:
        if user_code.is_users_module(innermost.f_globals):
            frames.insert(0, innermost)
        innermost = innermost.f_back
    return frames if innermost is not None else []


def look_at(frames: list[FrameType]) -> list[Frame]:
    stack: list[Frame] = []
    for live in frames:
        flow = flow_of(live.f_code)
        frame = Frame(flow, flow.index_at(live.f_lasti), user_code.locals_of(live), live.f_globals)
        if stack:
            frame.arguments = _arguments(stack[-1], live.f_code)
        stack.append(frame)
    return stack


def _arguments(caller: Frame, code: CodeType) -> dict[str, list[Source]]:
    for expr in caller.flow.statements[caller.index].calls:
        found = user_code.users_function(caller.value(expr.parts[0]))
        if found and found[0].__code__ is code:
            caller.call = expr
            return Source(caller, caller.index, expr).arguments(code, found[1])
    return {}
