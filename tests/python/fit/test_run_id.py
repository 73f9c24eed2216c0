"""A run has one id through its recoveries and resumptions, and callbacks are told of it."""

import re

import pytest

import faults
import headrace as hr
import searches


@pytest.mark.contract
def test_the_id_outlasts_a_recovery_and_a_resume_but_no_fresh_start(tmp_path):
    def train(ctx):
        ctx.attach(state={})
        for epoch in ctx.epochs(3):
            if (epoch, ctx.rank) == (1, 0) and faults.first_time(tmp_path / "killed"):
                faults.die()
            ctx.report(ids=ctx.gather(ctx.run_id))
        return ctx.run_id

    told = []
    options = {"storage": tmp_path / "run", "on_start": told.append}
    job = hr.start(train, workers=2, on_report=lambda report: told.append("report"), **options)
    run_id = job.run_id
    first = job.wait()
    assert re.fullmatch("[0-9a-f]{32}", run_id)
    assert (first.status["failures"], first.run_id, job.run_id) == (1, run_id, run_id)
    assert [report["ids"] for report in first.history] == [[run_id] * 2] * 3
    assert told == [run_id, "report", "report", "report"]

    resumed = hr.fit(train, **options)
    fresh = hr.fit(train, resume=False, **options)
    assert resumed.run_id == resumed.value == run_id != fresh.run_id == fresh.value
    assert told[4:] == [run_id, fresh.run_id]
    assert hr.load(tmp_path / "run").run_id == fresh.run_id


def test_a_run_in_this_process_has_an_id_too():
    told = []
    results = [hr.fit(lambda ctx: ctx.run_id, workers=0, on_start=told.append) for _ in range(2)]
    assert told == [it.value for it in results] == [it.run_id for it in results]
    assert told[0] != told[1]


def test_an_error_in_on_start_stops_the_run_and_no_report_is_passed_on():
    reports = []
    with pytest.raises(ValueError, match="an accident"):
        hr.fit(
            searches.attached,
            config={"x": 1},
            on_start=faults.raise_error,
            on_report=reports.append,
        )
    assert reports == []
    with pytest.raises(hr.ArgumentError, match="on_start must be a function"):
        hr.fit(print, on_start="wandb")


def test_each_trial_keeps_its_own_id_through_inheritance_and_a_resume(tmp_path):
    told = set()
    options = {"space": {"x": hr.grid([1, 10])}, "metric": "loss", "storage": tmp_path}
    options |= {"scheduler": hr.PBT(interval=3), "on_start": lambda *it: told.add(it)}
    first, again = (hr.tune(searches.attached, **options).trials for _ in range(2))
    assert first[1].inheritances
    assert first[0].run_id != first[1].run_id
    for trials in (first, again, hr.load(tmp_path).trials):
        assert {(trial.index, trial.run_id) for trial in trials} == told
