"""`hr.check` tells exact functions from others, and says what differed."""

import random
import tempfile
import time

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import faults
import headrace as hr
from headrace.train._check import examination, sizing
from headrace.train._check.entries import entries_of
from headrace.train._check.faults import AFTER_REPORT, FORWARD, KINDS, plan_kills


def loaders(rows=1003):
    table = hr.from_numpy(x=np.random.default_rng(0).random((rows, 2), np.float32))
    return {
        "train": hr.Loader(table, global_batch_size=8, shuffle=True, output="torch"),
        "test": hr.Loader(table, batch_size=50, output="torch"),
    }


def attached(ctx, **more):
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    ctx.attach(model=model, optimizer=optimizer, **more)
    return model, optimizer


def backward(model, batch):
    model(batch["x"]).square().mean().backward()


@pytest.fixture(autouse=True)
def no_time_budget(monkeypatch):
    monkeypatch.setattr(sizing, "_SECONDS_FOR_STEPS", float("inf"))
    monkeypatch.setattr(sizing, "_LONGER", sizing._LONGER[:1])


@pytest.fixture
def only(monkeypatch):
    """Saves time by planning only rank 0's kills of the given kinds."""

    def keep(*kinds):
        def plan(*arguments):
            return [it for it in plan_kills(*arguments) if it.kind in kinds and it.rank == 0]

        monkeypatch.setattr(examination, "plan_kills", plan)

    return keep


def test_a_long_correct_run_is_exact_after_every_kind_of_kill(tmp_path, capfd, monkeypatch):
    def train(ctx):
        model, _ = attached(ctx)
        print("this is not shown")
        for _ in ctx.epochs(100):
            started = time.time()
            for batch in ctx.data["train"]:
                backward(model, batch)
                ctx.step()
            total = sum(model(batch["x"]).sum().item() for batch in ctx.data["test"])
            ctx.report(total=ctx.sum(total), seconds=time.time() - started)
        return model

    monkeypatch.delenv("HEADRACE_PROGRESS")
    reports, storage = [], tmp_path / "run"
    result = hr.check(train, data=loaders(2_000_003), storage=storage, on_report=reports.append)
    assert result.exact, result
    assert str(result).startswith("exact: 15 steps and 3 reports on 2 workers")
    kinds = [f"rank {rank} {kind}," for kind in KINDS.values() for rank in (0, 1)]
    for fault in (*kinds, "after a report's checkpoint", "periodic", "resize from 2 to 1"):
        assert sum(fault in it for it in result.faults) == 1, fault
    for gap in ("'train' after the first 35", "first 3 of 100", "any fault: 'seconds'"):
        assert gap in str(result)
    assert (reports, storage.exists(), tuple(capfd.readouterr())) == ([], False, ("", ""))


def test_the_first_entry_that_differs_is_named_with_its_step_and_kill():
    def train(ctx):
        model, optimizer = attached(ctx)
        for _ in ctx.epochs(100):
            for number, batch in enumerate(ctx.data["train"]):
                optimizer.param_groups[0]["lr"] = 0.5**number
                backward(model, batch)
                ctx.step()

    result = hr.check(train, data=loaders())
    assert not result.exact
    assert result.summary.startswith(
        "differs after a kill of rank 0 in the forward pass, with 7 steps committed: "
        "after step 8, 'optimizer.param_groups.0.lr' is 1.0 instead of 0.25"
    )


def test_a_metric_that_differs_is_found_beside_a_time_that_always_does():
    def train(ctx):
        model, _ = attached(ctx)
        for _ in ctx.epochs(3):
            seen = 0
            for batch in ctx.data["train"]:
                backward(model, batch)
                ctx.step()
                seen += 1
            ctx.report(clock=time.time(), seen=seen)

    assert (
        "in report 2, at step 10, 'seen' is 3 instead of 5"
        in hr.check(train, data=loaders()).summary
    )


def test_a_random_module_that_is_not_attached_is_not_hidden_by_the_seed():
    def train(ctx):
        projection = torch.randn(2, 2)
        model, _ = attached(ctx)
        for batch in ctx.batches("train", steps=100_000):
            backward(model, {"x": batch["x"] @ projection})
            ctx.step()

    assert "after step 8, 'model.weight' differs" in hr.check(train, data=loaders()).summary


def test_noise_of_the_functions_own_is_not_blamed_on_the_recovery():
    def train(ctx):
        model, _ = attached(ctx)
        for batch in ctx.batches("train", steps=100_000):
            backward(model, {"x": batch["x"] * random.SystemRandom().random()})
            ctx.step()

    result = hr.check(train, data=loaders())
    assert (result.exact, result.summary[:14]) == (False, "not repeatable")
    assert "after step 1, 'model.weight'" in result.summary


