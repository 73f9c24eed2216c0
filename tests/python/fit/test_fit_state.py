"""Attached state and random draws are the same through kills, however the function changes them."""

import copy
import itertools
import random

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr
from faults import Once
from headrace.train._torch.tensor_snapshot import TensorSnapshot
from recipes import loaders

pytestmark = [pytest.mark.contract, pytest.mark.usefixtures("no_warning")]

LARGE = 70_000


def through_kills(function, tables, tmp_path, kills):
    """Asserts that the kills change no bit, and returns the undisturbed run's result."""
    faults = [Once(tmp_path / str(n), *kill) for n, kill in enumerate(kills)]
    options = {"data": loaders(tables, drop_last=True), "workers": 2, "max_failures": len(kills)}
    calm = hr.fit(function, config={"at": lambda ctx, place: None}, **options)
    config = {"at": lambda ctx, place: [fault(ctx, place) for fault in faults]}
    killed = hr.fit(function, config=config, **options)
    assert killed.status["failures"] == len(kills)
    torch.testing.assert_close(killed.value, calm.value, rtol=0, atol=0)
    assert killed.history == calm.history
    return calm


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)
        )
        self.register_buffer("codebook", torch.zeros(LARGE))
        self.register_buffer("queue", torch.zeros(0))
        self.register_buffer("calls", torch.zeros(()), persistent=False)

    def forward(self, x):
        if self.training:
            self.codebook.data.lerp_(x.mean(), 0.1)
            self.queue = torch.cat([self.queue, x[0]])
            self.calls += 1
        return self.layers(x + self.codebook[0] + self.queue.sum() / self.calls.clamp(min=1))


def test_state_that_changes_outside_the_update_is_exact_and_checkpointed_live(tables, tmp_path):
    def function(ctx):
        torch.manual_seed(0)
        model = Net().double()
        encoder = copy.deepcopy(model.layers[0]).requires_grad_(False)
        bank = torch.zeros(LARGE, dtype=torch.float64)
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        ctx.attach(model=model, encoder=encoder, bank=bank, optimizer=optimizer)
        for epoch in ctx.epochs(2):
            for batch in ctx.data["train"]:
                encoder.weight.data.lerp_(model.layers[0].weight.data, 0.5)
                bank.numpy()[:] += 0.01
                if ctx.steps == 4:
                    model.layers[3].weight.data.neg_()
                    optimizer.state[model.layers[3].weight]["exp_avg"].data.neg_()
                (model(batch["x"]) + encoder(batch["x"]) * bank[-1]).square().mean().backward()
                ctx.config["at"](ctx, "forward")
                ctx.step()
            model.eval()
            total = 0.0
            for batch in ctx.data["test"]:
                ctx.config["at"](ctx, "validation")
                total += model(batch["x"]).sum().item()
            ctx.report(total=ctx.sum(total))
            model.train()
            model.layers[2].train(epoch > 0)
        return {"model": model.state_dict(), "encoder": encoder.state_dict(), "bank": bank}

    kills = [("forward", 1, 1), ("forward", 4, 0), ("validation", 6, 0), ("forward", 10, 0)]
    calm = through_kills(function, tables, tmp_path, kills)
    saved = torch.load(calm.checkpoint / "state.pt")
    torch.testing.assert_close(
        {name: saved[name] for name in calm.value}, calm.value, rtol=0, atol=0
    )


class Trainer:
    def __init__(self, rank):
        torch.manual_seed(0)
        self.rank, self.steps, self.generator = rank, 0, np.random.default_rng(0)
        self.model = nn.Linear(3, 1).double()
        self.parts = {"optimizer": torch.optim.SGD(self.model.parameters(), 0.1, momentum=0.9)}
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.parts["optimizer"], 0.9)


class TrainerWithState(Trainer):
    """Its state leaves out the optimiser and the scheduler."""

    def state_dict(self):
        draws = self.generator.bit_generator.state
        return {"model": self.model.state_dict(), "steps": self.steps, "draws": draws}

    def load_state_dict(self, state):
        self.model.load_state_dict(state["model"])
        self.steps, self.generator.bit_generator.state = state["steps"], state["draws"]


@pytest.mark.parametrize("kind", [Trainer, TrainerWithState])
def test_models_and_optimisers_inside_an_attached_object_are_trained(tables, tmp_path, kind):
    def backward(it, batch):
        it.steps += 1
        (it.model(batch["x"]) - it.generator.random() * it.steps).square().mean().backward()

    fault = Once(tmp_path / "fault", "forward", 3)

    def function(ctx):
        it = kind(ctx.rank)
        ctx.attach(trainer=it)
        for batch in ctx.data["train"]:
            backward(it, batch)
            fault(ctx, "forward")
            ctx.step()
            it.scheduler.step()
        return it.model.state_dict(), ctx.gather(it.rank)

    expected = kind(0)
    for batch in loaders(tables)["train"]:
        expected.model.zero_grad()
        backward(expected, batch)
        expected.parts["optimizer"].step()
        expected.scheduler.step()
    weights, ranks = hr.fit(function, data=loaders(tables), workers=2).value
    torch.testing.assert_close(weights, expected.model.state_dict(), rtol=0, atol=1e-10)
    assert ranks == [0, 1]


def draws():
    return [random.random(), np.random.rand(), torch.rand(()).item()]


