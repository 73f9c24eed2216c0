"""Any number of workers gives the weights of a plain loop in one process."""

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr
import recipes
from faults import Once
from recipes import EPOCHS, STEPS, TRAIN_ROWS, assert_exact, in_one_process, loaders, train

pytestmark = pytest.mark.contract

RECIPES = [
    *(recipes.Plain, recipes.Accumulating, recipes.Clipping, recipes.Scaling),
    *(recipes.ChangingEachEpoch, recipes.Sparse, recipes.Wide),
]


def assert_close(weights, expected):
    torch.testing.assert_close(weights, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("workers", [1, 3])
def test_an_undisturbed_run_equals_a_plain_loop(tables, recipe, workers):
    result = hr.fit(train, config={"recipe": recipe}, data=loaders(tables), workers=workers)
    assert_exact(result, tables, recipe)
    assert result.status["failures"] == 0


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("backend", ["shared_memory", "gloo"])
def test_so_does_one_that_loses_a_worker_in_mid_epoch(tables, tmp_path, recipe, backend):
    fault = Once(tmp_path / "fault", "reduce", steps=3 if recipe.accumulate > 1 else 10)
    config = {"recipe": recipe, "at": fault}
    result = hr.fit(train, config=config, data=loaders(tables), workers=(2, 3), backend=backend)
    assert_exact(result, tables, recipe)
    assert result.status["failures"] == 1


@pytest.mark.parametrize(
    "options",
    [{"shuffle": "window", "lanes": 3, "window_rows": 8}, {"shuffle": "global", "buckets": 4}],
)
def test_streams_and_shuffles_on_disk_recover_too(tables, tmp_path, options):
    config = {"at": Once(tmp_path / "fault", "forward", steps=9)}
    result = hr.fit(train, config=config, data=loaders(tables, **options), workers=(2, 3))
    assert_exact(result, tables, **options)


@pytest.mark.parametrize("recipe", [recipes.Plain, recipes.Accumulating])
def test_ranks_that_never_get_a_row_follow(tables, recipe):
    config = {"recipe": recipe, "epochs": 1}
    result = hr.fit(train, config=config, data=loaders(tables, global_batch_size=2), workers=3)
    assert_exact(result, tables, recipe, epochs=1, global_batch_size=2)


def test_a_batch_size_per_rank_is_frozen_by_the_first_group(tables, tmp_path):
    config = {"at": Once(tmp_path / "fault", "forward", steps=2, rank=1)}
    data = loaders(tables, global_batch_size=None, batch_size=6)
    result = hr.fit(train, config=config, data=data, workers=(1, 3))
    assert_exact(result, tables, global_batch_size=18)


@pytest.mark.parametrize("recipe", [recipes.Plain, recipes.Scaling, recipes.Sparse])
def test_step_is_the_two_halves_with_every_optimiser_between(tables, recipe):
    def function(ctx):
        it = recipe()
        ctx.attach(**it.state)
        for _ in ctx.epochs(EPOCHS):
            for batch in ctx.data["train"]:
                it.backward(it.loss(batch))
                ctx.step()
                it.after_step()
        return it.weights()

    result = hr.fit(function, data=loaders(tables), workers=2)
    assert_close(result.value, in_one_process(recipe, tables)[0])


def test_gradients_changed_after_the_backward_pass_are_the_ones_that_count(tables):
    class Twice(recipes.Wide):
        def backward(self, loss):
            loss.backward(retain_graph=True)
            loss.backward()
            for parameter in self.model.parameters():
                parameter.grad.mul_(0.5)

    result = hr.fit(train, config={"recipe": Twice}, data=loaders(tables), workers=2)
    assert_exact(result, tables, recipes.Wide)


def test_all_reduces_start_within_the_backward_pass(tables):
    def function(ctx):
        it = recipes.Wide()
        ctx.attach(**it.state)
        sent = []
        it.model[0].weight.register_hook(lambda _: sent.append(ctx._attachment._gradients._sent))
        for batch in ctx.data["train"]:
            it.loss(batch).backward()
            ctx.step()
        return sent

    assert min(hr.fit(function, data=loaders(tables), workers=2).value[1:]) >= 1


def test_a_foreign_loader_is_weighted_by_its_rows_and_resumed_by_the_step_count(tables, tmp_path):
    loader = loaders(tables)["train"]
    batches = [dict(batch) for _ in range(EPOCHS) for batch in loader]
    fault = Once(tmp_path / "fault", "forward", steps=4, rank=1)

    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        for batch in batches[ctx.steps :]:
            fault(ctx, "forward")
            own = {name: values[ctx.rank :: ctx.world_size] for name, values in batch.items()}
            if rows := len(own["y"]):
                it.loss(own).backward()
            ctx.step(rows=rows)
            it.after_step()
        return it.weights()

    result = hr.fit(function, workers=(2, 3))
    assert_close(result.value, in_one_process(recipes.Plain, tables)[0])
    assert (result.status["failures"], result.status["rows"]) == (1, EPOCHS * TRAIN_ROWS)


def test_a_failure_between_two_updates_of_one_step_is_mended_from_memory(tables, tmp_path, capsys):
    fault = Once(tmp_path / "fault", "second", steps=3, rank=1)

    def run(it, batch, sync, at):
        for place in ("first", "second"):
            it.model.zero_grad()
            it.loss(batch).backward()
            at(place)
            sync()
            it.update()

    def function(ctx):
        it = recipes.Plain()
        print(f"entered at {ctx.steps}")
        ctx.attach(**it.state)
        for batch in ctx.data["train"]:
            run(it, batch, ctx.sync_gradients, lambda place: fault(ctx, place))
            ctx.commit()
        return it.weights()

    expected = recipes.Plain()
    for batch in loaders(tables)["train"]:
        run(expected, batch, lambda: None, lambda _: None)
    assert_close(hr.fit(function, data=loaders(tables), workers=2).value, expected.weights())
    assert "entered at 3" in capsys.readouterr().out


def test_validation_within_an_epoch_counts_each_row_even_in_a_step_that_ranks_sit_out(
    tables, tmp_path
):
    fault = Once(tmp_path / "fault", "validation", steps=3)

    def function(ctx):
        it = recipes.Plain()
        next(iter(ctx.data["train"]))
        ctx.attach(**it.state)
        next(iter(ctx.data["train"]))
        for _ in ctx.epochs(EPOCHS):
            for batch in ctx.data["train"]:
                if batch.step % 3 == 0:
                    ids = []
                    for rows in ctx.data["test"]:
                        fault(ctx, "validation")
                        ids += rows.ids.tolist()
                    ctx.report(ids=sorted(ctx.sum(ids)), checkpoint=False)
                it.loss(batch).backward()
                ctx.step()
                it.after_step()
        return it.weights()

    result = hr.fit(function, data=loaders(tables), workers=3)
    assert_close(result.value, in_one_process(recipes.Plain, tables)[0])
    steps = [step for step in range(EPOCHS * STEPS) if step % STEPS % 3 == 0]
    assert [report["step"] for report in result.history] == steps
    assert all(report["ids"] == list(range(recipes.TEST_ROWS)) for report in result.history)


@pytest.mark.parametrize("last", [10, 14])
def test_a_loop_by_steps_with_a_break_recovers(tables, tmp_path, last):
    faults = [Once(tmp_path / "a", "step", steps=8), Once(tmp_path / "b", "end", steps=0, rank=1)]

    def function(ctx):
        it = recipes.Plain()
        ctx.attach(**it.state)
        ctx.report(done=False)
        while ctx.steps < last:
            for batch in ctx.data["train"]:
                faults[0](ctx, "step")
                it.loss(batch).backward()
                ctx.step()
                it.after_step()
                if ctx.steps == last:
                    break
        faults[1](ctx, "end")
        ctx.report(done=True)
        return it.weights()

    expected, loader = recipes.Plain(), loaders(tables)["train"]
    for batch in [*loader, *loader][:last]:
        expected.model.zero_grad()
        expected.loss(batch).backward()
        expected.update()
        expected.after_step()
    result = hr.fit(function, data=loaders(tables), workers=2)
    assert_close(result.value, expected.weights())
    assert result.history == [{"done": False, "step": 0}, {"done": True, "step": last}]
    assert result.status["failures"] == 2


def test_dropout_and_batch_statistics_replay_as_they_first_ran(tables, tmp_path):
    class Noisy(recipes.Plain):
        def make_model(self):
            return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))

    def run(at):
        data = loaders(tables, drop_last=True)
        return hr.fit(train, config={"recipe": Noisy, "at": at}, data=data, workers=2).value

    disturbed = run(Once(tmp_path / "fault", "reduce", steps=8, rank=1))
    torch.testing.assert_close(disturbed, run(lambda ctx, place: None), rtol=0, atol=0)


