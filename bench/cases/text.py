"""A globally shuffled epoch straight from JSON Lines or CSV files."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import text_files
from bench.case import Case, Contestant, MemoryLimit, Speedup, Target, TimeLimit
from bench.contestants.text_work import BATCH_ROWS, FEATURES
from bench.inputs import Inputs, kept

_ROWS = {"documents": 2_000_000, "chats": 500_000, "numbers": 5_300_000, "long-numbers": 2_540_000}
_BATCHES = {
    "documents": "strings and labels",
    "chats": "labels and lists of four dicts, which are mostly the work of making Python's objects",
    "numbers": f"{len(FEATURES)} float32 features and labels",
}
_MEMORY_MIB = 256


def json_lines(inputs: Inputs) -> Case:
    return _first_epoch(inputs, "documents")


def nested_json(inputs: Inputs) -> Case:
    return replace(_first_epoch(inputs, "chats"), targets=[])


def csv(inputs: Inputs) -> Case:
    return _first_epoch(inputs, "numbers")


def csv_long_floats(inputs: Inputs) -> Case:
    return _first_epoch(inputs, "long-numbers")


def open_again(inputs: Inputs) -> Case:
    contestants = [
        replace(
            contestant,
            name=f"{contestant.name}, {name}",
            figure="again",
            only_once=contestant.name != "Headrace",
        )
        for kind, name in (("documents", "JSON Lines"), ("numbers", "CSV"))
        for contestant in (_headrace(inputs, kind), _datasets(inputs, kind, workers=[inputs.cores]))
    ]
    return Case(
        work="Opening the files of the JSON Lines and CSV cases a second time, with the caches "
        "that the first epoch left.",
        unit="opening",
        rows_per_epoch=1,
        contestants=contestants,
        targets=[TimeLimit(headrace, 0.1) for headrace in contestants[::2]],
        as_time=True,
    )


def _first_epoch(inputs: Inputs, content: str) -> Case:
    files = _files(inputs, content)
    kind = files["kind"]
    headrace = _headrace(inputs, content)
    loaders = [
        _datasets(
            inputs, content, workers=[inputs.cores] if kind == "numbers" else [0, inputs.cores]
        ),
        Contestant("Ray Data", "ray_text.from_files", files),
    ]
    streaming = [{"streaming": True}, {"streaming": False}]
    polars = Contestant("Polars, only reading", "polars_text.read", files, streaming)
    targets: list[Target] = [Speedup(headrace, loader, 5) for loader in loaders]
    targets.append(MemoryLimit(headrace, _MEMORY_MIB << 20))
    if kind == "numbers":
        targets.append(Speedup(headrace, polars, 0.5))
    size = sum(path.stat().st_size for path in Path(files["folder"]).iterdir())
    return Case(
        work=f"{_rows(inputs, content):,} rows in {text_files.FILES} files of {size / 1e6:,.0f} MB "
        f"together, with empty caches, to the last batch of {BATCH_ROWS:,} {_BATCHES[kind]}. "
        f"Headrace, with memory={_MEMORY_MIB}MiB, and datasets shuffle globally. Ray Data shuffles "
        "only within blocks, and is started beforehand.",
        unit="rows",
        rows_per_epoch=_rows(inputs, content),
        contestants=[headrace, *loaders, polars],
        targets=targets,
    )


def _headrace(inputs: Inputs, content: str) -> Contestant:
    arguments = {**_files(inputs, content), "memory": f"{_MEMORY_MIB}MiB"}
    return Contestant("Headrace", "headrace_text.first_epoch", arguments)


def _datasets(inputs: Inputs, content: str, workers: list[int]) -> Contestant:
    variants = [{"workers": count} for count in workers]
    files = _files(inputs, content)
    # On numbers it takes ten times as long as Headrace or more, and longer still without workers.
    slow = files["kind"] == "numbers"
    return Contestant("datasets", "datasets_text.first_epoch", files, variants, only_once=slow)


def _rows(inputs: Inputs, content: str) -> int:
    return _ROWS[content] // (100 if inputs.quick else 1)


def _files(inputs: Inputs, content: str) -> dict[str, str]:
    """Long numbers make the same kind of batch as short ones."""
    rows = _rows(inputs, content)
    write = partial(text_files.write, content=content, rows=rows)
    folder = kept(inputs.work_dir / f"{content}-{rows}", write)
    return {"folder": str(folder), "kind": content.removeprefix("long-")}
