"""`hr.load` gives from a folder what `fit` or `tune` returned."""

import argparse
import dataclasses
import pickle
import shutil

import pytest

import faults
import headrace as hr
import searches
from paths import FIXTURES
from processes import wait_until
from searches import losses_of

pytest_plugins = ["s3_fixtures"]

SCORES = [3, 9, 4, 2, 5]


def scored(ctx):
    ctx.attach(state={})
    for epoch in ctx.epochs(len(SCORES)):
        ctx.report(score=SCORES[epoch], nested={"epoch": [epoch]})
    return "a value"


def content_of(folder):
    paths = [folder, *folder.rglob("*")]
    return {it: (it.stat().st_mtime_ns, it.is_file() and it.read_bytes()) for it in paths}


@pytest.mark.parametrize("place", ["local", "s3"])
def test_a_run_comes_back_as_fit_returned_it_but_for_its_value(place, tmp_path, request):
    storage = request.getfixturevalue("store").url if place == "s3" else tmp_path
    config = {"optimizer": {"lr": 0.1, "betas": [0.9, 0.99]}, "frozen": [], "name": None}
    result = hr.fit(scored, config=config, metric="score", mode="max", storage=storage)
    loaded = hr.load(storage)
    assert loaded == dataclasses.replace(result, value=None, status=loaded.status)
    assert loaded.config == config
    assert str(loaded.best_checkpoint).endswith("000001-00000001")
    assert loaded.status == {**result.status, "capacity": 0, "time": loaded.status["time"]}


def test_objects_in_a_config_come_back_as_dicts_and_secrets_do_not(tmp_path):
    config = argparse.Namespace(model=argparse.Namespace(sizes=tuple(range(12))), token="hunter2")
    hr.fit(lambda ctx: None, config=config, storage=tmp_path, workers=0)
    loaded = hr.load(tmp_path).config
    assert loaded.pop("token").startswith("<hidden ")
    assert loaded == {"model": {"sizes": list(range(12))}}


def test_a_key_with_thousands_of_slashes_does_not_lose_the_result(tmp_path):
    key = "a/" * 3000 + "z"
    result = hr.fit(lambda ctx: "done", config={key: 1}, storage=tmp_path, workers=0)
    assert result.value == "done"
    assert hr.load(tmp_path).config == result.config
    parts, node = [], result.config
    while isinstance(node, dict):
        [(part, node)] = node.items()
        parts.append(part)
    assert ("/".join(parts), node) == (key, 1)


def test_a_search_comes_back_with_its_best_trial_lineage_and_tables(tmp_path):
    def train(ctx):
        if ctx.config["x"] == 5:
            faults.raise_error()
        searches.attached(ctx)

    space = {"x": hr.grid([10, 1, 5]), "net": {"act": hr.choice(["relu", None])}}
    options = {"config": {"net": {"depth": 2}}, "scheduler": hr.PBT(interval=2), "max_failures": 0}
    result = hr.tune(train, space=space, metric="loss", storage=tmp_path, **options)
    loaded = hr.load(tmp_path)
    assert [trial.state for trial in loaded.trials] == ["finished", "finished", "failed"]
    assert loaded.trials[0].inheritances[0]["config_before"]["x"] == 10
    for ours, theirs in zip(loaded.trials, result.trials, strict=True):
        public = [name for name in vars(theirs) if not name.startswith("_")]
        assert [vars(ours)[name] for name in public] == [vars(theirs)[name] for name in public]
    assert (loaded.best.index, loaded.storage) == (result.best.index, result.storage)
    assert (loaded.table, loaded.reports) == (result.table, result.reports)
    assert hr.load(tmp_path / "trials" / "000001").history == result.trials[1].history


def test_a_key_that_changed_between_trials_gets_a_column(tmp_path):
    options = {"space": {"x": hr.uniform(0, 1)}, "metric": "loss", "storage": tmp_path}
    hr.tune(searches.report_x, config={"depth": 1, "same": 0}, trials=1, **options)
    with pytest.warns(UserWarning, match="has changed"):
        result = hr.tune(searches.report_x, config={"depth": 2, "same": 0}, trials=2, **options)
    loaded = hr.load(tmp_path)
    assert [trial.config for trial in loaded.trials] == [trial.config for trial in result.trials]
    assert loaded.table.select(result.table.column_names) == result.table
    assert "config/same" not in loaded.table.column_names


def test_the_domains_within_an_option_stand_beside_it(tmp_path):
    space = {"x": hr.grid([1]), "net": hr.choice([{"width": hr.grid([8])}])}
    hr.tune(searches.report_x, space=space, trials=1, metric="loss", storage=tmp_path)
    assert hr.load(tmp_path).best.config == {"x": 1, "net": {"width": "grid"}, "net/0/width": 8}


def test_a_run_that_is_going_on_is_unfinished(tmp_path):
    def train(ctx):
        ctx.report(loss=1)
        faults.hang()

    job = hr.start(train, storage=tmp_path, grace_period=0.1)
    try:
        wait_until(lambda: list(tmp_path.glob("journal/*.jsonl")) and hr.load(tmp_path).history)
        loaded = hr.load(tmp_path)
    finally:
        job.stop()
        job.stop()
        job.wait()
    assert (loaded.status["state"], loaded.run_id) == ("unfinished", job.run_id)