def test_ranks_start_from_rank_0s_state_and_validate_with_its_buffers(tables):
    def function(ctx):
        model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).double()
        extra = {"rank": ctx.rank, "array": np.full(2, ctx.rank)}
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), 0.1), extra=extra)
        noise = []
        for batch in ctx.data["train"]:
            noise.append(torch.rand(1).item())
            model(batch["x"]).square().mean().backward()
            ctx.step()
        return ctx.gather((model.state_dict(), extra["rank"], extra["array"].tolist(), noise))

    first, second = hr.fit(function, data=loaders(tables, drop_last=True), workers=2).value
    torch.testing.assert_close(first[0], second[0], rtol=0, atol=0)
    assert second[1:3] == (0, [0, 0])
    assert len({*first[3], *second[3]}) == 2 * (STEPS - 1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_and_channels_last_keep_their_type_and_layout(dtype):
    def function(ctx):
        model = nn.Conv2d(3, 4, 2).to(dtype, memory_format=torch.channels_last)
        ctx.attach(model=model)
        (model.weight * 1000 * (ctx.rank + 1)).sum().backward()
        ctx.sync_gradients(rows=10_000)
        gradient = model.weight.grad.clone()
        ctx.commit()
        return gradient

    gradient = hr.fit(function, workers=2).value
    torch.testing.assert_close(gradient, torch.full((4, 3, 2, 2), 1500, dtype=dtype))
    assert gradient.is_contiguous(memory_format=torch.channels_last)
