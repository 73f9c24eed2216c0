"""`hr.check` and the warnings of undisturbed runs serve sharded models as they do plain ones."""

from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import headrace as hr
import sharded_runs
from headrace._private_sharding import parameter_groups
from headrace.train._check import examination, sizing
from headrace.train._check.faults import AFTER_REPORT, FORWARD, SHARDED_KINDS, plan_kills
from headrace.train._check.world_sizes import WorldSizes
from headrace.train._hazards import watch
from told import warnings_of

BACKWARD, UPDATE = SHARDED_KINDS.values()
ROWS = TensorDataset(torch.arange(48.0).view(16, 3) / 48)


@pytest.fixture
def only(monkeypatch):
    """Saves time by planning only the given kills, each a kind and a rank."""
    monkeypatch.setattr(sizing, "_LONGER", [])

    def keep(*kills):
        def plan(attempts, *choice):
            planned = plan_kills(attempts, *choice)
            return planned if choice else [it for it in planned if (it.kind, it.rank) in kills]

        monkeypatch.setattr(examination, "plan_kills", plan)

    return keep


def loaders(rows=1001, **options):
    table = hr.from_numpy(x=np.random.default_rng(0).random((rows, 3), np.float32))
    return {"train": hr.Loader(table, global_batch_size=8, output="torch", **options)}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(3, 5), nn.Linear(5, 1)

    def forward(self, x):
        return self.head(self.body(x).tanh())


def sharded(ctx):
    model = Net()
    fully_shard(model.body, mesh=ctx.mesh)
    return fully_shard(model, mesh=ctx.mesh)


def start(ctx, **more):
    model = sharded(ctx)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    ctx.attach(model=model, optimizer=optimizer, **more)
    return model, optimizer


def backward(model, batch):
    model(batch["x"]).square().mean().backward()


def unseeded(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(100):
        for batch in ctx.data["train"]:
            backward(model, batch)
            ctx.step()
        ctx.report()
    return model


def test_one_replica_is_exact_though_it_goes_back_to_a_snapshot(only):
    only((BACKWARD, 0), ("after the step", 1), (AFTER_REPORT, 0))
    config = sharded_runs.config_of(sharded_runs.Plan(averages=True))
    result = hr.check(sharded_runs.train, config=config, data=sharded_runs.loaders())
    assert (result.exact, result.warnings, len(result.faults)) == (True, [], 4), result
    assert result.faults[-1] == "a resize from 2 to 1 worker"
    assert sum(it.endswith("which lost a shard") for it in result.faults) == 1, result.faults


def test_a_run_without_copies_is_exact_from_its_start_or_its_checkpoint(only):
    only(("before the first step", 1), (BACKWARD, 1))
    result = hr.check(unseeded, data=loaders(), shard_copies=0, workers=2)
    assert (result.exact, result.warnings) == (True, []), result
    assert result.faults[1].endswith("which lost a shard")


def test_replicas_are_rehearsed_and_resized_whole(only):
    only((UPDATE, 3))
    result = hr.check(unseeded, data=loaders(), shard_size=2)
    assert (result.exact, result.warnings) == (True, []), result
    assert "lost a shard" not in result.faults[0]
    assert result.faults[1] == "a resize from 4 to 2 workers"


def test_shortened_loaders_of_a_function_keep_their_ranks_per_slice(only):
    def train(ctx):
        model = sharded_runs.build()
        sharded_runs.shard(model, ctx, sharded_runs.Plan(fsdp=False))
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        for batch in ctx.batches("train", steps=1000):
            model(batch["x"].mul(13).long()).square().mean().backward()
            ctx.step()

    only((BACKWARD, 1))
    data = lambda _: loaders(ranks_per_slice=2)  # noqa: E731
    result = hr.check(train, data=data, workers=(1, 3))
    assert (result.exact, result.warnings) == (True, []), result
    assert "15 steps and 0 reports on 2 workers" in result.summary
    assert {"a resize", "the rows of 'train' after the first 33"} <= set(result.not_covered)


def test_a_resize_counts_the_rows_of_a_shared_slice_once(only):
    def train(ctx):
        model = Net()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        for batch in ctx.batches("train", steps=1000):
            backward(model, batch)
            ctx.step()

    only()
    result = hr.check(train, data=loaders(), ranks_per_slice=2)
    assert result.faults == ["a resize from 4 to 2 workers"], result


@pytest.mark.parametrize(
    ("options", "first", "resized", "elastic"),
    [
        ({}, 2, 1, False),
        ({"workers": (1, 8), "ranks_per_slice": 3}, 6, 3, True),
        ({"workers": (5, 9), "shard_size": 2}, 6, 4, True),
        ({"workers": (3, 7), "shard_size": 4, "ranks_per_slice": 2}, 4, 8, False),
    ],
)
def test_the_numbers_of_workers_are_whole_units(options, first, resized, elastic):
    sizes = WorldSizes.of(options)
    assert (sizes.first, sizes.resized, sizes.elastic) == (first, resized, elastic)


@pytest.mark.parametrize(
    "options", [{"workers": 3, "shard_size": 2}, {"shard_size": 0}, {"ranks_per_slice": -1}]
)
def test_options_that_fit_refuses_are_refused(options):
    with pytest.raises(hr.ArgumentError, match="shard_size|ranks_per_slice"):
        hr.check(unseeded, data=loaders(), **options)


def test_a_difference_in_the_shard_of_another_rank_is_named(only):
    def train(ctx):
        seen = torch.distributed.tensor.zeros(
            2, device_mesh=ctx.mesh, placements=[torch.distributed.tensor.Shard(0)]
        )
        model, _ = start(ctx, seen=seen)
        for number, batch in enumerate(ctx.batches("train", steps=1000)):
            seen.to_local().fill_(number * ctx.rank)
            backward(model, batch)
            ctx.step()

    only((FORWARD, 0))
    summary = hr.check(train, data=loaders()).summary
    assert summary.endswith("rank 1's shard of 'seen' differs."), summary


def unattached_scheduler(ctx):
    model, optimizer = start(ctx)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)
    for batch in ctx.batches("train", steps=8):
        backward(model, batch)
        ctx.step()
        scheduler.step()