@pytest.mark.parametrize("by_hand", [False, True])
def test_draws_anywhere_in_the_loops_are_exact_and_equal_generators_stay_equal(
    tables, tmp_path, by_hand
):
    def function(ctx):
        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(ctx.rank)
        seen = []
        ctx.attach(seen=seen)

        def step(*earlier):
            seen.append(ctx.gather([*itertools.chain(*earlier), *draws()]))
            ctx.config["at"](ctx, "forward")
            ctx.step()

        if by_hand:
            batches = ctx.batches("train")
            while ctx.steps < 9:
                before = draws()
                next(batches)
                step(before)
            return seen
        once = draws()
        for _ in ctx.epochs(2):
            top = draws()
            for _ in ctx.data["train"]:
                step(once, top)
            ctx.config["at"](ctx, "edge")
            ctx.report(draws=draws())
        return seen

    kills = [("forward", 2, 0), ("forward", 8, 1), *([] if by_hand else [("edge", 12, 0)])]
    seen = np.array(through_kills(function, tables, tmp_path, kills).value)
    assert len({*seen[:, 0, -3]}) == len(seen)
    assert (seen[:, 0, ::3] == seen[:, 1, ::3]).all()
    assert (seen[:, 0, 1::3] != seen[:, 1, 1::3]).all()


def test_a_generator_that_is_seeded_after_attach_stays_equal_too(tables):
    def function(ctx):
        seen = []
        ctx.attach(seen=seen)
        random.seed(3)
        for _ in ctx.batches(steps=3):
            seen.append(ctx.gather(random.random()))
            ctx.step()
        return seen

    first, second = zip(*hr.fit(function, data=loaders(tables), workers=2).value, strict=True)
    assert (first, len(set(first))) == (second, 3)


@pytest.mark.parametrize(
    ("slip", "name"), [("weights", "model.weight"), ("rate", "optimizer.param_groups.0.lr")]
)
def test_ranks_that_drift_apart_are_warned_of(tables, slip, name):
    def function(ctx):
        model = nn.Linear(3, 1).double()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        ctx.attach(model=model, optimizer=optimizer)
        for batch in ctx.batches(steps=4):
            model(batch["x"]).mean().backward()
            ctx.step()
            if ctx.rank == 1 and slip == "rate":
                optimizer.param_groups[0]["lr"] = 0.05
            if ctx.rank == 1 and slip == "weights":
                model.weight.data += 0.001

    with pytest.warns(UserWarning, match="differs among the ranks") as caught:
        hr.fit(function, data=loaders(tables), workers=2)
    assert name in str(caught[0].message)


class Codebook(nn.Linear):
    def __init__(self, changes):
        super().__init__(3, 1, dtype=torch.float64)
        self.register_buffer("codes", torch.zeros(LARGE))
        self.changes = changes

    def forward(self, x):
        if self.changes:
            self.codes.data.lerp_(x.mean().float(), 0.1)
        return super().forward(x)


class Holder:
    def __init__(self, model):
        self.model = model

    def state_dict(self):
        return {"model": self.model.state_dict()}

    def load_state_dict(self, state):
        self.model.load_state_dict(state["model"])


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("ranks", [(0, 1), (0,)])
def test_what_the_forward_pass_does_to_a_large_buffer_is_no_drift(tables, held, ranks):
    """The ranks' times differ, so their states are compared, after the forward pass."""

    def function(ctx):
        model = Codebook(changes=ctx.rank in ranks)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        clock = {"time": 0.0}
        ctx.attach(model=Holder(model) if held else model, optimizer=optimizer, clock=clock)
        clock["time"] += ctx.rank
        for batch in ctx.batches(steps=5):
            (model(batch["x"]) if ctx.steps else model.weight).mean().backward()
            ctx.step()
        return ctx.gather(model.codes.sum().item())

    first, second = hr.fit(function, data=loaders(tables), workers=2).value
    assert first == second != 0


def test_a_large_tensor_that_drifts_before_each_step_is_named_once(tables):
    def function(ctx):
        model = nn.Linear(3, LARGE).double()
        ctx.attach(held=Holder(model), optimizer=torch.optim.SGD(model.parameters(), 0.1))
        for batch in ctx.batches(steps=4):
            model.weight.data += ctx.rank
            model(batch["x"]).mean().backward()
            ctx.step()

    with pytest.warns(UserWarning, match="differs among the ranks: 'held.model.weight'\\. "):
        hr.fit(function, data=loaders(tables), workers=2)


CHANGES = {
    "a sign": lambda values: values[:2].neg_(),
    "all signs": lambda values: values.neg_(),
    "the order": lambda values: values.copy_(values.roll(32)),
    "the last bit": lambda values: values.view(torch.int32)[-1:].bitwise_xor_(1),
}


@pytest.mark.local
@pytest.mark.parametrize("change", CHANGES)
def test_a_snapshot_sees_any_change_and_copies_a_tensor_that_keeps_changing(change):
    snapshot, tensor = TensorSnapshot(), torch.arange(4099.0)
    intact = []
    for _ in range(3):
        before = tensor.clone()
        snapshot.begin()
        kept = snapshot.keep(tensor)
        snapshot.end()
        assert snapshot.intact()
        CHANGES[change](tensor.data)
        intact.append(snapshot.intact())
    assert intact == [False, False, True]
    assert torch.equal(kept, before)
