"""Runs the function of a map or a filter in processes of its own, or on a thread of this one."""

import contextlib
import os
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import Any, Protocol

from headrace import _native, _rows
from headrace._torch import Step
from headrace.errors import ArgumentError, DataError
from headrace.mapping import _generators
from headrace.mapping._function import Function
from headrace.mapping._payload import pack as _payload
from headrace.mapping._predicate import Predicate
from headrace.mapping._version import version_key


class Served(Protocol):
    @property
    def borrows(self) -> Set[str]:
        """The names of the generators that it seeds."""

    def __call__(self, batch: Step, seeds: Sequence[int], /) -> Any: ...


_PROBED_ROWS = 7
"""A prime, so that a function which keeps every n-th row shows that it counts."""

_START = """
import os, sys
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
sys.path[0], preamble = sys.argv.pop(1), sys.argv.pop()
from headrace.mapping._servers import serve
serve(preamble)
"""

_native.set_map_server(
    [
        os.fsencode(word)
        for word in (sys.executable or "", "-c", _START, str(Path(__file__).parents[2]))
    ]
)


def mapped(
    plan: _native.Dataset, function: Function, processes: int | None, random: bool, version: Any
) -> _native.Dataset:
    if not callable(function.call):
        raise ArgumentError(f"map takes a function, not {function.call!r}")
    key = version_key(function.call, version)
    function.prepare(plan, in_process=processes == 0)
    try:
        payload = _payload(function)
    except Exception as error:
        if processes != 0:
            raise ArgumentError(
                f"the function cannot be sent to other processes ({error}); pass processes=0 to "
                "run it in this one"
            ) from error
        payload = b""
    program = _program(function, payload, processes)
    return _native.map_in_processes(plan, function.fields, random, key, program)


def filtered(
    plan: _native.Dataset,
    function: Callable[[Any], Any],
    columns: list[str] | None,
    processes: int | None,
    version: Any,
    skip_bad_rows: bool,
) -> _native.Dataset:
    key = version_key(function, version)
    try:
        payload = _payload(Predicate(function, seeds_rows=processes == 0, rechecks=processes != 0))
    except Exception:
        # Only the result has to reach other processes.
        payload, processes = b"", 0
    # In this process other threads may draw, so a draw of the function could not be told apart.
    predicate = Predicate(function, seeds_rows=True)
    if processes != 0:
        given = plan if columns is None else plan.apply("Select", {"columns": columns})
        with contextlib.suppress(DataError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The pass over all rows reports the bad ones.
            predicate.require_stateless(_rows.for_numpy(given).first_rows(_PROBED_ROWS))
    program = _program(predicate, payload, processes)
    return _native.filter_in_processes(plan, columns, key, skip_bad_rows, program)


def _program(function: Served, payload: bytes, processes: int | None) -> _native.MapProgram:
    return _native.MapProgram(payload, processes, serve_here(function) if processes == 0 else -1)


def serve_here(function: Served) -> int:
    """Returns a socket. The thread ends when that is closed."""

    def call(batch: Step, seeds: Sequence[int]) -> Any:
        with _generators.borrowed(function.borrows):
            return function(batch, seeds)

    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)
    arguments = theirs.detach(), lambda _payload: call
    threading.Thread(target=_native.serve_map, args=arguments, name="hr-map", daemon=True).start()
    return ours.detach()
