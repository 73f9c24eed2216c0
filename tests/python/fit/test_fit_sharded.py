"""A sharded model trains as one process would, in the loop that any other model has."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import headrace as hr
import sharded_runs
from sharded_runs import Plan, build, fit, loaders
from told import warnings_of

PLANS = {
    "plain": (Plan(), {"workers": 3}),
    "over gloo": (Plan(weighs=True), {"workers": 3, "backend": "gloo"}),
    "one worker": (Plan(), {"workers": 1}),
    "in process": (Plan(), {"workers": 0}),
    "accumulated by tokens": (Plan(accumulation=3, weighs=True), {"workers": 3}),
    "reduced once": (Plan(accumulation=2, weighs=True, reduces_each_batch=False), {"workers": 2}),
    "by steps, with an average": (Plan(by_steps=True, averages=True), {"workers": 2}),
    "partly sharded": (Plan(plain_head=True, clips=False, weighs=True), {"workers": 3}),
    "replicas": (Plan(accumulation=2), {"workers": 4, "shard_size": 2}),
    "replicas of one": (Plan(), {"workers": 2, "shard_size": 1}),
    "tensor parallel": (Plan(fsdp=False, clips=False), {"workers": 4, "ranks_per_slice": 2}),
    "both": (Plan(clips=False, weighs=True), {"workers": 4, "ranks_per_slice": 2}),
}


@pytest.mark.parametrize("name", PLANS)
def test_the_result_is_that_of_a_plain_loop_and_nothing_is_warned_of(name):
    plan, options = PLANS[name]
    result, told = fit(plan, **options)
    assert (told, result.status["failures"]) == ([], 0)


def test_one_loaders_ranks_per_slice_holds_for_the_run():
    def data(_config):
        return {"train": loaders(ranks_per_slice=2)["train"], "test": loaders()["test"]}

    result, told = fit(Plan(fsdp=False, clips=False), data=data, workers=(1, 3))
    assert (told, result.status["failures"]) == ([], 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"workers": 2}, {"shard": 2}),
        ({"workers": 2, "shard_size": 2}, {"replicate": 1, "shard": 2}),
        ({"workers": 2, "ranks_per_slice": 2}, {"shard": 1, "tensor": 2}),
        (
            {"workers": 4, "shard_size": 2, "ranks_per_slice": 2},
            {"replicate": 2, "shard": 1, "tensor": 2},
        ),
    ],
)
def test_the_mesh_has_a_dimension_for_each_option(options, expected):
    def train(ctx):
        return dict(zip(ctx.mesh.mesh_dim_names, ctx.mesh.shape, strict=True))

    assert list(hr.fit(train, **options).value.items()) == list(expected.items())


def test_the_ranks_of_a_slice_draw_alike_and_count_once():
    def train(ctx):
        ctx.attach(model=nn.Linear(1, 1))
        batch = next(iter(ctx.data["train"]))
        return ctx.gather((batch.ids.tolist(), torch.rand(1).item())), ctx.sum(len(batch.ids))

    seen, rows = hr.fit(train, data=loaders(), workers=4, ranks_per_slice=2).value
    assert (seen[0], seen[2], rows) == (seen[1], seen[3], sharded_runs.BATCH)
    assert seen[0][1] != seen[2][1]


def test_a_sum_of_values_that_differ_within_a_slice_is_warned_of():
    _, told = warnings_of(hr.fit, lambda ctx: ctx.sum(ctx.rank), workers=2, ranks_per_slice=2)
    assert len(told) == 1
    assert "sum(ctx.gather(value))" in told[0]


def test_unseeded_replicas_start_alike():
    def train(ctx):
        model = fully_shard(nn.Linear(4, 4), mesh=ctx.mesh)
        ctx.attach(model=model)
        return ctx.gather(model.weight.to_local().tolist())

    shards = hr.fit(train, workers=4, shard_size=2).value
    assert shards[:2] == shards[2:]
    assert shards[0] != shards[1]


def test_a_gradient_that_is_cleared_does_not_count():
    def train(ctx):
        model = build()
        if ctx.world_size > 1:
            fully_shard(model, mesh=ctx.mesh)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        ctx.attach(model=model, optimizer=optimizer)
        for batch in ctx.data["train"]:
            sharded_runs.loss_of(model, batch["ids"], batch["targets"], Plan()).backward()
            if ctx.batch_step % 3 == 1:
                optimizer.zero_grad(set_to_none=ctx.batch_step == 1)
            else:
                ctx.step()
        return model.state_dict(), ctx.rows

    (plain, rows), (sharded, its_rows) = (
        hr.fit(train, data=loaders(), workers=count).value for count in (1, 2)
    )
    sharded_runs.assert_close(sharded, plain)
    assert its_rows == rows == sharded_runs.ROWS - 2 * sharded_runs.BATCH


def test_batches_of_an_unmanaged_loader_count_as_they_are_weighed():
    x = torch.arange(12.0, dtype=torch.float64).view(3, 4)

    def train(ctx):
        torch.manual_seed(0)
        model = fully_shard(nn.Linear(4, 3).double(), mesh=ctx.mesh)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.001))
        own = x.chunk(ctx.world_size)[ctx.rank]
        ctx.weigh(len(own))
        model(own).square().mean().backward()
        ctx.step()
        model(x[:2].chunk(ctx.world_size)[ctx.rank]).square().mean().backward()
        ctx.step(rows=2 // ctx.world_size)
        return model.state_dict()

    sharded_runs.assert_close(hr.fit(train, workers=2).value, hr.fit(train).value)


def test_a_logged_or_reported_dtensor_is_the_whole_value():
    def train(ctx):
        weight = fully_shard(nn.Linear(3, 4), mesh=ctx.mesh).weight.detach().fill_(1)
        ctx.log(total=weight.sum())
        ctx.report(norm=weight.norm(1), twice=ctx.sum(weight.sum()))

    assert hr.fit(train, workers=2).metrics == {"total": 12, "norm": 12, "twice": 24}


def weighs_late(ctx, model):
    for batch in ctx.data["train"]:
        model(batch["ids"]).mean().backward()
        ctx.weigh(3)


def passes_unequal_rows(ctx, model):
    F.mse_loss(model(torch.ones(1, 1).long()), torch.ones(1, 1, 13).double()).backward()
    ctx.step(rows=1 + ctx.rank)


def runs_on_one_rank(ctx, model):
    if ctx.rank == 0:
        model(torch.ones(1, 1).long())
    ctx.report()


def returns_on_one_rank(ctx, model):
    return model.state_dict() if ctx.rank == 0 else None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (weighs_late, "Call ctx.weigh before each backward pass"),
        (passes_unequal_rows, r"in place of step\(rows=\)"),
        (runs_on_one_rank, "rank 0 is in the forward or backward pass.*rank 1 is in report"),
        (returns_on_one_rank, "Return them on every rank"),
    ],
)
def test_what_sharding_rules_out_is_named(body, message):
    def train(ctx):
        model = fully_shard(build(), mesh=ctx.mesh)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        return body(ctx, model)

    with pytest.raises(hr.TrainingError, match=message):
        hr.fit(train, data=loaders(), workers=2)


@pytest.mark.parametrize("attaches_model", [True, False])
def test_a_mesh_that_would_not_average_all_slices_is_refused(attaches_model):
    def train(ctx):
        mesh = init_device_mesh("cpu", (2, 1), mesh_dim_names=("all", "alone"))
        model = fully_shard(build(), mesh=mesh["alone" if attaches_model else "all"])
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        ctx.attach(optimizer=optimizer, **({"model": model} if attaches_model else {}))

    message = "would not average" if attaches_model else "attach that model too"
    with pytest.raises(hr.TrainingError, match=message):
        hr.fit(train, workers=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 3, "shard_size": 2}, "groups of 2"),
        ({"workers": 6, "shard_size": 3, "ranks_per_slice": 2}, "a multiple of ranks_per_slice"),
        ({"shard_copies": 2}, "0 or 1"),
        ({"shard_size": 0}, "shard_size"),
    ],
)
def test_options_that_make_no_group_are_refused(options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.fit(lambda ctx: None, **options)


def test_a_loaders_ranks_per_slice_that_makes_no_group_is_refused():
    with pytest.raises(hr.TrainingError, match="groups of 2"):
        hr.fit(lambda ctx: None, data=loaders(ranks_per_slice=2), workers=3)
