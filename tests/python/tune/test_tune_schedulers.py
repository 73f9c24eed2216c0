"""What the schedulers' decisions do to real trials, and a sampler that learns from them."""

import copy
import statistics

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

import headrace as hr
import recipes
import searches
from searches import losses_of, saved_total

pytestmark = pytest.mark.contract

SAVING = [searches.attached, searches.own_checkpoint, searches.attached_without_epochs]


@pytest.mark.parametrize("function", [*SAVING, searches.bare])
@pytest.mark.parametrize(
    ("scheduler", "workers", "lengths"),
    [
        (hr.ASHA(min_reports=2, reduction_factor=2), 2, [5, 2, 5, 2]),
        (hr.MedianStopping(min_trials=1), 1, [5, 1, 5, 1]),
    ],
)
def test_poor_trials_are_stopped_early_with_a_checkpoint(function, scheduler, workers, lengths):
    options = {"scheduler": scheduler, "workers": workers, "max_concurrent": 1}
    result = hr.tune(function, space={"x": hr.grid([2, 3, 1, 4])}, metric="loss", **options)
    assert [trial.state for trial in result.trials] == ["finished", "stopped"] * 2
    assert [len(trial.history) for trial in result.trials] == lengths
    assert [trial.value for trial in result.trials] == [10, None, 5, None]
    if function in SAVING:
        assert [saved_total(it) for it in result.trials] == [it.score for it in result.trials]


def test_a_stopped_trial_has_the_weights_of_its_last_report(tables):
    space = {"lr": hr.grid([0.05])}
    (trial,) = searches.tune(
        tables, space=space, scheduler=hr.ASHA(max_reports=2), workers=2
    ).trials
    assert trial.state == "stopped"
    weights, _ = recipes.in_one_process(lambda: searches.Tuned(trial.config), tables, epochs=2)
    torch.testing.assert_close(searches.saved_weights(trial), weights, rtol=0, atol=1e-10)


def config_in(trial, epoch):
    later = [it["config_before"] for it in trial.inheritances if it["reports"] > epoch]
    return [*later, trial.config][0]


def population_in_one_process(trials, tables):
    """Each trial's losses, if after each epoch the worst takes over from the best, with the config
    that the search says it got. Rates are set by hand."""
    members = [searches.Tuned({"lr": config_in(trial, 0)["lr"]}) for trial in trials]
    decays = [1.0] * len(trials)
    losses = np.zeros((len(trials), recipes.EPOCHS))
    loader = recipes.loaders(tables)["train"]
    for epoch in range(recipes.EPOCHS):
        if epoch > 0:
            best, worst = losses[:, epoch - 1].argmin(), losses[:, epoch - 1].argmax()
            for name, part in members[worst].state.items():
                part.load_state_dict(copy.deepcopy(members[best].state[name].state_dict()))
            decays[worst] = decays[best]
        for batch in loader:
            for i, member in enumerate(members):
                config = config_in(trials[i], epoch)
                member.state["optimizer"].param_groups[0]["lr"] = config["lr"] * decays[i]
                member.model.zero_grad()
                loss = member.loss(batch)
                loss.backward()
                member.update()
                decays[i] *= config.get("gamma", 1)
                losses[i, epoch] += loss.item() * batch.rows / recipes.TRAIN_ROWS
    return losses


@pytest.mark.parametrize("more", [{}, {"gamma": hr.uniform(0.7, 1)}], ids=["constant", "scheduled"])
def test_the_worst_goes_on_from_the_best_with_its_new_settings_at_any_concurrency(tables, more):
    options = {"space": searches.RATES | more, "trials": 3, "scheduler": "pbt"}
    trials = searches.tune(tables, max_concurrent=1, **options).trials
    assert [trial.state for trial in trials] == ["finished"] * 3
    assert sorted(it["reports"] for trial in trials for it in trial.inheritances) == [1, 2]
    for trial in trials:
        for it in trial.inheritances:
            assert config_in(trial, it["reports"]) != config_in(trials[it["donor"]], it["reports"])
    expected = population_in_one_process(trials, tables)
    np.testing.assert_allclose([*map(losses_of, trials)], expected, rtol=0, atol=1e-10)

    together = searches.tune(tables, cpus_per_worker=0.1, **options).trials
    for one, other in zip(trials, together, strict=True):
        assert (one.config, one.history) == (other.config, other.history)
        assert one.inheritances == other.inheritances