def unattached_average(ctx):
    model, _ = start(ctx)
    average = torch.zeros_like(model.body.weight.detach())
    for batch in ctx.batches("train", steps=8):
        backward(model, batch)
        ctx.step()
        average.lerp_(model.body.weight.detach(), 0.1)
    return {"average": average}


@pytest.mark.parametrize(
    ("train", "difference", "name"),
    [
        (unattached_scheduler, "'optimizer.param_groups.0.lr' is", "'scheduler'"),
        (unattached_average, "rank 0's shard of 'average' differs", "'average'"),
    ],
)
def test_unattached_state_differs_and_is_warned_of(only, train, difference, name):
    only((FORWARD, 0))
    result = hr.check(train, data=loaders())
    assert result.summary.startswith("differs after a kill"), result
    assert difference in result.summary
    assert [name in it for it in result.warnings] == [True]


class NoCollectives(TorchDispatchMode):
    """Any operation on a DTensor counts, since whether it communicates depends on its layout."""

    def __init__(self, offences):
        super().__init__()
        self.offences = offences

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if DTensor in types or "c10d" in str(function):
            self.offences.append(str(function))
            raise RuntimeError("an inspection must not do this")
        return function(*arguments, **(keywords or {}))


def warnings_of_program(program, data=None, **options):
    """Also asserts that no inspection fails, communicates, or changes what FSDP has gathered."""

    def train(ctx):
        # The inspections pass over a variable with such a name.
        offences, module_cache = [], []

        def gathered():
            weights = [id(it) for module in module_cache for it in module.parameters()]
            return weights, [it.is_sharded for it in parameter_groups(module_cache)]

        def guarded(_watch, action, *arguments):
            before = gathered()
            with NoCollectives(offences):
                action(*arguments)
            assert gathered() == before

        def note_module(module, _inputs):
            if module not in module_cache:
                module_cache.append(module)

        with (
            mock.patch.object(watch.Watch, "_guarded", guarded),
            nn.modules.module.register_module_forward_pre_hook(note_module),
        ):
            value = program(ctx)
        assert offences == []
        return value

    options = {"workers": 2, "max_failures": 0, **options}
    return warnings_of(hr.fit, train, data=data or loaders(25), **options)[1]


