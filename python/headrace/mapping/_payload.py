"""A function as it travels to other processes: a preamble, a null byte, and then its pickle."""

import json
import mmap
import os
import pickle
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

from headrace import _pickling
from headrace._environment import shipped_path
from headrace.mapping._libraries import libraries_for

_MARK = "#"


@dataclass(frozen=True)
class Preamble:
    """What the library server needs. Functions with equal preambles share one."""

    path: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)

    @staticmethod
    def parse(text: str) -> "Preamble":
        return Preamble(**json.loads(text.removeprefix(_MARK))) if text else Preamble()

    def text(self) -> str:
        return _MARK + json.dumps(asdict(self))


def pack(function: Any) -> bytes:
    named: list[Any] = []
    pickled = _pickling.dumps(function, note=named.append)
    preamble = Preamble([os.fsdecode(folder) for folder in sys.path], libraries_for(named))
    return preamble.text().encode() + b"\0" + pickled


def unpack(descriptor: int) -> Any:
    """Returns the function in this file. The path of its preamble must be in use."""
    with mmap.mmap(descriptor, 0, prot=mmap.PROT_READ) as payload:
        if payload[:1] == _MARK.encode():
            with memoryview(payload)[payload.find(b"\0") + 1 :] as pickled:
                return pickle.loads(pickled)
        # Datasets that were pickled by the first release have no preamble.
        path, pickled = pickle.loads(payload)
    use_path(path)
    return pickle.loads(pickled)


def use_path(path: list[str]) -> None:
    sys.path[:] = dict.fromkeys([*shipped_path(), *path, *sys.path])
