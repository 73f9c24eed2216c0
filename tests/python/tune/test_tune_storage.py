"""A search's folder: resuming after a kill or a signal, and what is refused."""

import itertools
import os
import shutil
import signal
from types import SimpleNamespace

import pytest

import faults
import headrace as hr
import searches
from paths import FIXTURES, SUPPORT
from processes import started, wait_until
from recipes import EPOCHS, STEPS
from searches import assert_exact, losses_of, report_x

pytest_plugins = ["s3_fixtures"]

DRIVER = f"""
    sys.path.insert(0, {str(SUPPORT)!r})
    import time
    from pathlib import Path
    import searches

    def at(ctx, place):
        if place == "committed" and ctx.trial == 2 and ctx.steps > {STEPS}:
            print(ctx.steps)
            time.sleep(0.2)

    options = {{"trials": 4, "max_concurrent": 1, "storage": sys.argv[2]}}
    searches.tune(Path(sys.argv[1]), config={{"at": at}}, **options)
"""


def printed_by(driver):
    """Its lines, without those that PyTorch 2.8 prints for each new group."""
    return (line for line in driver.stdout if "[Gloo]" not in line)


def resume(tables, storage, log):
    """The steps that each trial takes to finish the driver's search."""

    def at(ctx, place):
        if place == "committed":
            with log.open("a") as file:
                file.write(str(ctx.trial))

    result = searches.tune(tables, trials=4, config={"at": at}, storage=storage)
    for trial in result.trials:
        assert_exact(trial, tables)
    return [log.read_text().count(str(trial)) for trial in range(4)]


@pytest.mark.parametrize("place", ["local", "s3"])
def test_a_killed_search_resumes_without_repeating_finished_trials(
    tables, tmp_path, request, place
):
    storage = request.getfixturevalue("store").url if place == "s3" else tmp_path / "search"
    with started(DRIVER, tables, storage) as driver:
        for _ in range(4):
            assert next(printed_by(driver)).startswith("[trial 2")
        with pytest.raises(hr.StateError, match="in use by another driver"):
            searches.tune(tables, trials=4, storage=storage)
        workers = faults.workers_of(driver.pid)
    wait_until(lambda: not any(faults.alive(worker.pid) for worker in workers))
    steps = resume(tables, storage, tmp_path / "log")
    assert (steps[:2], steps[3]) == ([0, 0], EPOCHS * STEPS)
    assert steps[2] % STEPS == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 143)])
def test_a_signal_checkpoints_the_running_trial_at_its_last_step(tables, tmp_path, number, status):
    with started(DRIVER, tables, tmp_path / "search") as driver:
        first = next(printed_by(driver))
        driver.send_signal(number)
        last = int([first, *printed_by(driver)][-1].split()[-1])
        assert driver.wait() == status
    steps = resume(tables, tmp_path / "search", tmp_path / "log")
    assert steps == [0, 0, EPOCHS * STEPS - last, EPOCHS * STEPS]


def test_more_trials_extend_a_search_whose_scheduler_remembers_the_earlier_ones(tmp_path):
    options = {"space": {"x": hr.uniform(0, 1)}, "metric": "loss", "max_concurrent": 1}

    def outcome(**more):
        result = hr.tune(searches.attached, scheduler="asha", mode="max", **options, **more)
        return [(trial.config, trial.state, trial.history) for trial in result.trials]

    whole = outcome(trials=6)
    assert {state for _, state, _ in whole[:3]} == {"finished", "stopped"}
    assert outcome(trials=3, storage=tmp_path) == whole[:3]
    assert outcome(trials=6, storage=tmp_path) == whole
    assert outcome(trials=2, storage=tmp_path) == whole


def with_report(ctx, report):
    names = ("checkpoint", "config", "epochs", "rank")
    return SimpleNamespace(report=report, **{name: getattr(ctx, name) for name in names})


def saves_once(ctx):
    def report(checkpoint, loss):
        ctx.report(checkpoint=None if next(turns) else checkpoint, loss=loss)

    turns = itertools.count()
    return searches.own_checkpoint(with_report(ctx, report))


def population(function, **more):
    options = {"trials": 3, "metric": "loss", "scheduler": hr.PBT(interval=2), **more}
    result = hr.tune(function, space={"x": hr.uniform(0, 1)}, **options)
    return [(trial.config, trial.inheritances, trial.history) for trial in result.trials]