def many_hazards(ctx):
    ema, critic, shards = sharded(ctx), sharded(ctx), sharded(ctx)
    whole = Net()
    critic_optimizer = torch.optim.Adam(critic.parameters())
    model, _ = start(ctx)
    shards.load_state_dict(model.state_dict())
    whole.load_state_dict({name: it.full_tensor() for name, it in model.state_dict().items()})
    averages = {name: torch.zeros_like(it) for name, it in model.state_dict().items()}
    local = torch.zeros_like(model.body.bias.detach())
    for batch in ctx.batches("train", steps=6):
        with torch.no_grad():
            target = shards(batch["x"]) + whole(batch["x"])
        (model(batch["x"]) + critic(batch["x"]) - target).square().mean().backward()
        critic_optimizer.step()
        critic_optimizer.zero_grad()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        ctx.step()
        with torch.no_grad():
            local.to_local().lerp_(model.body.bias.to_local(), 0.1)
            for mean, weight in zip(ema.parameters(), model.parameters(), strict=True):
                mean.lerp_(weight, 0.1)
            for name, weight in model.named_parameters():
                averages[name].lerp_(weight, 0.1)
    return ema.state_dict(), averages, local


def test_each_hazard_of_a_sharded_model_is_warned_of():
    told = warnings_of_program(many_hazards)
    expected = [
        *("'ema'", "'critic'", "'critic_optimizer'", "'averages[", "'local'"),
        *("'shards', a copy", "'whole', a copy"),
    ]
    assert [name for name in expected if name not in " ".join(told)] == [], told
    assert [it for it in told if not any(name in it for name in expected)] == []


def correct(ctx):
    # The teacher keeps its gathered parameters after its first forward pass.
    teacher, model, ema = sharded(ctx).requires_grad_(False), sharded(ctx), sharded(ctx)
    teacher.load_state_dict(model.state_dict())
    head = teacher.head
    optimizer = torch.optim.AdamW(model.parameters())
    ctx.attach(model=model, optimizer=optimizer, ema=ema)
    for _ in ctx.epochs(3):
        for batch in ctx.data["train"]:
            target = teacher(batch["x"]) + head(torch.ones(5))
            (model(batch["x"]) - target).square().mean().backward()
            ctx.sync_gradients()
            norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            ctx.commit()
            ctx.log(norm=norm)
            with torch.no_grad():
                for mean, weight in zip(ema.parameters(), model.parameters(), strict=True):
                    mean.lerp_(weight, 0.1)
        with torch.no_grad():
            score = model(torch.ones(1, 3)).item()
        gathered = model.head.weight
        ctx.report(score=score, width=len(gathered))


def test_a_correct_sharded_program_gets_no_warning():
    assert warnings_of_program(correct) == []


def test_only_a_data_loader_with_the_same_rows_within_each_slice_is_correct():
    def train(ctx):
        model = Net()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        right = DataLoader(ROWS, 4, sampler=DistributedSampler(ROWS, 2, ctx.rank // 2))
        by_rank = DataLoader(ROWS, 4, sampler=DistributedSampler(ROWS))
        alike = DataLoader(ROWS, 4)
        for _ in ctx.epochs(1):
            for (x,) in right:
                model(x).mean().backward()
                ctx.step(rows=len(x))
            for (x,) in by_rank:
                model(x).mean().backward()
                ctx.step(rows=len(x))
            for (x,) in alike:
                model(x).mean().backward()
                ctx.step(rows=len(x))

    _, told = warnings_of(hr.fit, train, workers=4, ranks_per_slice=2)
    first = train.__code__.co_firstlineno
    assert len(told) == 2, told
    assert f":{first + 10}: " in told[0]
    assert "rank=ctx.rank // 2" in told[0]
    assert f":{first + 13}: " in told[1]
    assert "gives every rank all rows" in told[1]


def test_a_single_slice_may_have_all_rows_and_clip_before_the_step():
    def train(ctx):
        model = Net()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        for _ in ctx.epochs(1):
            for (x,) in ctx.data["train"]:
                model(x).mean().backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                ctx.step(rows=len(x))

    assert warnings_of_program(train, {"train": DataLoader(ROWS, 4)}, ranks_per_slice=2) == []
