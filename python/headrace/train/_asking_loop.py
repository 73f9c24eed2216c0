"""Finds the loop of the training function that asks a loader for a batch."""

import contextlib
import dis
import inspect
import sys
from types import CodeType, FrameType

from headrace import _native
from headrace.train._hazards.control_flow import flow_of

Site = tuple[CodeType, int]
"""A function's code, and the offset of an instruction in it."""


def asking_site() -> tuple[Site, int]:
    """Returns the instruction that asks, and the number that stands for it in `begin_pass`.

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
    site = frame.f_code, offset
    calls_next = not {"next", "__next__"}.isdisjoint(frame.f_code.co_names)
    if not calls_next or dis.opname[code[offset]] == "FOR_ITER":
        return site, id(frame.f_code) + offset
    # Bytecode that cannot be read must not end the run.
    with contextlib.suppress(LookupError, ValueError, TypeError):
        if _counts_its_turns(frame):
            return site, _native.BY_COUNT
    return site, _native.BY_HAND


def _counts_its_turns(frame: FrameType | None) -> bool:
    """Whether the innermost loop around a call of `next` is a `for`, or tests a counter."""
    while frame is not None and not frame.f_globals.get("__name__", "").startswith("headrace."):
        flow = flow_of(frame.f_code)
        at = flow.index_at(frame.f_lasti)
        if around := [loop for loop in flow.loops if at in loop]:
            body = [flow.statements[index] for index in around[-1]]
            tested = {path for it in body if it.kind == "branch" for path in it.reads}
            grown = {it.writes for it in body if it.value.kind == "op" and it.value.value == "+="}
            return body[0].kind == "for" or not grown.isdisjoint(tested)
        frame = frame.f_back
    return False
