"""Searches whose trials take over each other's processes."""

import atexit
import os

import pytest

import faults
import headrace as hr
import searches

pytestmark = pytest.mark.contract


def tune(function, **options):
    space = {"x": hr.grid([0, 1, 2, 3])}
    return hr.tune(function, space=space, metric="loss", max_concurrent=1, **options).trials


def report_pids(ctx):
    ctx.report(loss=0, pids=sorted(ctx.gather(os.getpid())))


@pytest.mark.parametrize(("reuse", "groups"), [(False, 4), (True, 1)])
@pytest.mark.local
def test_processes_are_shared_only_on_request_and_none_is_left(reuse, groups):
    trials = tune(report_pids, workers=2, reuse_workers=reuse)
    assert len({tuple(trial.metrics["pids"]) for trial in trials}) == groups
    assert not faults.workers_of(os.getpid())


@pytest.mark.parametrize("scheduler", ["fifo", "asha", "pbt"])
def test_the_outcome_is_the_same(tables, scheduler):
    def outcome(reuse):
        options = {"scheduler": scheduler, "max_concurrent": 1, "workers": 2}
        result = searches.tune(tables, trials=3, reuse_workers=reuse, **options)
        return [(trial.state, trial.config, trial.history) for trial in result.trials]

    assert outcome(reuse=True) == outcome(reuse=False)


def test_a_failed_trials_process_is_not_reused_and_exit_handlers_run_in_the_end(capsys):
    def function(ctx):
        if ctx.config["x"] == 1:
            raise ValueError("a bug")
        atexit.register(print, f"exit {ctx.config['x']}")
        report_pids(ctx)

    trials = tune(function, reuse_workers=True)
    assert [trial.state for trial in trials] == ["finished", "failed", "finished", "finished"]
    assert trials[0].metrics["pids"] != trials[2].metrics["pids"] == trials[3].metrics["pids"]
    output = capsys.readouterr().out
    assert [f"exit {x}" in output for x in range(4)] == [True, False, True, True]
