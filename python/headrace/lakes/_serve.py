"""Opens a Delta or Iceberg table for `headrace inspect`, whose program cannot read their logs.

The request is a line with the format and the path's length in bytes, and then the path. The answer
is the line "plan" or "error", the serialized dataset or the message as lines of hexadecimal digits,
and an empty line.
"""

import contextlib
import os
import sys

from headrace.errors import Error
from headrace.lakes.delta import read_delta
from headrace.lakes.iceberg import read_iceberg

_LINE_BYTES = 2048


def _answer(kind: bytes, path: str) -> tuple[str, bytes]:
    try:
        dataset = read_delta(path) if kind == b"delta" else read_iceberg(path)
        return "plan", dataset._plan.serialize()
    except (Error, ImportError, OSError) as error:
        return "error", os.fsencode(" ".join(str(error).splitlines()))


def main() -> None:
    with contextlib.suppress(KeyboardInterrupt, ConnectionError), open(3, "w") as answers:
        kind, length = sys.stdin.buffer.readline().split()
        outcome, content = _answer(kind, os.fsdecode(sys.stdin.buffer.read(int(length))))
        print(outcome, content.hex("\n", _LINE_BYTES), "", sep="\n", file=answers)
