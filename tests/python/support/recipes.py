"""Ways to train in float64, each of which runs under `hr.fit` and in a plain PyTorch loop."""

import copy

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torch.nn.functional as F
from torch import nn

import headrace as hr

TRAIN_ROWS = 103
TEST_ROWS = 41
BATCH = 17  # Six whole steps, and a last one of a single row.
STEPS = 7
EPOCHS = 3


def write_tables(folder):
    random = np.random.default_rng(0)
    for name, rows in (("train", TRAIN_ROWS), ("test", TEST_ROWS)):
        columns = {name: random.standard_normal(rows) for name in "abcy"}
        columns["word"] = random.integers(0, 50, rows)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", row_group_size=10)


def loaders(folder, **options):
    def read(name):
        return hr.read_parquet(f"{folder}/{name}.parquet").stack("x", ["a", "b", "c"])

    options = {"global_batch_size": BATCH, "shuffle": True, "output": "torch", **options}
    return {
        "train": hr.Loader(read("train"), **options),
        "test": hr.Loader(read("test"), global_batch_size=10, output="torch"),
    }


class Plain:
    """Momentum, and a rate that falls with each step."""

    accumulate = 1

    def __init__(self):
        torch.manual_seed(1)
        self.model = self.make_model().double()
        self.state = {"model": self.model, **self.make_state()}

    def make_model(self):
        return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))

    def make_state(self):
        optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1, momentum=0.9)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        return {"optimizer": optimizer, "scheduler": scheduler}

    def loss(self, batch):
        x = batch["x"]
        return F.mse_loss(self.model(x.view(len(x), -1)).squeeze(1), batch["y"])

    def backward(self, loss):
        loss.backward()

    def update(self):
        self.state["optimizer"].step()

    def before_epoch(self):
        pass

    def after_step(self):
        self.state["scheduler"].step()

    def after_epoch(self):
        pass

    def weights(self):
        modules = {name: it for name, it in self.state.items() if isinstance(it, nn.Module)}
        return nn.ModuleDict(modules).state_dict()


class Accumulating(Plain):
    accumulate = 4


class Clipping(Plain):
    def update(self):
        nn.utils.clip_grad_norm_(self.model.parameters(), 0.1)
        super().update()


class Scaling(Plain):
    def make_state(self):
        return {**super().make_state(), "scaler": torch.amp.GradScaler("cpu", growth_interval=3)}

    def backward(self, loss):
        self.state["scaler"].scale(loss).backward()

    def update(self):
        self.state["scaler"].step(self.state["optimizer"])
        self.state["scaler"].update()


class ChangingEachEpoch(Plain):
    """Changes its state at both ends of an epoch, where a replay could do so twice."""

    def make_state(self):
        return {**super().make_state(), "average": copy.deepcopy(self.model)}

    def before_epoch(self):
        self.state["optimizer"].param_groups[0]["lr"] *= 0.8

    def after_step(self):
        pass

    @torch.no_grad()
    def after_epoch(self):
        pairs = zip(self.state["average"].parameters(), self.model.parameters(), strict=True)
        for average, weight in pairs:
            average.lerp_(weight, 0.5)
            weight.mul_(0.9)


class Sparse(Plain):
    """Two optimisers, a sparse embedding, and a layer that only some rows use."""

    def make_model(self):
        parts = {"words": nn.Embedding(50, 3, sparse=True), "out": nn.Linear(3, 1)}
        return nn.ModuleDict({**parts, "rare": nn.Linear(3, 1)})

    def make_state(self):
        dense = [*self.model.out.parameters(), *self.model.rare.parameters()]
        return {
            "sparse": torch.optim.SparseAdam(self.model.words.parameters(), lr=0.05),
            "dense": torch.optim.SGD(dense, lr=0.1, momentum=0.9, weight_decay=0.1),
        }

    def loss(self, batch):
        hidden = batch["x"] + self.model.words(batch["word"])
        guess = self.model.out(hidden).squeeze(1)
        if (rare := batch["word"] < 3).any():
            guess = guess + rare * self.model.rare(hidden).squeeze(1)
        return F.mse_loss(guess, batch["y"])

    def update(self):
        self.state["sparse"].step()
        self.state["dense"].step()

    def after_step(self):
        pass


class Wide(Plain):
    """Several buckets, each of several rounds through shared memory."""

    def make_model(self):
        layers = [nn.Linear(3, 400), nn.Tanh(), nn.Linear(400, 400), nn.Tanh(), nn.Linear(400, 400)]
        return nn.Sequential(*layers, nn.Tanh(), nn.Linear(400, 1))

    def make_state(self):
        state = super().make_state()
        state["optimizer"].param_groups[0]["lr"] = 0.001
        return state


def in_one_process(recipe_type, folder, epochs=EPOCHS, **options):
    """The weights of a plain loop over the same order, and each epoch's mean loss."""
    recipe = recipe_type()
    loader = loaders(folder, **options)["train"]
    losses = []
    for _ in range(epochs):
        recipe.before_epoch()
        batches = list(loader)
        total = 0.0
        for first in range(0, len(batches), recipe.accumulate):
            group = batches[first : first + recipe.accumulate]
            rows = {name: torch.cat([batch[name] for batch in group]) for name in group[0]}
            recipe.model.zero_grad()
            loss = recipe.loss(rows)
            total += loss.item() * len(rows["y"])
            recipe.backward(loss)
            recipe.update()
            recipe.after_step()
        recipe.after_epoch()
        losses.append(total / TRAIN_ROWS)
    return recipe.weights(), losses


def train(ctx):
    """Calls `config["at"](ctx, place)` at each place where a test may want something to happen."""
    at = ctx.config.get("at", lambda ctx, place: None)
    recipe = ctx.config.get("recipe", Plain)()
    at(ctx, "start")
    ctx.attach(**recipe.state)
    for _ in ctx.epochs(ctx.config.get("epochs", EPOCHS)):
        recipe.before_epoch()
        at(ctx, "top")
        for batch in ctx.data["train"]:
            at(ctx, "forward")
            loss = recipe.loss(batch)
            recipe.backward(loss)
            ctx.log(loss=loss)
            if (batch.step + 1) % recipe.accumulate and batch.step + 1 < len(ctx.data["train"]):
                continue
            at(ctx, "reduce")
            ctx.sync_gradients()
            at(ctx, "update")
            recipe.update()
            ctx.commit()
            at(ctx, "committed")
            recipe.after_step()
        recipe.after_epoch()
        at(ctx, "edge")
        counts = torch.zeros(TEST_ROWS, dtype=torch.int64)
        for batch in ctx.data["test"]:
            at(ctx, "validation")
            counts[batch.ids] += 1
        ctx.report(counts=ctx.sum(counts), world_size=ctx.world_size)
        at(ctx, "reported")
    at(ctx, "return")
    return recipe.weights()


def assert_exact(result, folder, recipe_type=Plain, epochs=EPOCHS, **options):
    weights, losses = in_one_process(recipe_type, folder, epochs, **options)
    torch.testing.assert_close(result.value, weights, rtol=0, atol=1e-10)
    assert [report["epoch"] for report in result.history] == list(range(epochs))
    assert [report["counts"] for report in result.history] == [[1] * TEST_ROWS] * epochs
    np.testing.assert_allclose([report["loss"] for report in result.history], losses, atol=1e-10)
    assert result.status["rows"] == epochs * TRAIN_ROWS
