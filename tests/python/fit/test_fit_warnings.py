"""Code that a recovery would get wrong is warned of in an undisturbed run. Other code is not."""

import logging
import weakref

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, Subset, TensorDataset

import fake_run
import hazard_programs
import headrace as hr
import recipes
from hazard_programs import loss_of, start
from headrace.train._hazards import inspection

pytestmark = pytest.mark.filterwarnings("ignore:.*(lr_scheduler|PlateauLRScheduler)")

ROWS = TensorDataset(torch.arange(32.0).view(16, 2) / 32)


@pytest.fixture(autouse=True)
def no_inspection_fails(caplog):
    caplog.set_level(logging.DEBUG, "headrace.train._hazards")
    yield
    failures = [it.exc_text for it in caplog.get_records("call") if it.exc_info]
    assert failures == []


@pytest.mark.parametrize(("program", "names", "hints"), hazard_programs.PROGRAMS)
def test_a_program_gets_its_warnings_and_hints_and_no_others(program, names, hints):
    engine = fake_run.run(program)
    assert [it for it in engine.warnings if not any(name in it for name in names)] == []
    assert [name for name in names if name not in " ".join(engine.warnings)] == []
    assert engine.hints == hints


def test_a_function_without_a_source_file_is_warned_of_with_its_line():
    names = {"start": start, "loss_of": loss_of}
    source = """def train(ctx):
        model, _ = start(ctx)
        seen = 0
        for batch in ctx.data["train"]:
            seen += 1
            (loss_of(model, batch) / seen).backward()
            ctx.step()"""
    exec(compile(source, "<cell 3>", "exec"), names)
    (warning,) = fake_run.run(names["train"]).warnings
    assert warning.startswith("<cell 3>:5: the state in 'seen' is carried from one step to")


def test_a_resumed_attempt_gets_the_hints_before_its_first_step():
    def train(ctx):
        model, _ = start(ctx)
        for _ in ctx.epochs(1):
            for batch in hazard_programs.plain_batches()[:1]:
                loss_of(model, batch).backward()
                ctx.step()

    for _ in range(2):
        assert fake_run.run(train, resumed=True).hints == {"recover_by_epochs"}


def test_a_failing_inspection_does_not_end_the_run(monkeypatch, caplog):
    monkeypatch.setattr(inspection, "look_at", lambda _frames: 1 / 0)
    assert fake_run.run(hazard_programs.own_step_counter).steps == 6
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


def test_looks_get_rare_and_keep_no_tensor_alive(monkeypatch):
    looks, take = [], inspection.take_inventory
    monkeypatch.setattr(inspection, "take_inventory", lambda *it: looks.append(1) or take(*it))

    def train(ctx):
        model, _ = start(ctx)
        for batch in ctx.batches("train", steps=500):
            out = model(batch["x"])
            out.mean().backward()
            ctx.step()
            reference = weakref.ref(out)
            del out
            assert reference() is None

    fake_run.run(train)
    assert 5 < len(looks) < 50


def warnings_of_two_ranks(function, data=lambda _rank: None):
    store = {}
    engines = [fake_run.run(function, data(n), rank=n, world_size=2, store=store) for n in (0, 1)]
    return [warning for engine in engines for warning in engine.warnings]


@pytest.mark.parametrize("place", ["data", "function"])
@pytest.mark.parametrize(
    ("make", "warned"),
    [
        (lambda rank: DataLoader(ROWS, 4, shuffle=True), True),
        (lambda rank: DataLoader(ROWS, 4, sampler=DistributedSampler(ROWS, 2, 0)), True),
        (lambda rank: DataLoader(ROWS, 4, sampler=DistributedSampler(ROWS, 2, rank)), False),
        (lambda rank: DataLoader(Subset(ROWS, range(rank, 16, 2)), 4), False),
        (lambda rank: DataLoader(TensorDataset(ROWS.tensors[0][rank::2]), 4), False),
    ],
)
def test_a_data_loader_is_warned_of_if_the_ranks_get_the_same_rows(make, warned, place):
    def train(ctx):
        model, _ = start(ctx)
        loader = ctx.data["train"] if place == "data" else make(ctx.rank)
        for _ in ctx.epochs(1):
            for (x,) in loader:
                model(x).mean().backward()
                ctx.step(rows=len(x))

    data = (lambda rank: {"train": make(rank)}) if place == "data" else (lambda _rank: None)
    assert ["DataLoader" in it for it in warnings_of_two_ranks(train, data)] == [True] * warned


@pytest.mark.parametrize(("case", "warned"), [("apart", True), ("same", False), ("local", False)])
def test_ranks_that_step_on_their_own_are_warned_of(case, warned):
    def alone(ctx, after=lambda model: None):
        model = nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in ctx.data["train"]:
            loss_of(model, batch).mul(1 if case == "same" else 1 + ctx.rank).backward()
            optimizer.step()
            after(model)

    def local_sgd(ctx):
        def average(model):
            for weight in model.parameters():
                weight.data = ctx.sum(weight.data)

        alone(ctx, average)

    warnings = warnings_of_two_ranks(local_sgd if case == "local" else alone)
    assert ["weights differ" in it for it in warnings] == [True] * warned


def test_the_calling_process_is_warned_once_of_each_hazard(tables):
    def train(ctx):
        model, optimizer = start(ctx, nn.Linear(3, 1).double())
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        for _ in ctx.epochs(2):
            for batch in ctx.data["train"]:
                model(batch["x"]).mean().backward()
                ctx.step()
                scheduler.step()

    data = {**recipes.loaders(tables), "other": DataLoader(ROWS)}
    with pytest.warns(UserWarning, match="'scheduler'|DataLoader") as caught:
        hr.fit(train, data=data, workers=2)
    assert sorted("'scheduler'" in str(it.message) for it in caught) == [False, True]


@pytest.mark.parametrize("talks", [False, True])
def test_ranks_may_hold_different_weights_only_if_they_talk_in_each_step(tables, recwarn, talks):
    def train(ctx):
        torch.manual_seed(ctx.rank)
        shard = nn.Linear(3, 1).double()
        optimizer = torch.optim.SGD(shard.parameters(), lr=0.1)
        for batch in ctx.data["train"]:
            shard(batch["x"]).sum().backward()
            if talks:
                dist.all_reduce(torch.ones(1))
            optimizer.step()

    hr.fit(train, data=recipes.loaders(tables), workers=2)
    assert ["weights differ" in str(it.message) for it in recwarn] == [True] * (not talks)


@pytest.mark.parametrize(
    ("world_size", "synced", "told"), [(2, False, 1), (2, True, 0), (1, False, 0)]
)
def test_clipping_a_ranks_own_gradients_is_warned_of(world_size, synced, told):
    def early(ctx, model):
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        ctx.step()

    def late(ctx, model):
        ctx.sync_gradients()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        ctx.commit()

    def train(ctx):
        model, _ = start(ctx)
        for batch in ctx.data["train"]:
            loss_of(model, batch).backward()
            (late if synced else early)(ctx, model)

    warnings = fake_run.run(train, world_size=world_size).warnings
    assert ["clips each rank's own" in it for it in warnings] == [True] * told
