"""A resumed run or search passes on the reports that `on_report` had not got to."""

import itertools
import json
import shutil

import pytest

import faults
import headrace as hr
import recipes
import searches
from paths import FIXTURES
from processes import started, wait_until

pytest_plugins = ["s3_fixtures"]

PROGRAM = """
    import json, pathlib, time

    kind, storage, stall_at, epochs = sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])

    def train(ctx):
        ctx.attach(state={})
        for epoch in ctx.epochs(6):
            while epoch == epochs:
                time.sleep(0.02)
            ctx.report(loss=epoch)

    def on_report(*told):
        if told[-1]["loss"] == stall_at:
            print("stalled", flush=True)
            time.sleep(1000)
        print(json.dumps(told[-1]["loss"]), flush=True)

    options = {"storage": storage, "metric": "loss", "on_report": on_report}
    options["on_start"] = lambda *told: print(json.dumps(told[-1]), flush=True)
    hr.tune(train, space={}, **options) if kind == "tune" else hr.fit(train, **options)
"""


def told_by(*arguments):
    with started(PROGRAM, *arguments, -1, -1) as program:
        output, errors = program.communicate()
    assert program.returncode == 0, errors
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(("kind", "epochs"), [("fit", 5), ("tune", 5), ("tune", 6)])
def test_a_callback_that_lags_misses_nothing_through_a_kill(tmp_path, kind, epochs):
    """With 6, the trial has finished by the time of the kill, and so is not started again."""
    folder = tmp_path / "trials" / "000000" if kind == "tune" else tmp_path

    def is_ahead():
        run = hr.load(folder)
        saved = run.checkpoint is not None and run.checkpoint.name >= "000001-00000003"
        return (
            saved
            and len(run.history) == epochs
            and (epochs < 6 or run.status["state"] == "finished")
        )

    with started(PROGRAM, kind, tmp_path, 2, epochs) as program:
        before = [*map(json.loads, itertools.takewhile("stalled\n".__ne__, program.stdout))]
        wait_until(lambda: any(folder.glob("checkpoints/*/*.json")) and is_ahead())
    run_id = hr.load(folder).run_id
    assert before == [run_id, 0, 1]
    assert told_by(kind, tmp_path) == [run_id, 2, 3, 4, 5]


def run_or_search(kind, **options):
    if kind == "fit":
        return hr.fit(searches.attached, config={"x": 1}, **options)
    return hr.tune(searches.attached, space={"x": hr.grid([1])}, metric="loss", **options)


@pytest.mark.parametrize("kind", ["fit", "tune"])
@pytest.mark.parametrize(
    ("on_start", "again"),
    [({"on_start": lambda *_: None}, [2, 3, 4, 5]), ({}, [3, 4, 5])],
    ids=["tracker", "pause"],
)
def test_after_a_callback_has_raised_a_resume_passes_on_the_rest(tmp_path, kind, on_start, again):
    told = []
    folder = tmp_path / "trials" / "000000" if kind == "tune" else tmp_path

    def fail_late(*report):
        if report[-1]["loss"] == 2:
            wait_until((folder / "metrics.jsonl").exists)
            wait_until(lambda: hr.load(folder).status["state"] == "finished")
            faults.raise_error()

    with pytest.raises(ValueError, match="an accident"):
        run_or_search(kind, storage=tmp_path, on_report=fail_late, **on_start)
    for _ in range(2):
        run_or_search(kind, storage=tmp_path, on_report=lambda *it: told.append(it[-1]["loss"]))
        assert told == again


@pytest.mark.parametrize("kind", ["fit", "tune"])
def test_remote_storage_has_the_last_confirmation_too(store, kind):
    told = []
    for _ in range(2):
        run_or_search(kind, storage=store.url, on_report=lambda *it: told.append(it[-1]["loss"]))
    assert told == [1, 2, 3, 4, 5]


def test_reports_that_were_made_without_a_callback_are_owed_to_nobody(tmp_path):
    told = []
    run_or_search("fit", storage=tmp_path)
    run_or_search("fit", storage=tmp_path, on_report=told.append)
    assert told == []


def test_a_run_of_version_1_does_not_replay_its_history(tmp_path):
    shutil.copytree(FIXTURES / "run_v1", tmp_path, dirs_exist_ok=True)
    told = []
    options = {"data": recipes.loaders(tmp_path), "storage": tmp_path / "run"}
    result = hr.fit(recipes.train, config={"epochs": 3}, on_report=told.append, **options)
    assert (len(told), told) == (2, result.history[1:])


def test_a_search_of_version_1_does_not_replay_its_history(tmp_path):
    shutil.copytree(FIXTURES / "search_v1", tmp_path, dirs_exist_ok=True)
    told = []
    result = hr.tune(
        searches.own_checkpoint,
        space={"x": hr.grid([1, 10, 5, 0])},
        metric="loss",
        scheduler=hr.PBT(interval=2),
        storage=tmp_path,
        on_report=lambda trial, report: told.append((trial, report)),
    )
    assert [report for trial, report in told if trial == 1] == result.trials[1].history[2:]
    assert {trial for trial, _ in told} == {0, 1, 2}
