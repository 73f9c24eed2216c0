"""Training by steps: `ctx.batches`, step limits, validation every few steps, and weights."""

import itertools
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import headrace as hr
import recipes
from faults import Once
from recipes import STEPS, loaders

pytestmark = [pytest.mark.contract, pytest.mark.usefixtures("no_warning")]


def nowhere(_ctx, _place):
    pass


def in_one_process(tables, steps):
    """The weights after that many steps of a plain loop, and each step's loss."""
    it, loader, losses = recipes.Plain(), loaders(tables)["train"], []
    for batch in itertools.islice((b for _ in itertools.count() for b in loader), steps):
        it.model.zero_grad()
        losses.append(it.loss(batch))
        losses[-1].backward()
        it.update()
        it.after_step()
    return it.weights(), [loss.item() for loss in losses]


def assert_close(weights, expected):
    torch.testing.assert_close(weights, expected, rtol=0, atol=1e-10)


def one_step(ctx, it, batch):
    ctx.config.get("at", nowhere)(ctx, "forward")
    loss = it.loss(batch)
    loss.backward()
    ctx.step()
    ctx.config.get("at", nowhere)(ctx, "committed")
    it.after_step()
    return loss


def validate(ctx, it):
    total = 0.0
    for batch in ctx.data["test"]:
        ctx.config.get("at", nowhere)(ctx, "validation")
        total += it.loss(batch).item() * batch.rows
    ctx.report(total=ctx.sum(total))


def by_batches(ctx, it, limit):
    for batch in ctx.batches("train", steps=limit):
        one_step(ctx, it, batch)


def by_break_in_epochs(ctx, it, limit):
    for _ in ctx.epochs(100):
        for batch in ctx.data["train"]:
            one_step(ctx, it, batch)
            if ctx.steps >= limit:
                return


def by_check_before_the_step(ctx, it, limit):
    while ctx.steps < limit:
        for batch in ctx.data["train"]:
            if ctx.steps >= limit:
                break
            one_step(ctx, it, batch)


def by_hand(ctx, it, limit):
    batches = ctx.batches("train")
    while ctx.steps < limit:
        one_step(ctx, it, next(batches))


@pytest.mark.parametrize(
    "loop", [by_batches, by_break_in_epochs, by_check_before_the_step, by_hand]
)
def test_a_run_that_is_given_more_steps_goes_on_after_its_last_batch(tables, tmp_path, loop):
    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        loop(ctx, it, ctx.config["steps"])
        validate(ctx, it)
        return it.weights()

    options = {"data": loaders(tables), "storage": tmp_path, "workers": 2}
    # The second limit falls on an epoch's last batch, in which rank 1 has no rows.
    limits = [3, 3, STEPS, STEPS + 2]
    for limit in limits:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*config")
            result = hr.fit(function, config={"steps": limit}, **options)
        assert_close(result.value, in_one_process(tables, limit)[0])
    assert [report["step"] for report in result.history] == limits[1:]


@pytest.mark.parametrize("counter", ["range", "variable"])
def test_a_loop_that_counts_its_batches_runs_on_a_rank_without_rows_too(tables, counter):
    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)

        def step(batch):
            F.mse_loss(it.model(batch["x"]).squeeze(1), batch["y"]).backward()
            ctx.step()
            it.after_step()
            return batch.rows

        for _ in ctx.epochs(2):
            batches, done = iter(ctx.data["train"]), ctx.steps % STEPS
            if counter == "range":
                for _ in range(done, STEPS):
                    rows = step(next(batches))
            else:
                while done < STEPS:
                    rows = step(next(batches))
                    done += 1
            ctx.report(rows=ctx.gather(rows) == [1, 0])
        return it.weights()

    result = hr.fit(function, data=loaders(tables), workers=2)
    assert_close(result.value, in_one_process(tables, 2 * STEPS)[0])
    assert [report["rows"] for report in result.history] == [True, True]