SCHEDULES = {
    "one cycle": lambda it, rate: lr_scheduler.OneCycleLR(it, rate, total_steps=10),
    "function": lambda it, _: lr_scheduler.LambdaLR(it, lambda step: 1 / (step + 1)),
    "warm-up": lambda it, _: lr_scheduler.SequentialLR(
        it, [lr_scheduler.LinearLR(it, 0.1), lr_scheduler.CosineAnnealingLR(it, 9)], [3]
    ),
}


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_an_inherited_rate_goes_on_as_its_own_schedule_would(schedule):
    def parts(config):
        model = torch.nn.Linear(1, 1)
        optimizer = torch.optim.AdamW(model.parameters(), config["lr"])
        return model, optimizer, schedule(optimizer, config["lr"])

    def advance(optimizer, scheduler):
        rates = [optimizer.param_groups[0]["lr"], *scheduler.get_last_lr()]
        optimizer.step()
        scheduler.step()
        return rates

    def function(ctx):
        model, optimizer, scheduler = parts(ctx.config)
        ctx.attach(model=model, optimizer=optimizer, scheduler=scheduler)
        for _ in ctx.epochs(4):
            ctx.report(loss=ctx.trial, rates=advance(optimizer, scheduler))

    options = {"trials": 2, "metric": "loss", "scheduler": hr.PBT(interval=2)}
    heir = hr.tune(function, space=searches.RATES, **options).trials[1]
    _, *own = parts(heir.config)
    expected = [advance(*own) for _ in range(4)]
    assert len(heir.inheritances) == 1
    np.testing.assert_allclose([report["rates"] for report in heir.history[2:]], expected[2:])


@pytest.mark.parametrize("function", SAVING)
def test_a_population_finishes_when_its_last_report_ends_a_round(function):
    scheduler = hr.PBT(interval=5, vary=[])
    result = hr.tune(function, space={"x": hr.grid([1, 10])}, metric="loss", scheduler=scheduler)
    assert [(it.state, it.score) for it in result.trials] == [("finished", 5), ("finished", 50)]
    assert (result.best.value, result.best.inheritances) == (5, [])


@pytest.mark.parametrize("function", SAVING)
def test_a_population_passes_on_any_kind_of_checkpoint(function):
    scheduler = hr.PBT(interval=3, vary=[])
    result = hr.tune(function, space={"x": hr.grid([1, 10])}, metric="loss", scheduler=scheduler)
    assert [*map(losses_of, result.trials)] == [[1, 2, 3, 4, 5], [10, 20, 30, 4, 5]]
    assert result.trials[1].inheritances == [{"reports": 3, "donor": 0, "config_before": {"x": 10}}]


def test_a_population_without_checkpoints_warns_and_still_ends():
    options = {"metric": "loss", "scheduler": hr.PBT(interval=3)}
    with pytest.warns(UserWarning, match="no checkpoints to pass on"):
        result = hr.tune(searches.bare, space={"x": hr.grid([1, 10])}, **options)
    assert [trial.value for trial in result.trials] == [5, 5]


def test_a_population_revives_a_diverged_trial_and_goes_on_without_a_failed_one():
    space = {"x": hr.grid([float("nan"), "no number", 1])}
    options = {"metric": "loss", "scheduler": hr.PBT(interval=3), "max_failures": 0}
    result = hr.tune(searches.attached, space=space, **options)
    assert [trial.value for trial in result.trials] == [5, None, 5]


def test_an_optuna_sampler_learns_from_the_trials_before_a_resume_too(tmp_path):
    optuna = pytest.importorskip("optuna")
    space = {"x": hr.uniform(0, 1), "n": hr.randint(0, 2), "kind": hr.choice([None, len])}

    def tune(trials):
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=10)
        options = {"metric": "loss", "mode": "max", "max_concurrent": 1, "storage": tmp_path}
        result = hr.tune(searches.report_x, space=space, trials=trials, sampler=sampler, **options)
        return [trial.config["x"] for trial in result.trials]

    first, second, third = tune(5), tune(10), tune(18)
    assert (second[:5], third[:10]) == (first, second)
    assert len(set(third)) == 18
    assert statistics.median(third[10:]) > 0.75
