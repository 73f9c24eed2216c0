"""Loops as people write them give, through a kill, what they give in one plain process."""

import copy
import time

import pytest
import torch
from torch import nn

import headrace as hr
import recipes
from faults import Once
from processes import wait_until
from recipes import STEPS, loaders

pytestmark = pytest.mark.contract


class OneProcess:
    """The meaning of `ctx` where nothing is shared and nothing fails."""

    def __init__(self, data):
        self.data, self.config, self.steps, self.history = data, {}, 0, []
        self.epochs, self.sum = range, lambda value: value

    def attach(self, **objects):
        self.optimizer = objects["optimizer"]

    def step(self):
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.steps += 1

    def report(self, **metrics):
        self.history.append(metrics)


class Run(recipes.Plain):
    def __init__(self, ctx):
        super().__init__()
        self.ctx, self.optimizer = ctx, self.state["optimizer"]

    def attach(self, **more):
        self.ctx.attach(**{**self.state, **more})

    def at(self, place):
        self.ctx.config.get("at", lambda ctx, place: None)(self.ctx, place)

    def epoch(self, before=lambda batch: None, after=lambda batch: None):
        for batch in self.ctx.data["train"]:
            before(batch)
            self.at("forward")
            self.loss(batch).backward()
            self.ctx.step()
            after(batch)

    def validate(self, name="test"):
        total = 0.0
        for batch in self.ctx.data[name]:
            self.at("validation")
            total += self.loss(batch).item() * batch.rows
        self.ctx.report(total=self.ctx.sum(total))

    @torch.no_grad()
    def scale(self, factor):
        for parameter in self.model.parameters():
            parameter.mul_(factor)

    def validate_with_other_weights(self, batch):
        if batch.step == 3:
            self.scale(0.5)
            self.validate()
            self.scale(2)


def epochs_of_its_own(run):
    run.attach()
    for _ in range(3):
        run.epoch()
        run.after_step()
        run.validate()


def changes_after_attach_and_between_two_loops(run):
    run.attach()
    for _ in range(2):
        run.scale(0.9)
        run.optimizer.param_groups[0]["lr"] /= 2
        for _ in run.ctx.epochs(1):
            run.epoch()


def weights_changed_before_each_forward_pass(run):
    run.attach()
    for _ in run.ctx.epochs(2):
        run.epoch(before=lambda batch: run.scale(0.99))


def other_weights_before_a_step(run):
    run.attach()
    for _ in run.ctx.epochs(2):
        run.epoch(before=run.validate_with_other_weights)


def other_weights_after_a_step(run):
    run.attach()
    for _ in run.ctx.epochs(2):
        run.epoch(after=run.validate_with_other_weights)


def a_break_and_then_a_change(run):
    run.attach()
    for _ in run.ctx.epochs(3):
        for batch in run.ctx.data["train"]:
            run.at("forward")
            run.loss(batch).backward()
            run.ctx.step()
            if batch.step == STEPS - 1 - run.ctx.steps // 10:
                break
        run.scale(0.9)
        run.validate()


def a_layer_that_joins_later(run):
    first = run.model[0].requires_grad_(False)
    optimizer = torch.optim.SGD(run.model[2].parameters(), lr=0.1, momentum=0.9)
    run.ctx.attach(model=run.model, optimizer=optimizer)
    for epoch in run.ctx.epochs(2):
        run.epoch()
        if epoch == 0:
            optimizer.add_param_group({"params": first.requires_grad_().parameters(), "lr": 0.05})


def parameters_outside_the_model(run):
    gain, offset = (nn.Parameter(torch.tensor(1.0, dtype=torch.float64)) for _ in range(2))
    run.optimizer.add_param_group({"params": [gain, offset]})
    run.model.register_forward_hook(lambda _module, _input, output: output * gain + offset)
    run.attach(extra={"nested": [gain], "alias": run.model.state_dict()})
    for _ in run.ctx.epochs(2):
        run.epoch()


