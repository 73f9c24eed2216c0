"""Writes the JSON Lines and CSV files of the text benchmarks. A seed fixes their content."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.contestants.text_work import FEATURES

FILES = 8
_Write = Callable[[Path, range, np.random.Generator], None]


def write(folder: Path, content: str, rows: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ending, write_file = _CONTENTS[content]
    for number in range(FILES):
        ids = range(rows * number // FILES, rows * (number + 1) // FILES)
        write_file(folder / f"part-{number}.{ending}", ids, np.random.default_rng(number))


def _sentences(random: np.random.Generator) -> Callable[[int], str]:
    """Returns a function that gives about so many characters, with some that JSON must escape."""
    letters = np.array(list("etaoinshrdlucmfwyp"))
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(5000)]
    text = " ".join(random.choice([*words, *["café", '"so"', "end.\n"] * 30], 200_000))

    def sentence(length: int) -> str:
        start = int(random.integers(len(text) - 2 * length))
        return text[start : start + int(random.integers(length // 4, length * 7 // 4))]

    return sentence


def _write_lines(path: Path, ids: range, row: Callable[[int], dict[str, Any]]) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row(number)) + "\n" for number in ids)


def _documents(path: Path, ids: range, random: np.random.Generator) -> None:
    sentence = _sentences(random)
    _write_lines(
        path, ids, lambda i: {"id": i, "text": sentence(430), "label": i % 10, "score": i / 7}
    )


def _chats(path: Path, ids: range, random: np.random.Generator) -> None:
    sentence = _sentences(random)

    def row(i: int) -> dict[str, Any]:
        turns = [{"role": role, "content": sentence(80)} for role in ("user", "assistant") * 2]
        return {"id": i, "messages": turns, "label": i % 10}

    _write_lines(path, ids, row)


def _numbers(path: Path, ids: range, random: np.random.Generator, places: int | None) -> None:
    """Without `places`, a float has all of its 16 or 17 digits, as pandas writes it."""
    columns = {name: random.normal(size=len(ids)) for name in FEATURES}
    if places:
        columns = {name: values.round(places) for name, values in columns.items()}
    pyarrow.csv.write_csv(pa.table({**columns, "label": np.array(ids) % 10}), path)


_CONTENTS: dict[str, tuple[str, _Write]] = {
    "documents": ("jsonl", _documents),
    "chats": ("jsonl", _chats),
    "numbers": ("csv", partial(_numbers, places=6)),
    "long-numbers": ("csv", partial(_numbers, places=None)),
}
