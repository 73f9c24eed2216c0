"""Reports as JSON lines, for TensorBoard, and to a callback."""

import json
import math
import shutil
import time

import pytest

import faults
import headrace as hr
import recipes

pytestmark = pytest.mark.filterwarnings("ignore:the checkpoint .* is damaged")


def lines_of(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def scalars_of(folder, tag):
    """As TensorBoard's own reader finds them, which checks each record's checksums."""
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    events = reading.EventAccumulator(str(folder / "tensorboard")).Reload()
    return [(event.step, event.value) for event in events.Scalars(tag)]


def test_all_three_hold_the_history_once_through_a_resume_that_goes_back(tables, tmp_path):
    received = []
    options = {"data": recipes.loaders(tables), "storage": tmp_path, "on_report": received.append}
    first = hr.fit(recipes.train, workers=2, **options)
    assert received == first.history == lines_of(tmp_path)
    shutil.rmtree(first.checkpoint)
    second = hr.fit(recipes.train, config={"epochs": 5}, **options)
    assert [report["epoch"] for report in received] == [0, 1, 2, 2, 3, 4]
    assert lines_of(tmp_path) == second.history
    assert scalars_of(tmp_path, "loss") == [
        (report["step"], pytest.approx(report["loss"])) for report in second.history
    ]
    assert [value for _, value in scalars_of(tmp_path, "world_size")] == [2, 2, 1, 1, 1]


def test_a_report_that_a_recovery_makes_again_comes_again_only_if_it_differs(tmp_path):
    def train(ctx):
        is_first_attempt = faults.first_time(tmp_path / "began")
        ctx.report(name="same", loss=math.nan)
        ctx.report(name="lost" if is_first_attempt else "kept")
        if is_first_attempt:
            faults.raise_error()

    received = []
    result = hr.fit(train, on_report=received.append)
    assert [report["name"] for report in result.history] == ["same", "kept"]
    assert [report["name"] for report in received] == ["same", "lost", "kept"]


def test_the_files_can_be_read_while_the_run_goes_on(tmp_path):
    name = 'é "quoted"\n' + "long" * 50

    def train(ctx):
        for i in range(2):
            ctx.report({name: i, "bad": math.nan, "note": ["text", {"x": -math.inf}]})
            while not (tmp_path / "metrics.jsonl").exists() or len(lines_of(tmp_path)) <= i:
                time.sleep(0.02)

    assert hr.fit(train, storage=tmp_path).metrics["note"] == ["text", {"x": -math.inf}]
    assert lines_of(tmp_path) == [
        {name: i, "bad": None, "note": ["text", {"x": None}]} for i in range(2)
    ]
    assert scalars_of(tmp_path, name) == [(0, 0), (1, 1)]
    assert all(math.isnan(value) for _, value in scalars_of(tmp_path, "bad"))


def test_a_search_tells_whose_report_it_is(tmp_path):
    received = []
    hr.tune(
        lambda ctx: ctx.report(loss=ctx.config["x"]),
        space={"x": hr.grid([5, 7])},
        metric="loss",
        storage=tmp_path,
        on_report=lambda trial, metrics: received.append((trial, metrics["loss"])),
    )
    assert sorted(received) == [(0, 5), (1, 7)]
    assert scalars_of(tmp_path / "trials" / "000001", "loss") == [(0, 7)]


@pytest.mark.parametrize("search", [False, True])
def test_a_callback_that_raises_stops_the_run_with_a_checkpoint(tables, tmp_path, search):
    calls = []

    def refuse(*report):
        calls.append(report)
        raise KeyError("enough")

    run, extra = (hr.tune, {"space": {}, "metric": "loss"}) if search else (hr.fit, {})
    options = {"data": recipes.loaders(tables), "storage": tmp_path, "config": {"epochs": 10**6}}
    with pytest.raises(KeyError, match="enough"):
        run(recipes.train, on_report=refuse, **options, **extra)
    assert len(calls) == 1
    assert list(tmp_path.rglob("headrace-manifest.json"))


def test_a_callback_must_be_a_function():
    with pytest.raises(hr.ArgumentError, match="on_report must be a function"):
        hr.fit(print, on_report="print")