def gradients_that_are_thrown_away(run):
    run.attach()
    for epoch in run.ctx.epochs(2):
        for batch in run.ctx.data["train"]:
            run.optimizer.zero_grad(set_to_none=epoch == 0)
            run.at("forward")
            run.loss(batch).backward()
            if batch.step not in (1, 5):
                run.ctx.step()


def a_second_pass_over_the_training_rows(run):
    run.attach()
    kept = iter(run.ctx.data["train"])
    next(kept)
    for _ in run.ctx.epochs(2):
        run.epoch(before=lambda batch: batch.step == 2 and run.validate("train"))


SHAPES = [
    (epochs_of_its_own, "forward"),
    (changes_after_attach_and_between_two_loops, "forward"),
    (weights_changed_before_each_forward_pass, "forward"),
    (other_weights_before_a_step, "validation"),
    (other_weights_after_a_step, "validation"),
    (a_break_and_then_a_change, "validation"),
    (a_layer_that_joins_later, "forward"),
    (parameters_outside_the_model, "forward"),
    (gradients_that_are_thrown_away, "forward"),
    (a_second_pass_over_the_training_rows, "forward"),
]


@pytest.mark.parametrize(("shape", "place"), SHAPES)
def test_the_weights_and_reports_are_those_of_one_process(tables, tmp_path, shape, place):
    def function(ctx):
        shape(run := Run(ctx))
        return copy.deepcopy(run.weights())

    # In file order, as a plain loader takes a break or a second pass for a repeat of its epoch.
    reference = OneProcess({name: Fresh(name, tables) for name in ("train", "test")})
    expected = function(reference)
    config = {"at": Once(tmp_path / "fault", place, STEPS + 2, rank=1)}
    result = hr.fit(function, config=config, data=loaders(tables, shuffle=False), workers=2)
    torch.testing.assert_close(result.value, expected, rtol=0, atol=1e-10)
    totals = [report["total"] for report in reference.history]
    assert [report["total"] for report in result.history] == pytest.approx(totals, abs=1e-9)
    assert (result.status["steps"], result.status["failures"]) == (reference.steps, 1)


class Fresh:
    def __init__(self, name, tables):
        self.name, self.tables = name, tables

    def __iter__(self):
        return iter(loaders(self.tables, shuffle=False)[self.name])


def test_an_edit_that_leaves_the_gradients_version_alone_counts(tables):
    class Masked(recipes.Wide):
        def backward(self, loss):
            loss.backward()
            self.model[-1].weight.grad.data[:, :100] = 0

    result = hr.fit(recipes.train, config={"recipe": Masked}, data=loaders(tables), workers=2)
    recipes.assert_exact(result, tables, Masked)


def test_unequal_shares_of_two_loaders_are_warned_of(tables):
    def function(ctx):
        (run := Run(ctx)).attach()
        for first, second in zip(ctx.data["test"], ctx.data["train"], strict=False):
            (run.loss(first) + run.loss(second)).backward()
            ctx.step()
            break

    with pytest.warns(UserWarning, match="has unequal shares"):
        hr.fit(function, data=loaders(tables), workers=2)


def test_what_is_logged_after_a_step_survives_a_resize(tables, tmp_path):
    def function(ctx):
        ctx.attach()
        for batch in ctx.data["train"]:
            ctx.step()
            ctx.log(mean=batch.ids.double().mean())
            while ctx.steps == 2 and not (tmp_path / "resized").exists():
                time.sleep(0.01)
        ctx.report(world_size=ctx.world_size)

    job = hr.start(function, data=loaders(tables), workers=(1, 2))
    wait_until(lambda: job.status()["steps"] == 2)
    job.set_capacity(1)
    time.sleep(0.3)
    (tmp_path / "resized").touch()
    report = job.wait().metrics
    assert (report["mean"], report["world_size"]) == (
        pytest.approx((recipes.TRAIN_ROWS - 1) / 2),
        1,
    )