def test_a_model_that_fails_on_an_empty_batch_is_told_why(tables):
    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        batches = ctx.batches("train")
        for _ in range(ctx.steps, STEPS):
            one_step(ctx, it, next(batches))

    with pytest.raises(hr.TrainingError, match="had no rows.*drop_last"):
        hr.fit(function, data=loaders(tables), workers=2, max_failures=0)


def validation_after_the_step(ctx, it):
    for batch in ctx.batches("train", steps=12):
        loss = one_step(ctx, it, batch)
        ctx.log(loss=loss)
        if ctx.steps % 4 == 0:
            validate(ctx, it)


def validation_before_the_batch(ctx, it):
    batches = ctx.batches("train")
    while ctx.steps < 12:
        if ctx.steps and ctx.steps % 4 == 0:
            validate(ctx, it)
        ctx.log(loss=one_step(ctx, it, next(batches)))
    validate(ctx, it)


def validation_between_chunks(ctx, it):
    while ctx.steps < 12:
        for batch in ctx.batches("train", steps=ctx.steps + 4):
            ctx.log(loss=one_step(ctx, it, batch))
        validate(ctx, it)


@pytest.mark.parametrize(
    "loop", [validation_after_the_step, validation_before_the_batch, validation_between_chunks]
)
def test_validation_every_few_steps_is_reported_once_through_kills(tables, tmp_path, loop):
    faults = [
        Once(tmp_path / "a", "committed", 2, rank=1),
        Once(tmp_path / "b", "forward", 4, rank=0),
        Once(tmp_path / "c", "forward", 5, rank=1),
        Once(tmp_path / "d", "validation", 8, rank=1),
        Once(tmp_path / "e", "validation", 12, rank=0),
    ]

    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        loop(ctx, it)
        return it.weights()

    told = []
    config = {"at": lambda ctx, place: [fault(ctx, place) for fault in faults]}
    options = {"workers": 2, "max_failures": 5, "on_report": told.append}
    result = hr.fit(function, config=config, data=loaders(tables), **options)
    weights, losses = in_one_process(tables, 12)
    rows = [1 if step % STEPS == STEPS - 1 else recipes.BATCH for step in range(12)]
    means = [np.average(losses[n : n + 4], weights=rows[n : n + 4]) for n in (0, 4, 8)]
    assert_close(result.value, weights)
    assert [report["step"] for report in result.history] == [4, 8, 12]
    assert [report["loss"] for report in result.history] == pytest.approx(means, abs=1e-10)
    assert (told, result.status["failures"]) == (result.history, 5)


def test_batch_step_numbers_collated_batches_and_an_evaluation_sees_every_row():
    def function(ctx):
        seen = []
        ctx.attach(seen=seen)
        for limit in (2, 5):
            for ids in ctx.batches(steps=limit):
                seen.append((ctx.batch_step, ids))
                ctx.step()
            seen.append([row for ids in ctx.data["train"] for row in ids])
        return seen

    loader = hr.Loader(hr.from_numpy(x=np.arange(3)), batch_size=1, collate=lambda b: [*b.ids])
    steps = [(step % 3, [step % 3]) for step in range(5)]
    assert hr.fit(function, data=loader).value == [*steps[:2], [0, 1, 2], *steps[2:], [0, 1, 2]]


def test_steps_count_the_training_batches_of_a_function_that_does_not_attach(tables):
    def function(ctx):
        next(iter(ctx.data["train"]))
        for _ in ctx.batches("train", steps=STEPS + 2):
            pass
        list(ctx.data["test"])
        ctx.report()

    assert hr.fit(function, data=loaders(tables)).metrics == {"step": STEPS + 2}


def slices_of_new_passes(ctx):
    return itertools.islice(ctx.data["train"], 2)


def first_batches(ctx):
    return [next(iter(ctx.data["train"]))]


