"""Runs on mixes, ramps and rows grouped by length."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import headrace as hr
from faults import Once
from mixes import assert_whole_passes, endless, numbers, rows_in

pytestmark = pytest.mark.usefixtures("no_warning")

SIZES = {"a": 11, "b": 4, "c": 6}


def mixed(weights, **options):
    dataset = hr.mix({name: numbers(SIZES[name]) for name in weights}, weights, rows=31)
    return hr.Loader(dataset, shuffle=True, **{"global_batch_size": 5} | options)


def model_and_optimizer():
    model = torch.nn.Linear(1, 1, dtype=torch.float64)
    for parameter in model.parameters():
        torch.nn.init.ones_(parameter)
    return model, torch.optim.SGD(model.parameters(), lr=0.01)


def loss_of(model, batch):
    return model(torch.as_tensor(batch["x"]).double()[:, None]).sin().mean()


def train(ctx):
    model, optimizer = model_and_optimizer()
    ctx.attach(model=model, optimizer=optimizer)
    for batch in ctx.batches("train", steps=ctx.config["steps"]):
        loss_of(model, batch).backward()
        if "at" in ctx.config:
            ctx.config["at"](ctx, "forward")
        ctx.step()
    return model.weight.item()


@pytest.mark.parametrize(
    "make",
    [
        lambda: mixed({"a": 2, "b": 1}, global_batch_size=[(0, 1), (3, 4), (40, 9)]),
        lambda: hr.Loader(numbers(31), global_batch_size=4, shuffle=True, group_by_length="x"),
    ],
)
def test_weights_equal_a_plain_loops_through_a_kill(tmp_path, make):
    model, optimizer = model_and_optimizer()
    for batch in itertools.islice(endless(make()), 20):
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        optimizer.step()
    config = {"steps": 20, "at": Once(tmp_path / "kill", "forward", 6)}
    result = hr.fit(train, data=make(), config=config, workers=2)
    assert (tmp_path / "kill-0").exists()
    np.testing.assert_allclose(result.value, model.weight.item(), rtol=0, atol=1e-10)


def noted(tmp_path, loader, steps):
    """The batches of a stored run that goes on to so many steps."""
    batches = []

    def note(ctx):
        model, optimizer = model_and_optimizer()
        ctx.attach(model=model, optimizer=optimizer)
        for batch in ctx.batches("train", steps=steps):
            batches.append(batch)
            loss_of(model, batch).backward()
            ctx.step()

    hr.fit(note, data=loader, storage=tmp_path / "run", workers=0)
    return batches


def test_a_stored_run_goes_on_under_other_weights_and_sources(tmp_path):
    rows = []
    for steps, weights in [(4, {"a": 1, "b": 1}), (9, {"a": 1, "c": 4}), (20, {"b": 1, "c": 1})]:
        new = [row for batch in noted(tmp_path, mixed(weights), steps) for row in rows_in(batch)]
        assert {source for source, _ in new} == set(weights)
        rows += new
    assert len(rows) == 2 * 31 + 6 * 5
    assert_whole_passes(rows, SIZES)


def test_a_run_that_resumes_with_steps_too_large_for_the_rest_goes_on_to_the_next_epoch(tmp_path):
    noted(tmp_path, hr.Loader(numbers(100), global_batch_size=10, drop_last=True), 9)
    larger = hr.Loader(numbers(100), global_batch_size=[(0, 30)], drop_last=True)
    assert [batch.ids[0] for batch in noted(tmp_path, larger, 11)] == [0, 30]


def test_a_balanced_run_names_its_classes_rightly_after_a_file_was_added(tmp_path):
    def add(name, labels):
        pq.write_table(pa.table({"label": labels, "x": [1] * len(labels)}), tmp_path / name)
        dataset = hr.read_parquet(tmp_path / "*.parquet").balance("label", rows=40)
        return hr.Loader(dataset, batch_size=4)

    noted(tmp_path, add("a.parquet", ["cat", "dog"]), 1)
    with pytest.warns(UserWarning, match="ignores 1 new file"):
        (batch,) = noted(tmp_path, add("b.parquet", ["ant"]), 2)
    assert batch.sources.tolist() == batch["label"]


def test_a_run_refuses_what_it_could_not_keep_exact():
    with pytest.raises(hr.StateError, match="its whole ramp"):
        hr.fit(
            lambda ctx: ctx.data["train"].set_global_batch_size(2), data=mixed({"a": 1}), workers=0
        )
    with pytest.raises(TypeError, match="has a ramp"):
        hr.fit(
            lambda ctx: len(ctx.data["train"]),
            data=mixed({"a": 1}, global_batch_size=[(0, 2)]),
            workers=0,
        )
    with pytest.raises(hr.ArgumentError, match="uneven='pad'"):
        hr.fit(train, data=mixed({"a": 1}, uneven="pad"), workers=0)
