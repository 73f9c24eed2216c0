"""A loader whose cursor is saved and restored by a run."""

import dis
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from headrace import _native
from headrace.errors import StateError
from headrace.loader import Loader


class ManagedLoader:
    """A value of `ctx.data`. It forwards the loader's attributes, such as `dataset` and `stats`."""

    def __init__(self, context: _native.Context, name: str, loader: Loader) -> None:
        self._context = context
        self._name = name
        self._loader = loader

    def __iter__(self) -> Iterator[Any]:
        return self._pass(functools.partial(self._context.begin_pass, self._name))

    def _until(self, steps: int | None) -> Iterator[Any]:
        return self._pass(functools.partial(self._context.begin_batches, self._name, steps))

    def _pass(self, begin: Callable[[int], int]) -> Iterator[Any]:
        context = self._context
        number = begin(_asking_loop())
        try:
            yield from self._loader._batches(lambda: context.next(number))
        finally:
            context.leave_pass(number)

    def __len__(self) -> int:
        return len(self._loader)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    def load_state_dict(self, _state: object) -> None:
        raise StateError("the run saves this loader's cursor, and restores it by itself")


def _asking_loop() -> int:
    """Returns a number for the statement that asks for all batches, or zero for a call of `next`.

    Generators and `__next__` methods on the way only pass the batch on.
    """
    frame = sys._getframe(1)
    while frame.f_back and (
        (frame.f_code.co_flags & inspect.CO_GENERATOR and frame.f_code.co_name != "<genexpr>")
        or frame.f_code.co_name == "__next__"
    ):
        frame = frame.f_back
    code, offset = frame.f_code.co_code, frame.f_lasti
    while offset > 0 and dis.opname[code[offset]] == "CACHE":
        offset -= 2
    # A long jump puts the instruction behind its prefix.
    while dis.opname[code[offset]] == "EXTENDED_ARG":
        offset += 2
    calls_next = not {"next", "__next__"}.isdisjoint(frame.f_code.co_names)
    return 0 if calls_next and dis.opname[code[offset]] != "FOR_ITER" else id(frame.f_code) + offset
