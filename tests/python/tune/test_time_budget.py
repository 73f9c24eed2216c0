"""`tune(time_budget=)`. No test depends on how much gets done within a budget."""

import re
import shutil
import time

import pytest

import headrace as hr
import searches
from paths import FIXTURES
from searches import losses_of, report_x, saved_total

UNIT = {"x": hr.uniform(0, 1)}


def counting_until(gate):
    """Returns a function that adds `x` to a total in each epoch, until `gate` exists."""

    def train(ctx):
        state = {"total": 0}
        ctx.attach(state=state)
        for _ in ctx.epochs(10**6):
            state["total"] += ctx.config["x"]
            ctx.report(loss=state["total"])
            if gate.exists():
                break
            time.sleep(0.02)

    return train


def with_growing_budgets(is_enough, *arguments, **options):
    budgets = (0.5 * 2**doublings for doublings in range(7))
    results = (hr.tune(*arguments, time_budget=it, metric="loss", **options) for it in budgets)
    return next(filter(is_enough, results))


@pytest.mark.contract
@pytest.mark.usefixtures("no_warning")
def test_a_running_trial_is_checkpointed_and_a_resume_goes_on_with_all(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    train = counting_until(tmp_path / "gate")
    options = {"space": {"x": hr.grid([3, 1])}, "max_concurrent": 1, "storage": tmp_path / "s"}
    cut = with_growing_budgets(lambda it: it.trials and it.trials[0].history, train, **options)
    [trial] = cut.trials
    assert (trial.state, trial.error, cut.best.index) == ("unfinished", None, 0)
    assert saved_total(trial) == trial.score == 3 * len(trial.history)
    shown = capsys.readouterr().err
    assert "used up, with 2 trials left. The same call goes on" in shown
    assert re.search(
        r"\n0 +unfinished .*\n1 trial in \d+ s, 1 unfinished; 1 more not started", shown
    )
    assert [it.state for it in hr.load(tmp_path / "s").trials] == ["unfinished"]

    (tmp_path / "gate").touch()
    first, second = hr.tune(train, time_budget=1e6, metric="loss", **options).trials
    assert (first.state, second.state, first.run_id) == ("finished", "finished", trial.run_id)
    assert losses_of(first) == [3 * (epoch + 1) for epoch in range(len(trial.history) + 1)]
    assert "used up" not in capsys.readouterr().err


def test_without_a_number_of_trials_they_are_drawn_until_the_time_is_up(monkeypatch, capsys):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    result = with_growing_budgets(
        lambda it: sum(trial.state == "finished" for trial in it.trials) > 2, report_x, space=UNIT
    )
    scored = [trial for trial in result.trials if trial.history]
    assert result.best.config["x"] == min(trial.config["x"] for trial in scored)
    assert f"\n{len(result.trials)} trials in " in capsys.readouterr().err


def test_a_call_without_the_budget_finishes_the_trials_that_were_drawn(tmp_path):
    train = counting_until(tmp_path / "gate")
    options = {"space": UNIT, "storage": tmp_path / "s"}
    cut = with_growing_budgets(lambda it: it.reports.num_rows, train, **options)
    (tmp_path / "gate").touch()
    for _ in range(2):
        ended = hr.tune(train, metric="loss", **options)
        assert [(it.state, it.config) for it in ended.trials] == [
            ("finished", it.config) for it in cut.trials
        ]
    with pytest.raises(hr.ArgumentError, match="say how many trials"):
        hr.tune(train, metric="loss", resume=False, **options)


def test_any_other_search_still_needs_its_number_of_trials(tmp_path):
    options = {"space": UNIT, "metric": "loss", "storage": tmp_path / "s"}
    with pytest.raises(hr.ArgumentError, match="say how many trials"):
        hr.tune(report_x, **options)
    assert not (tmp_path / "s").exists()
    hr.tune(report_x, trials=1, **options)
    with pytest.raises(hr.ArgumentError, match="say how many trials"):
        hr.tune(report_x, **options)


def test_a_population_that_is_cut_again_and_again_ends_as_an_undisturbed_one(tmp_path):
    options = {"space": {"x": hr.grid([1, 10, 5])}, "scheduler": hr.PBT(interval=2)}
    whole = hr.tune(searches.attached, metric="loss", **options)
    for doublings in range(12):
        budget = 0.02 * 2**doublings
        cut = hr.tune(
            searches.attached, metric="loss", storage=tmp_path, time_budget=budget, **options
        )
        if [trial.state for trial in cut.trials] == ["finished"] * 3:
            break
    assert [*map(losses_of, cut.trials)] == [*map(losses_of, whole.trials)]


def test_a_trial_whose_last_checkpoint_cannot_be_written_has_failed(tmp_path, capsys):
    def train(ctx):
        ctx.attach(state={})
        (tmp_path / "trials" / "000000" / "checkpoints").touch()
        ctx.report(loss=1, checkpoint=False)
        for _ in ctx.epochs(10**6):
            time.sleep(0.02)

    options = {"space": {"x": hr.grid([1])}, "storage": tmp_path}
    [trial] = with_growing_budgets(lambda it: it.reports.num_rows, train, **options).trials
    assert trial.state == "failed"
    assert "checkpoints" in trial.error
    assert "trial 0 (x=1) failed" in capsys.readouterr().err


def test_an_heir_that_has_not_reported_yet_has_the_settings_that_made_its_score(tmp_path):
    """Trial 1 has made two reports with x = 10, and has then inherited x = 1."""
    shutil.copytree(FIXTURES / "search_v1", tmp_path, dirs_exist_ok=True)
    options = {"space": {"x": hr.grid([1, 10, 5, 0])}, "scheduler": hr.PBT(interval=2)}
    options |= {"metric": "loss", "storage": tmp_path}
    cut = hr.tune(searches.own_checkpoint, time_budget=1e-9, **options)
    for result in (cut, hr.load(tmp_path)):
        assert (result.trials[1].score, result.trials[1].config) == (20, {"x": 10})
        assert result.table["config/x"].to_pylist() == [1, 10, 5, 0]
    heir = hr.tune(searches.own_checkpoint, **options).trials[1]
    assert losses_of(heir)[:3] == [10, 20, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_budget": 0}, "time_budget must be above 0 seconds"),
        ({"time_budget": float("nan")}, "time_budget must be"),
        ({"time_budget": "1h"}, "time_budget must be"),
        ({"time_budget": 5, "scheduler": "pbt"}, "say how many trials"),
    ],
)
def test_a_wrong_budget_is_refused(options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.tune(report_x, space=UNIT, metric="loss", **options)