def test_a_population_that_is_interrupted_ends_as_one_that_is_not(tmp_path):
    def function(ctx):
        if ctx.trial == 1 and ctx.checkpoint and faults.first_time(tmp_path / "once"):
            os.kill(driver, signal.SIGINT)
            faults.hang()
        return searches.own_checkpoint(ctx)

    driver = os.getpid()
    with pytest.raises(KeyboardInterrupt):
        population(function, storage=tmp_path / "search", grace_period=0.1)
    assert population(function, storage=tmp_path / "search") == population(searches.own_checkpoint)


def test_a_resumed_population_does_not_end_a_round_on_reports_that_no_checkpoint_holds(tmp_path):
    def cut_short(ctx):
        """It leaves what a kill between the round's last report and its checkpoint would."""
        if ctx.trial == 2:
            os.kill(driver, signal.SIGINT)
            faults.hang()
        return saves_once(ctx)

    driver = os.getpid()
    # The best trial, whose checkpoint is passed on, is then the first.
    options = {"storage": tmp_path, "max_concurrent": 1, "mode": "max"}
    with pytest.raises(KeyboardInterrupt):
        population(cut_short, grace_period=0.1, **options)
    whole = population(searches.own_checkpoint, mode="max")
    assert whole[2][1][0]["donor"] == 0
    assert population(searches.own_checkpoint, **options) == whole


@pytest.mark.filterwarnings("ignore:trial . passes on")
def test_a_resumed_population_keeps_a_metric_that_is_reported_after_its_checkpoint(tmp_path):
    def apart(ctx):
        def report(checkpoint, loss):
            ctx.report(checkpoint=checkpoint, saved=1)
            ctx.report(loss=loss)

        if ctx.trial == 2 and faults.first_time(tmp_path / "once"):
            os.kill(driver, signal.SIGINT)
            faults.hang()
        return searches.own_checkpoint(with_report(ctx, report))

    driver = os.getpid()
    with pytest.raises(KeyboardInterrupt):
        population(apart, storage=tmp_path / "search", max_concurrent=1, grace_period=0.1)
    assert population(apart, storage=tmp_path / "search") == population(apart)


def test_a_donor_whose_checkpoint_is_older_than_its_score_is_named():
    with pytest.warns(UserWarning, match="trial . passes on a checkpoint from before the report"):
        population(saves_once)


def test_a_failed_trial_is_run_again_only_if_asked(tmp_path):
    options = {"space": {"x": hr.grid([1])}, "metric": "loss", "storage": tmp_path}
    hr.tune(faults.raise_error, max_failures=0, **options)
    with pytest.raises(hr.TrainingError, match="(?s)1 failed.*an accident"):
        _ = hr.tune(report_x, **options).best
    for retry in (True, False):
        (trial,) = hr.tune(report_x, retry_failed=retry, **options).trials
        assert (trial.state, trial.error, trial.score) == ("finished", None, 1)


def test_another_search_is_refused_and_leaves_the_folder_usable(tmp_path):
    options = {"space": {"x": hr.grid([1])}, "metric": "loss", "storage": tmp_path}
    hr.tune(report_x, **options)
    for name, value in {
        "space": {"x": hr.grid([2])},
        "seed": 1,
        "metric": "m",
        "mode": "max",
    }.items():
        with pytest.raises(hr.ArgumentError, match=f"has the {name} .* another storage"):
            hr.tune(report_x, **options | {name: value})
    with pytest.raises(hr.ArgumentError, match="holds a search"):
        hr.fit(report_x, storage=tmp_path)
    with pytest.raises(hr.ArgumentError, match="holds a run of fit"):
        hr.tune(report_x, **options | {"storage": tmp_path / "trials" / "000000"})
    assert hr.tune(faults.raise_error, **options).best.score == 1


def test_a_search_folder_of_format_1_resumes(tmp_path):
    """It holds a population in its second round, of which one trial has failed."""
    shutil.copytree(FIXTURES / "search_v1", tmp_path, dirs_exist_ok=True)
    options = {"metric": "loss", "scheduler": hr.PBT(interval=2), "storage": tmp_path}
    result = hr.tune(searches.own_checkpoint, space={"x": hr.grid([1, 10, 5, 0])}, **options)
    assert [trial.state for trial in result.trials] == ["finished"] * 3 + ["failed"]
    expected = [[1, 2, 3, 4, 5], [10, 20, 3, 4, 5], [5, 10, 15, 20, 5], []]
    assert [*map(losses_of, result.trials)] == expected


def test_a_search_of_a_later_format_is_refused(tmp_path):
    options = {"space": {"x": hr.grid([1])}, "metric": "loss", "storage": tmp_path}
    hr.tune(report_x, **options)
    (path,) = tmp_path.glob("journal/*")
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(hr.StateError, match="later Headrace"):
        hr.tune(report_x, **options)
