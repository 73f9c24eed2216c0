"""A search that is resumed with something changed, and samplers that run out of points."""

import argparse
import itertools
import shutil

import numpy as np
import pytest

import headrace as hr
from searches import report_x
from told import warnings_of


def add_up(ctx):
    ctx.report(loss=ctx.config["x"] + ctx.config["fixed"].offset + ctx.config.get("extra", 0))


def loader(values):
    return hr.Loader(hr.from_numpy({"x": np.array(values)}), batch_size=2)


def test_old_trials_keep_their_config_and_each_change_is_named(tmp_path):
    def tune(trials, offset, values=(1, 2), config=None, **more):
        config = {"fixed": argparse.Namespace(offset=offset), **(config or {})}
        options = {"space": {"x": hr.uniform(0, 1)}, "metric": "loss", "storage": tmp_path, **more}
        return warnings_of(
            hr.tune, add_up, trials=trials, config=config, data=loader(values), **options
        )

    assert tune(2, 10)[1] == []
    assert tune(2, 10)[1] == []
    _, (changed, old) = tune(2, 10, values=(1, 3), sampler="quasi-random", scheduler="asha")
    for part in ("data/train/first_rows", "(random -> quasi-random)", "scheduler (FIFO -> ASHA"):
        assert part in changed
    assert "the result is the old one" in old

    result, (changed,) = tune(3, 20, config={"extra": 5})
    assert "config's extra (new: 5), fixed/offset (10 -> 20) after trials 0 to 1" in changed
    for trial, offset, extra in zip(result.trials, (10, 10, 20), (0, 0, 5), strict=True):
        x = trial.config["x"]
        more = {"extra": extra} if extra else {}
        assert trial.config == {"x": x, "fixed": argparse.Namespace(offset=offset), **more}
        assert trial.score == x + offset + extra
        assert (trial.configs[0]["x"], trial.configs[0]["fixed/offset"]) == (x, offset)
    assert result.table["config/fixed/offset"].to_pylist() == [10, 10, 20]

    fresh, told = tune(1, 30, resume=False)
    assert (told, fresh.best.score // 1) == ([], 30)
    assert len(list(tmp_path.glob("trials/*/journal"))) == 3


def test_a_metric_that_no_trial_reports_is_warned_of_once_before_the_search_ends(recwarn):
    def function(ctx):
        ctx.report(**{f"{name}_loss": 1 for name in ("train", "val")})

    told_by_then = []
    options = {"max_concurrent": 1, "on_report": lambda *_: told_by_then.append(len(recwarn))}
    hr.tune(function, space={"x": hr.grid(range(4))}, metric="loss", **options)
    assert told_by_then[-1] == len(recwarn) == 1
    assert "reports train_loss, val_loss" in str(recwarn[0].message)


@pytest.mark.filterwarnings("ignore:BruteForceSampler is experimental")
@pytest.mark.parametrize("kind", ["grid", "brute force"])
def test_an_exhaustive_sampler_tries_each_point_once_across_a_resume(tmp_path, kind):
    optuna = pytest.importorskip("optuna")
    points = {"x": [0, 1], "name": ["adam", None], "size": [5, 7]}
    space = {"x": hr.randint(0, 2), "name": hr.choice(points["name"]), "size": hr.grid([5, 7])}

    def tune(trials):
        sampler = optuna.samplers.BruteForceSampler()
        if kind == "grid":
            sampler = optuna.samplers.GridSampler({"x": [0, 1], "name": points["name"]})
        options = {"metric": "loss", "storage": tmp_path, "reuse_workers": True}
        result = hr.tune(report_x, space=space, trials=trials, sampler=sampler, **options)
        return [tuple(trial.config.values()) for trial in result.trials]

    assert len(tune(4)) == 4
    for _ in range(2):
        assert sorted(tune(20), key=str) == sorted(itertools.product(*points.values()), key=str)


def test_a_search_that_has_lost_its_journal_is_refused(tmp_path):
    def search():
        options = {"space": {"x": hr.grid([1, 2])}, "metric": "loss", "storage": tmp_path}
        return hr.tune(lambda ctx: ctx.report(loss=1), **options)

    search()
    shutil.rmtree(tmp_path / "journal")
    with pytest.raises(hr.DataError, match="has trials but no journal.*resume=False"):
        search()