def test_a_kill_that_does_not_take_place_proves_nothing(tmp_path):
    def train(ctx):
        model, _ = attached(ctx)
        if faults.first_time(tmp_path / f"peeked-{ctx.rank}"):
            list(ctx.data["test"])
        for batch in ctx.batches("train", steps=100_000):
            backward(model, batch)
            ctx.step()

    result = hr.check(train, data=loaders())
    assert not result.exact
    assert "did not take place" in result.summary


def test_the_rehearsal_grows_until_it_reaches_rare_lines_and_names_the_rest(only):
    def train(ctx):
        model, _ = attached(ctx)
        while ctx.steps < 100_000:
            for batch in ctx.data["train"]:
                backward(model, batch)
                if batch.step % 8 == 7:
                    ctx.step()
                    if ctx.steps % 20 == 0:
                        ctx.report()
        ctx.report(done=True)

    only("at a report")
    result = hr.check(train, data=loaders())
    assert result.summary.startswith("exact: 102 steps and 5 reports"), result
    last_line = train.__code__.co_firstlineno + 9
    assert f"the lines that never ran: test_check.py:{last_line}" in result.not_covered


def test_a_rate_that_follows_the_world_size_differs_after_the_resize(only):
    def train(ctx):
        model, optimizer = attached(ctx)
        for batch in ctx.batches("train", steps=100_000):
            optimizer.param_groups[0]["lr"] = 0.125 * ctx.world_size
            backward(model, batch)
            ctx.step()

    only(FORWARD)
    summary = hr.check(train, data=loaders()).summary
    assert summary.startswith("differs after a resize from 2 to 1 worker: after step 3"), summary


@pytest.mark.parametrize("restores", [True, False])
def test_a_data_loader_is_exact_only_if_its_position_is_restored(only, restores):
    def train(ctx):
        rows = TensorDataset(torch.linspace(0, 1, 200_000).view(-1, 2))
        loader = DataLoader(rows, batch_size=4, sampler=DistributedSampler(rows, shuffle=False))
        model, _ = attached(ctx)
        for epoch in ctx.epochs(100):
            done = ctx.steps - epoch * len(loader) if restores else 0
            for number, (x,) in enumerate(loader):
                if number >= done:
                    backward(model, {"x": x})
                    ctx.step(rows=len(x))
            ctx.report()

    only(FORWARD)
    result = hr.check(train)
    assert result.exact == restores, result


@pytest.mark.parametrize("saved", [("model", "optimizer"), ("model",)])
def test_your_own_ddp_is_exact_only_if_its_checkpoint_is_whole(only, saved):
    def train(ctx):
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        parts = {name: {"model": model, "optimizer": optimizer}[name] for name in saved}
        for name, part in parts.items() if ctx.checkpoint else ():
            part.load_state_dict(torch.load(ctx.checkpoint / name))
        ddp = torch.nn.parallel.DistributedDataParallel(model)
        for _ in ctx.epochs(100):
            for batch in ctx.data["train"]:
                optimizer.zero_grad()
                backward(ddp, batch)
                optimizer.step()
            with tempfile.TemporaryDirectory() as folder:
                for name, part in parts.items():
                    torch.save(part.state_dict(), f"{folder}/{name}")
                ctx.report(checkpoint=folder)

    only(AFTER_REPORT)
    result = hr.check(train, data=loaders())
    if "optimizer" in saved:
        assert (result.exact, len(result.faults)) == (True, 1), result
    else:
        assert "'parameters.0' differs" in result.summary, result


def test_a_function_that_fails_only_in_a_recovery_is_not_exact(only):
    def train(ctx):
        model, _ = attached(ctx)
        for epoch in ctx.epochs(3):
            if epoch == 0:
                scale = 2
            for batch in ctx.data["train"]:
                backward(model, {"x": batch["x"] * scale})
                ctx.step()

    only(FORWARD)
    result = hr.check(train, data=loaders())
    assert not result.exact
    assert "UnboundLocalError" in result.summary


def test_a_function_that_raises_gives_its_error():
    def train(ctx):
        raise KeyError("lr")

    with pytest.raises(hr.TrainingError, match="no fault injected(?s:.*)KeyError: 'lr'") as caught:
        hr.check(train)
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"workers": -1}, "workers"), ({"worker": 2}, "no option"), ({"data": 3}, "data must")],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.check(print, **arguments)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (torch.tensor([0.0]), torch.tensor([-0.0])),
        (torch.ones(2, dtype=torch.bfloat16), torch.tensor([1, 1.01], dtype=torch.bfloat16)),
        (torch.eye(2).to_sparse(), torch.eye(2).flip(0).to_sparse()),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (0.1 + 0.2, 0.3),
        ([0] * 100, [0] * 99 + [1]),
        (torch.Generator().manual_seed(0), torch.Generator().manual_seed(1)),
        (np.random.default_rng(0), np.random.default_rng(1)),
        (random.Random(0), random.Random(1)),
        (faults.Pace("a"), faults.Pace("b")),
    ],
)
def test_values_that_differ_in_any_bit_have_other_entries(one, other):
    assert entries_of({"it": one}) == entries_of({"it": one}) != entries_of({"it": other})