@pytest.mark.parametrize("source", [slices_of_new_passes, first_batches])
def test_passes_that_are_left_early_outside_epochs_are_warned_of(tables, source):
    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        while ctx.steps < 4:
            for batch in source(ctx):
                one_step(ctx, it, batch)

    with pytest.warns(UserWarning, match=r"ctx\.batches") as caught:
        hr.fit(function, data=loaders(tables))
    assert any("ctx.batches('train'" in str(it.message) for it in caught)


def masked_loss(it, batch):
    """A mean over the rows that count, as a loss over unmasked tokens is. It may be 0 / 0."""
    weights = (batch["word"] < 12) * (batch["word"] + 0.5).double()
    errors = (it.model(batch["x"]).squeeze(1) - batch["y"]).square()
    return (errors * weights).sum() / weights.sum(), weights.sum()


@pytest.mark.parametrize(("workers", "late"), [(1, False), (3, False), (2, True)])
def test_weigh_gives_the_mean_over_all_weights_under_accumulation(tables, workers, late):
    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        for batch in ctx.data["train"]:
            loss, weight = masked_loss(it, batch)
            ctx.log(loss=loss)
            if not late:
                ctx.weigh(weight)
            loss.backward()
            if late:
                ctx.weigh(weight)
            if batch.step % 3 == 2:
                ctx.step()
                ctx.report()
        return it.weights()

    options = {"global_batch_size": 8, "drop_last": True}
    expected, batches, losses = recipes.Plain(), list(loaders(tables, **options)["train"]), []
    for first in range(0, len(batches), 3):
        rows = {
            name: torch.cat([b[name] for b in batches[first : first + 3]]) for name in batches[0]
        }
        expected.model.zero_grad()
        losses.append(masked_loss(expected, rows)[0])
        losses[-1].backward()
        expected.update()
    result = hr.fit(function, data=loaders(tables, **options), workers=workers)
    assert_close(result.value, expected.weights())
    assert [it["loss"] for it in result.history] == pytest.approx([it.item() for it in losses])
    assert result.status["rows"] == 8 * len(batches)


def test_rows_given_after_several_batches_keep_the_sum_and_warn():
    def function(ctx):
        weight = torch.nn.Parameter(torch.zeros(1))
        ctx.attach(optimizer=torch.optim.SGD([weight], 1.0))
        for _ in ctx.data["train"]:
            weight.sum().backward()
        ctx.step(rows=16)
        return weight.item()

    with pytest.warns(UserWarning, match="ctx.weigh"):
        result = hr.fit(function, data=hr.Loader(hr.from_numpy(x=np.ones(16)), batch_size=4))
    assert result.value == -4


@pytest.mark.parametrize("order", [("train", "rare"), ("rare", "train")])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_step_draws_on_a_loader_that_leaves_a_rank_without_rows(tables, tmp_path, order, zipped):
    def data():
        rare = hr.Loader(
            loaders(tables)["test"].dataset.limit(4), global_batch_size=1, output="torch"
        )
        return {**loaders(tables), "rare": rare}

    def loss_of(it, batches):
        rows = {name: torch.cat([batch[name] for batch in batches]) for name in ("x", "y")}
        return F.mse_loss(it.model(rows["x"]).squeeze(1), rows["y"])

    def forever(loader):
        while True:
            yield from loader

    fault = Once(tmp_path / "fault", "forward", 5, rank=1)

    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        if zipped:
            for batches in zip(*(ctx.batches(name, steps=10) for name in order), strict=False):
                fault(ctx, "forward")
                loss_of(it, batches).backward()
                ctx.step()
        sources = [forever(ctx.data[name]) for name in order]
        while ctx.steps < 10:
            fault(ctx, "forward")
            loss_of(it, [next(source) for source in sources]).backward()
            ctx.step()
        return it.weights()

    expected = recipes.Plain()
    for batches in itertools.islice(
        zip(*(forever(data()[name]) for name in order), strict=True), 10
    ):
        expected.model.zero_grad()
        loss_of(expected, batches).backward()
        expected.update()
    result = hr.fit(function, data=data(), workers=2)
    assert_close(result.value, expected.weights())
    assert result.status["failures"] == 1