@pytest.fixture
def no_unpickling(monkeypatch):
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("something was unpickled"))


@pytest.mark.usefixtures("no_unpickling", "no_warning")
def test_a_run_of_version_1_opens_and_is_left_as_it_was():
    folder = FIXTURES / "run_v1" / "run"
    before = content_of(folder)
    run = hr.load(folder)
    assert (run.run_id, run.config, run.configs, run.best_checkpoint) == (None, None, [None], None)
    assert (run.metrics["loss"], run.metrics["step"]) == (0.8289308020295356, 7)
    assert run.checkpoint == folder / "checkpoints" / "000001-90000000"
    assert (run.status["state"], run.status["steps"]) == ("stopped", 10)
    assert content_of(folder) == before


@pytest.mark.usefixtures("no_unpickling", "no_warning")
def test_a_search_of_version_1_opens_and_is_left_as_it_was():
    """It holds a population in its second round. Trial 1 has inherited from trial 0."""
    folder = FIXTURES / "search_v1"
    before = content_of(folder)
    search = hr.load(folder)
    assert [trial.state for trial in search.trials] == ["unfinished"] * 3 + ["failed"]
    assert [trial.config["x"] for trial in search.trials] == [1, 10, 5, 0]
    assert [trial.run_id for trial in search.trials] == [None] * 4
    assert losses_of(search.trials[1]) == [10, 20]
    assert search.trials[1].inheritances == [{"reports": 2, "donor": 0, "config_before": {"x": 10}}]
    assert (search.best.index, search.best.value) == (0, None)
    assert search.best.checkpoint == folder / "trials/000000/checkpoints/000002-00000001"
    assert content_of(folder) == before


@pytest.mark.usefixtures("no_unpickling", "no_warning")
@pytest.mark.parametrize(
    "journal", sorted(FIXTURES.glob("*run*/journal")), ids=lambda it: it.parent.name
)
def test_every_stored_run_has_its_last_checkpoint(journal):
    assert hr.load(journal.parent).checkpoint == max(journal.parent.glob("checkpoints/*"))


def test_a_trial_of_version_1_gets_a_lasting_id_when_it_goes_on(tmp_path):
    shutil.copytree(FIXTURES / "search_v1", tmp_path, dirs_exist_ok=True)
    options = {"metric": "loss", "scheduler": hr.PBT(interval=2), "storage": tmp_path}
    result = hr.tune(searches.own_checkpoint, space={"x": hr.grid([1, 10, 5, 0])}, **options)
    ids = [trial.run_id for trial in hr.load(tmp_path).trials]
    assert ids == [trial.run_id for trial in result.trials]
    assert [it is None for it in ids] == [False, False, False, True]


def test_inherited_settings_that_version_1_did_not_record_are_not_guessed(tmp_path):
    shutil.copytree(FIXTURES / "search_v1", tmp_path, dirs_exist_ok=True)
    journal = tmp_path / "journal" / "000000.jsonl"
    end = '{"event":"result","trial":1,"state":"finished"}\n'
    journal.write_text(journal.read_text().replace('"point":[0.0]}', '"point":[0.8]}') + end)
    with pytest.warns(UserWarning, match="which settings trial 1 had after report 2"):
        assert hr.load(tmp_path).trials[1].config == {}


def test_a_damaged_checkpoint_is_named_and_passed_over(tmp_path):
    shutil.copytree(FIXTURES / "run_v1" / "run", tmp_path, dirs_exist_ok=True)
    (tmp_path / "checkpoints" / "000001-90000000" / "headrace-manifest.json").write_text("{")
    before = content_of(tmp_path)
    with pytest.warns(UserWarning, match="000001-90000000' is left out: its manifest is malformed"):
        assert hr.load(tmp_path).checkpoint.name == "000001-00000000"
    assert content_of(tmp_path) == before


def test_what_a_partial_copy_of_a_search_lacks_is_named(tmp_path):
    options = {"space": {"x": hr.uniform(0, 1)}, "metric": "loss", "storage": tmp_path}
    for trials in (1, 2):
        hr.tune(searches.report_x, trials=trials, **options)
    shutil.rmtree(tmp_path / "trials" / "000000")
    with pytest.warns(UserWarning, match="000000' has no journal, so trial 0 has no score"):
        assert hr.load(tmp_path).best.index == 1
    (tmp_path / "journal" / "000000.jsonl").unlink()
    with pytest.warns(UserWarning, match="journal/000000.jsonl' is missing"):
        assert hr.load(tmp_path).trials == []


def test_a_folder_without_a_run_is_named_and_not_made(tmp_path):
    with pytest.raises(hr.NotFoundError, match="missing' does not exist"):
        hr.load(tmp_path / "missing")
    with pytest.raises(hr.NotFoundError, match="has no journal"):
        hr.load(tmp_path)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(hr.ArgumentError, match="storage must be a path"):
        hr.load(None)
