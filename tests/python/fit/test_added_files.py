"""A run keeps to the files that it began with."""

import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import headrace as hr
from faults import die, first_time


def add(folder, first, word="a"):
    folder.mkdir(exist_ok=True)
    ids = np.arange(first, first + 8)
    pq.write_table(pa.table({"n": ids, "word": [word] * 8}), folder / f"{first:03}.parquet")


def loader_of(folder):
    rows = hr.concat([hr.read_parquet(folder), hr.read_parquet(folder).limit(0)])
    seen = set()
    rows = rows.filter(lambda row: row["n"] not in seen and not seen.add(row["n"]), processes=0)
    rows = rows.filter([("n", "not in", range(0, 99, 4))]).lookup("word")
    return hr.Loader(rows.split([0.5, 0.5])[0], global_batch_size=2, shuffle=True)


def train(ctx):
    ctx.attach(model=torch.nn.Linear(1, 1))
    loader = ctx.data["train"]
    for epoch in ctx.epochs(ctx.config["epochs"]):
        ctx.config.get("at", int)(epoch)
        seen = [int(n) for batch in loader for n in batch["n"]]
        ctx.report(total=ctx.sum(sum(seen)), rows=len(loader.dataset), steps=len(loader))


def summary(result):
    return [(report["total"], report["rows"], report["steps"]) for report in result.history]


@pytest.fixture
def begun(tmp_path):
    """Trains one epoch, and returns a function that goes on for a second."""
    for first in 8, 16:
        add(tmp_path / "data", first)

    def run(epochs=2, folder="data"):
        loader = loader_of(tmp_path / folder)
        return summary(
            hr.fit(train, config={"epochs": epochs}, data=loader, storage=tmp_path / "run")
        )

    run(1)
    return run


@pytest.mark.parametrize("folder", ["data", "moved"])
def test_the_same_command_resumes_after_files_were_added(begun, tmp_path, folder):
    shutil.move(tmp_path / "data", tmp_path / folder)
    add(tmp_path / folder, 0)
    first, second = begun(folder=folder)
    assert first == second
    assert first[1:] == (6, 3)


def test_it_refuses_if_a_vocabulary_would_differ(begun, tmp_path):
    add(tmp_path / "data", 0, word="another")
    with pytest.raises(hr.TrainingError, match="a vocabulary or a versioned map now differ"):
        begun()


def test_it_refuses_if_a_file_is_gone_or_changed(begun, tmp_path):
    add(tmp_path / "data", 0)
    pq.write_table(pa.table({"n": [1], "word": ["a"]}), tmp_path / "data" / "008.parquet")
    with pytest.raises(hr.TrainingError, match="cannot go on with loader 'train'"):
        begun()
    (tmp_path / "data" / "008.parquet").unlink()
    with pytest.raises(hr.TrainingError, match="some of the files that it read are not in"):
        begun()


@pytest.mark.parametrize("made_by_workers", [False, True])
def test_a_worker_that_is_replaced_after_a_file_was_added_keeps_to_the_runs(
    tmp_path, made_by_workers
):
    folder = tmp_path / "data"
    add(folder, 8)

    def at(epoch):
        if epoch == 1 and first_time(tmp_path / "died"):
            add(folder, 0)
            die()

    data = (lambda _config: loader_of(folder)) if made_by_workers else loader_of(folder)
    result = hr.fit(train, config={"epochs": 3, "at": at}, data=data, workers=2)
    assert result.status["failures"] == 1
    assert summary(result) == summary(result)[:1] * 3


def test_it_says_how_many_files_it_ignores(tmp_path):
    program = """
import sys, torch, headrace as hr
def train(ctx):
    ctx.attach(model=torch.nn.Linear(1, 1))
    for _ in ctx.epochs(int(sys.argv[1])):
        ctx.report(rows=sum(batch.rows for batch in ctx.data["train"]))
folds = hr.read_parquet("data").filter(lambda row: row["n"] != 9).split(4)
print(hr.fit(train, data=hr.Loader(hr.concat(folds), batch_size=4), storage="run").metrics["rows"])
"""
    for epochs, firsts in ("1", [8]), ("2", [0, 16]):
        for first in firsts:
            add(tmp_path / "data", first)
        command = [sys.executable, "-c", program, epochs]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stdout == "7\n"
    assert "ignores 2 new files" in done.stderr


def test_later_trials_of_a_search_read_the_files_of_its_first(tmp_path):
    for trials, first in (1, 8), (2, 0):
        add(tmp_path / "data", first)
        search = hr.tune(
            train,
            space={"rate": hr.uniform(0, 1)},
            config={"epochs": 1},
            data=loader_of(tmp_path / "data"),
            trials=trials,
            metric="total",
            storage=tmp_path / "search",
        )
    earlier, later = map(summary, search.trials)
    assert earlier == later


def test_it_refuses_if_a_versioned_map_would_differ(tmp_path):
    def run(epochs):
        rows = hr.read_parquet(tmp_path / "data").select("n")
        mean = float(rows[:]["n"].mean())
        rows = rows.map(lambda row: {"n": row["n"] - mean}, version="1", processes=0)
        hr.fit(
            train,
            config={"epochs": epochs},
            data=hr.Loader(rows, batch_size=4),
            storage=tmp_path / "run",
        )

    add(tmp_path / "data", 8)
    run(1)
    add(tmp_path / "data", 0)
    with pytest.raises(hr.TrainingError, match="a versioned map now differ"):
        run(2)
