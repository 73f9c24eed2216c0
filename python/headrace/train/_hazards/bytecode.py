"""Turns a function's bytecode into statements, which are the same for Python 3.10 to 3.14.

A notebook or `python -c` leaves no source text to parse. Exception handlers are left out.
"""

import dis
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Literal


@dataclass(eq=False)
class Expr:
    kind: Literal["const", "name", "attr", "item", "call", "function", "op", "either", "null"]
    value: Any = None
    """The constant, the name, a call's keywords, a function's code or the operator."""
    parts: tuple["Expr", ...] = ()
    """The owner and the key; the callee and its arguments; or the operands."""

    def walk(self) -> Iterator["Expr"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def name(self) -> str:
        """The last word of a variable, an attribute or a callee."""
        if self.kind == "call":
            return self.parts[0].name
        return self.value if self.kind in ("name", "attr") else ""

    @property
    def path(self) -> str:
        """The text of a variable, or of an attribute or a constant item of one. Otherwise empty."""
        if self.kind == "name":
            return self.name
        if self.kind not in ("attr", "item") or not (owner := self.parts[0].path):
            return ""
        if self.kind == "attr":
            return f"{owner}.{self.value}"
        return f"{owner}[{self.parts[1].value!r}]" if self.parts[1].kind == "const" else ""


@dataclass(eq=False)
class Statement:
    kind: Literal["assign", "run", "branch", "for", "return", "yield", "raise"]
    value: Expr
    target: Expr | None
    offset: int
    """That of its last instruction."""
    line: int
    after: list[int] = field(default_factory=list)
    """The indices of the statements that may follow. A true test leads to the next index."""

    @functools.cached_property
    def writes(self) -> str:
        return self.target.path if self.target else ""

    @functools.cached_property
    def reads(self) -> set[str]:
        """The paths that it reads, with the variables that its inner functions use."""
        found = [
            it
            for expr in (self.value, *(self.target.parts if self.target else ()))
            for it in expr.walk()
        ]
        inner = [it.value.co_freevars for it in found if it.kind == "function"]
        return {it.path for it in found}.union(*inner) - {""}

    @functools.cached_property
    def calls(self) -> list[Expr]:
        return [expr for expr in self.value.walk() if expr.kind == "call"]


_NULL = Expr("null")
_NONE = Expr("const")
_VARIABLE = re.compile(r"(LOAD|STORE)_(?:FAST|DEREF|GLOBAL|NAME|CLOSURE)")
_OPERATORS = ("BINARY_", "INPLACE_", "UNARY_", "BUILD_", "FORMAT_", "COMPARE_", "IS_", "CONTAINS_")
_ADDS = re.compile(r"(LIST|SET|MAP|DICT)_(APPEND|ADD|EXTEND|UPDATE|MERGE)")
_ROTATIONS = {"ROT_TWO": 2, "ROT_THREE": 3, "ROT_FOUR": 4, "ROT_N": 0}
_ARITHMETIC = {"BINARY_SUBTRACT": "-", "BINARY_TRUE_DIVIDE": "/", "INPLACE_ADD": "+="}
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)


def statements_of(code: CodeType) -> list[Statement]:
    return _Reader(code).read()


