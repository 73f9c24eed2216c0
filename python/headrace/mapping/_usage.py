"""Reads from a function's bytecode how it uses the variables outside it."""

import dis
from collections.abc import Iterator
from types import CodeType, FunctionType

_LOADS = frozenset({"LOAD_ATTR", "LOAD_DEREF", "LOAD_FAST", "LOAD_GLOBAL"})
_ATTRIBUTE_LOADS = frozenset({"LOAD_ATTR", "LOAD_METHOD"})
_STORES = frozenset({"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL"})
_MUTATORS = frozenset({"add", "append", "extend", "insert", "put", "setdefault", "update"})
_ITEM_STORES = frozenset({"COPY", "DUP_TOP_TWO", "STORE_SUBSCR"})
_FILE_WRITES = frozenset({"touch", "write", "write_bytes", "write_text"})
_WRITE_MODES = frozenset({"a", "a+", "ab", "w", "wb", "x"})


class Usage:
    """It covers the function's own code and that of its inner functions."""

    def __init__(self, function: FunctionType) -> None:
        self.module = function.__module__
        self.codes = list(_codes(function.__code__))
        self.names = {name for code in self.codes for name in code.co_names}
        self.texts = {c for code in self.codes for c in code.co_consts if isinstance(c, str)}
        self.writes_files = not self.names.isdisjoint(_FILE_WRITES) or (
            "open" in self.names and not self.texts.isdisjoint(_WRITE_MODES)
        )
        self.globals: set[str] = set()
        self.written: set[str] = set()
        """Variables and attributes that it assigns, or whose containers it changes."""
        keyed: set[str] = set()
        others: set[str] = set()
        self.passed: set[str] = set()
        """Variables that it uses whole, and not only through their attributes."""
        for code in self.codes:
            steps = list(dis.get_instructions(code))
            for at, step in enumerate(steps):
                following = steps[at + 1 : at + 3]
                if step.opname == "LOAD_GLOBAL":
                    self.globals.add(step.argval)
                if step.opname in _STORES or (step.opname in _LOADS and _changes(following)):
                    self.written.add(step.argval)
                elif step.opname in _LOADS:
                    (keyed if _takes_named_item(following) else others).add(step.argval)
                    if not following or following[0].opname not in _ATTRIBUTE_LOADS:
                        self.passed.add(step.argval)
        self.keyed = keyed - others
        """Variables that it uses only as in `config["max_length"]`."""


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _changes(following: list[dis.Instruction]) -> bool:
    if len(following) < 2:
        return False
    first, second = following
    if first.opname in _ATTRIBUTE_LOADS:
        return first.argval in _MUTATORS
    return first.opname.startswith("LOAD_") and second.opname in _ITEM_STORES


def _takes_named_item(following: list[dis.Instruction]) -> bool:
    return (
        len(following) == 2
        and following[0].opname == "LOAD_CONST"
        and isinstance(following[0].argval, str)
        and (following[1].opname == "BINARY_SUBSCR" or following[1].argrepr == "[]")
    )