class _Reader:
    """Runs the instructions in order, on a stack of expressions."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._statements: list[Statement] = []
        # A generator starts by dropping a value that no instruction has pushed.
        self._stack: list[Expr] = [_NONE]
        self._open: list[int] = []
        """The statements that the next one follows."""
        self._keywords: tuple[str, ...] = ()
        self._condition = _NONE
        self._offset = 0
        self._line = code.co_firstlineno
        self._ahead: dict[int, list[tuple[list[Expr], list[int], Expr]]] = {}
        self._index_at: dict[int, int] = {}
        self._reachable = True

    def read(self) -> list[Statement]:
        lines = dict(dis.findlinestarts(self._code))
        for instruction in dis.get_instructions(self._code):
            self._offset = instruction.offset
            self._line = lines.get(self._offset) or self._line
            if self._offset in self._ahead:
                self._merge(self._ahead.pop(self._offset))
            if not self._reachable:
                continue
            self._index_at[self._offset] = len(self._statements)
            name = instruction.opname
            if instruction.opcode in _JUMPS and not name.startswith("SETUP_"):
                self._jump(instruction)
            elif name not in ("PRECALL", "EXTENDED_ARG"):
                effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
                depth = len(self._stack) + effect
                known = (
                    self._load_or_store(instruction, effect)
                    or self._call(instruction, effect)
                    or self._shuffle(instruction)
                    or self._compute(instruction, effect)
                )
                if not known:
                    self._finish(instruction)
                    self._stack = _resized(self._stack, depth)
        return self._statements

    def _load_or_store(self, instruction: dis.Instruction, effect: int) -> bool:
        name, value, stack = instruction.opname, instruction.argval, self._stack
        if actions := _VARIABLE.findall(name):
            names = value if isinstance(value, tuple) else (value,)
            for action, variable in zip(actions, names, strict=True):
                self._use_variable(name if name.endswith("AND_CLEAR") else action, variable)
            if name == "LOAD_GLOBAL":
                stack[-1:-1] = [_NULL] * (effect - 1)
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            stack.append(Expr("const", value))
        elif name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SPECIAL"):
            stack += [Expr("attr", str(value), (stack.pop(),))] + [_NULL] * effect
        elif name == "LOAD_SUPER_ATTR":
            owner = Expr("call", (), self._pop(3)[:1])
            stack += [Expr("attr", value, (owner,))] + [_NULL] * (effect + 2)
        elif name == "STORE_ATTR":
            self._assign(Expr("attr", value, self._pop(1)), stack.pop())
        elif name in ("STORE_SUBSCR", "STORE_SLICE"):
            stored, owner, *key = self._pop(-effect)
            whole = key[0] if len(key) == 1 else Expr("op", "BUILD_SLICE", tuple(key))
            if _is_everything(whole):
                whole = Expr("const", ...)
            self._assign(Expr("item", None, (owner, whole)), stored)
        else:
            return False
        return True

    def _use_variable(self, action: str, name: str) -> None:
        # An inlined comprehension keeps the variables that it hides on the stack, below its result.
        hidden = any(it.kind == "null" and it.value == name for it in self._stack[:-2])
        variable = Expr("name", f".{name}" if hidden else name)
        if action == "LOAD_FAST_AND_CLEAR":
            self._stack.append(Expr("null", name))
        elif action == "LOAD":
            self._stack.append(variable)
        elif (value := self._stack.pop()).kind != "null":
            self._assign(variable, value)

    def _call(self, instruction: dis.Instruction, effect: int) -> bool:
        name = instruction.opname
        if name == "KW_NAMES":
            self._keywords = self._code.co_consts[instruction.arg or 0]
        elif name.startswith("CALL") and not name.startswith("CALL_INTRINSIC"):
            parts = self._pop((instruction.arg or 0) + 2 if name == "CALL" else 1 - effect)
            keywords, self._keywords = self._keywords, ()
            if name.endswith("KW"):
                parts, keywords = parts[:-1], parts[-1].value
            parts = tuple(part for part in parts if part.kind != "null")
            # The keywords of a call with `*` or `**` are None.
            self._stack.append(
                Expr("call", None if name.endswith("FUNCTION_EX") else keywords, parts)
            )
        elif name == "MAKE_FUNCTION":
            codes = [it.value for it in self._pop(1 - effect) if isinstance(it.value, CodeType)]
            self._stack.append(Expr("function", codes[-1]))
        elif name in ("BEFORE_WITH", "SETUP_WITH"):
            self._stack[-1:] = [_NONE, self._stack[-1]]
        else:
            return False
        return True

    def _shuffle(self, instruction: dis.Instruction) -> bool:
        name, count, stack = instruction.opname, instruction.arg or 0, self._stack
        if name in ("COPY", "DUP_TOP"):
            stack.append(stack[-(count or 1)])
        elif name == "DUP_TOP_TWO":
            stack += stack[-2:]
        elif name == "SWAP":
            stack[-1], stack[-count] = stack[-count], stack[-1]
        elif name in _ROTATIONS:
            stack.insert(1 - (count or _ROTATIONS[name]), stack.pop())
        elif name == "PUSH_NULL":
            stack.append(_NULL)
        elif name == "SET_FUNCTION_ATTRIBUTE":
            del stack[-2]
        else:
            return False
        return True

    def _compute(self, instruction: dis.Instruction, effect: int) -> bool:
        name, stack = instruction.opname, self._stack
        if name == "BINARY_SUBSCR" or (name == "BINARY_OP" and instruction.argrepr == "[]"):
            stack.append(Expr("item", None, self._pop(2)))
        elif name.startswith(_OPERATORS):
            symbol = instruction.argrepr if name in ("BINARY_OP", "COMPARE_OP") else name
            symbol = _ARITHMETIC.get(name, symbol.removeprefix("bool(").removesuffix(")"))
            if name == "IS_OP":
                symbol = "is not" if instruction.arg else "is"
            stack.append(Expr("op", symbol, self._pop(1 - effect)))
        elif name == "UNPACK_SEQUENCE" and stack[-1].kind == "const":
            stack += [Expr("const", item) for item in reversed(stack.pop().value)]
        elif name in ("UNPACK_SEQUENCE", "UNPACK_EX"):
            whole = self._hold(stack.pop())
            stack += [Expr("item", None, (whole, Expr("const", n))) for n in range(effect, -1, -1)]
        elif _ADDS.fullmatch(name):
            # The container's expression may be on other stacks too, so it is changed in place.
            added, collected = self._pop(-effect), Expr("name", f".{self._offset}")
            self._add("assign", Expr("op", name, (collected, *added)), collected)
            stack[-(instruction.arg or 0)].parts += (collected,)
        else:
            return False
        return True

    def _finish(self, instruction: dis.Instruction) -> None:
        name = instruction.opname
        if name == "POP_TOP" and self._stack and self._stack[-1].kind in ("call", "either"):
            self._add("run", self._stack[-1])
        elif name == "GET_ITER":
            # This keeps the head of a `for` loop apart from that of a `while` loop around it.
            self._add("run", _NONE)
        elif name == "YIELD_VALUE":
            self._add("yield", self._stack[-1])
            self._stack[-1] = _NONE
        elif name in ("RETURN_VALUE", "RETURN_CONST"):
            self._add("return", self._stack[-1] if name == "RETURN_VALUE" else _NONE)
            self._reachable = False
        elif name in ("RAISE_VARARGS", "RERAISE"):
            self._add("raise", _NONE)
            self._reachable = False

    def _jump(self, instruction: dis.Instruction) -> None:
        name, before = instruction.opname, self._stack
        taken, passed = (
            _resized(
                before,
                len(before) + dis.stack_effect(instruction.opcode, instruction.arg, jump=jump),
            )
            for jump in (True, False)
        )
        if name == "FOR_ITER":
            passed[-1] = Expr("name", f".{self._offset}")
            self._add("for", before[-1], passed[-1])
            taken[len(before) - 1 :] = [_NONE] * (len(taken) - len(before) + 1)
            passed[-2] = _NONE
        elif "IF_" in name or name == "SEND":
            self._condition = before[-1]
            test = Expr("op", "is", (before[-1], _NONE)) if "NONE" in name else before[-1]
            jumps_if_true = "IF_TRUE" in name or "IF_NONE" in name
            self._add("branch", Expr("op", "UNARY_NOT", (test,)) if jumps_if_true else test)
        else:
            self._reachable = False
        if instruction.argval > self._offset:
            arrival = taken, list(self._open), self._condition
            self._ahead.setdefault(instruction.argval, []).append(arrival)
        else:
            if self._index_at[instruction.argval] == len(self._statements):
                self._add("run", _NONE)
            for index in self._open:
                self._statements[index].after.append(self._index_at[instruction.argval])
        self._stack = passed
        if self._reachable and name != "FOR_ITER":
            self._add("run", _NONE)

    def _merge(self, arrivals: list[tuple[list[Expr], list[int], Expr]]) -> None:
        if self._reachable:
            arrivals.append((self._stack, self._open, self._condition))
        stacks, opens, conditions = zip(*arrivals, strict=True)
        choice = Expr("op", "if", tuple(dict.fromkeys(conditions)))
        options = [tuple(dict.fromkeys(column)) for column in zip(*stacks, strict=False)]
        self._stack = [
            it[0] if len(it) == 1 else Expr("either", None, (*it, choice)) for it in options
        ]
        self._open = sorted({index for indices in opens for index in indices})
        self._reachable = True

    def _assign(self, target: Expr, value: Expr) -> None:
        if target.kind == "name":
            # In a swap, the stack holds the variable's old value.
            for position, held in enumerate(self._stack):
                if held.kind == "name" and held.value == target.value:
                    self._stack[position] = self._hold(held)
        self._add("assign", value, target)

    def _hold(self, value: Expr) -> Expr:
        """Puts a value in a temporary variable, whose name starts with a dot."""
        variable = Expr("name", f".{self._offset}")
        self._add("assign", value, variable)
        return variable

    def _add(self, kind: Any, value: Expr, target: Expr | None = None) -> None:
        for index in self._open:
            self._statements[index].after.append(len(self._statements))
        self._open = [len(self._statements)]
        self._statements.append(Statement(kind, value, target, self._offset, self._line))

    def _pop(self, count: int) -> tuple[Expr, ...]:
        start = len(self._stack) - count
        popped = tuple(self._stack[start:])
        del self._stack[start:]
        return popped


def _is_everything(key: Expr) -> bool:
    if key.kind == "op" and key.value == "BUILD_SLICE":
        return all(part.kind == "const" and part.value is None for part in key.parts)
    return key.kind == "const" and key.value == slice(None)


def _resized(stack: list[Expr], depth: int) -> list[Expr]:
    return stack[: max(depth, 0)] + [_NONE] * (depth - len(stack))
