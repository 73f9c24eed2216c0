"""A training function with a sharded model, and the plain loop that it must equal."""

import collections
import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import headrace as hr
from told import warnings_of

# The last step of each pass has one row, so all ranks but one have an empty slice.
ROWS, BATCH, TEST_ROWS = 43, 7, 11
STEPS = -(-ROWS // BATCH)


@dataclass(frozen=True)
class Plan:
    """The choices that make one function."""

    epochs: int = 3
    accumulation: int = 1
    reduces_each_batch: bool = True
    clips: bool = True
    weighs: bool = False
    averages: bool = False
    by_steps: bool = False
    fsdp: bool = True
    fsdp_from: int = 1
    """The fewest workers on which the function shards."""
    plain_head: bool = False
    by_columns: bool = False


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(5, 12), nn.Linear(12, 5)

    def forward(self, x):
        return x + self.down(torch.tanh(self.up(x)))


class Net(nn.Module):
    """No world size above 1 divides all its shapes, and its head is tied to its embedding."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(13, 5)
        self.blocks = nn.Sequential(Block(), Block())
        self.gate = nn.Linear(5, 1)
        self.head = nn.Linear(5, 13, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        # As in Transformers, this view fails without rows.
        x = self.blocks(self.embed(ids.view(len(ids), -1)))
        return self.head(x * self.gate(x).sigmoid())


def build():
    torch.manual_seed(0)
    return Net().double()


def shard(model, ctx, plan):
    if ctx.world_size < plan.fsdp_from:
        return
    mesh = ctx.mesh
    if "tensor" in mesh.mesh_dim_names:
        for block in model.blocks:
            styles = {"up": ColwiseParallel(), "down": RowwiseParallel()}
            parallelize_module(block, mesh["tensor"], styles)
        mesh = mesh[mesh.mesh_dim_names[:-1]]
    if not plan.fsdp:
        return

    def placement(weight):
        return Shard(1) if plan.by_columns and weight.shape == (5, 12) else None

    for block in model.blocks:
        fully_shard(block, mesh=mesh, shard_placement_fn=placement)
    ignored = set(model.gate.parameters()) if plan.plain_head else None
    fully_shard(model, mesh=mesh, ignored_params=ignored)


def loaders(**options):
    def rows(count, seed):
        ids, targets = np.random.default_rng(seed).integers(0, 13, (2, count, 4))
        # These rows have no target that counts.
        targets[::3] = 0
        return hr.from_numpy(ids=ids, targets=targets)

    options |= {"output": "torch"}
    return {
        "train": hr.Loader(rows(ROWS, 0), global_batch_size=BATCH, shuffle=True, **options),
        "test": hr.Loader(rows(TEST_ROWS, 1), global_batch_size=5, **options),
    }


def loss_of(model, ids, targets, plan):
    logits, targets = model(ids).flatten(0, 1), targets.flatten()
    if not plan.weighs:
        return F.cross_entropy(logits, targets)
    losses = F.cross_entropy(logits, targets, reduction="none")
    return (losses * (targets != 0)).sum() / (targets != 0).sum()


def optimizers_of(model):
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02, eps=1e-3)
    return optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.97)


@torch.no_grad()
def update_average(average, model):
    for name, weight in model.named_parameters():
        average[name].lerp_(weight, 0.1)


@torch.no_grad()
def count_hits(model, batches):
    return sum(int((model(it["ids"]).argmax(-1) == it["targets"]).sum()) for it in batches)


def train_on(ctx, batch, model, optimizer, scheduler, average):
    plan, at = ctx.config["plan"], ctx.config["at"]
    at(ctx, "forward")
    steps_now = (ctx.batch_step + 1) % plan.accumulation == 0 or ctx.batch_step + 1 == STEPS
    if not plan.reduces_each_batch:
        model.set_requires_gradient_sync(steps_now)
    loss = loss_of(model, batch["ids"], batch["targets"], plan)
    if plan.weighs:
        ctx.weigh((batch["targets"] != 0).sum())
    loss.backward()
    ctx.log(loss=loss)
    if not steps_now:
        return
    ctx.sync_gradients()
    at(ctx, "synced")
    if plan.clips:
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    optimizer.step()
    ctx.commit()
    at(ctx, "committed")
    scheduler.step()
    if plan.averages:
        update_average(average, model)


def train(ctx):
    plan, at = ctx.config["plan"], ctx.config["at"]
    at(ctx, "start")
    model = build()
    shard(model, ctx, plan)
    optimizer, scheduler = optimizers_of(model)
    average = {name: it.detach().clone() for name, it in model.named_parameters() if plan.averages}
    ctx.attach(model=model, optimizer=optimizer, scheduler=scheduler, average=average)
    at(ctx, "attached")

    def in_backward(_module, _inputs, output):
        if output.requires_grad:
            output.register_hook(lambda _: at(ctx, "backward"))

    model.blocks[0].register_forward_hook(in_backward)
    optimizer.register_step_post_hook(lambda *_: at(ctx, "update"))

    def validate():
        at(ctx, "validation")
        ctx.report(hits=ctx.sum(count_hits(model, ctx.data["test"])))
        at(ctx, "reported")

    if plan.by_steps:
        for batch in ctx.batches("train", steps=plan.epochs * STEPS):
            train_on(ctx, batch, model, optimizer, scheduler, average)
            if ctx.steps % STEPS == 0:
                validate()
    else:
        for _ in ctx.epochs(plan.epochs):
            for batch in ctx.data["train"]:
                train_on(ctx, batch, model, optimizer, scheduler, average)
            validate()
    at(ctx, "return")
    return model.state_dict(), average


def plain_loop(plan):
    """Returns the model, its optimiser, the average and the reports, from PyTorch alone."""
    data, model = loaders(), build()
    optimizer, scheduler = optimizers_of(model)
    average = copy.deepcopy({k: it.detach() for k, it in model.named_parameters() if plan.averages})
    reports = []
    for _ in range(plan.epochs):
        batches, losses = list(data["train"]), []
        for first in range(0, STEPS, plan.accumulation):
            ids, targets = (
                torch.cat([it[name] for it in batches[first : first + plan.accumulation]])
                for name in ("ids", "targets")
            )
            weight = int((targets != 0).sum()) if plan.weighs else len(ids)
            loss = loss_of(model, ids, targets, plan)
            loss.backward()
            if weight == 0:
                optimizer.zero_grad(set_to_none=False)
            else:
                losses.append((loss.item(), weight))
            if plan.clips:
                nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
            if plan.averages:
                update_average(average, model)
        mean = np.average([it for it, _ in losses], weights=[it for _, it in losses])
        reports.append((mean, count_hits(model, data["test"])))
    return model, optimizer, average, reports


def assert_close(actual, expected):
    torch.testing.assert_close(dict(actual), dict(expected), rtol=0, atol=1e-10)


def assert_exact(result, plan):
    model, _, average, reports = plain_loop(plan)
    assert_close(result.value[0], model.state_dict())
    assert_close(result.value[1], average)
    found = [(it["loss"], it["hits"]) for it in result.history]
    np.testing.assert_allclose(found, reports, rtol=0, atol=1e-10)
    assert result.status["rows"] == plan.epochs * ROWS


@dataclass
class Commits:
    """For `config["at"]`. It records each return from a step, on any rank."""

    path: Path

    def __call__(self, ctx, place):
        if place in ("attached", "committed"):
            with self.path.open("a") as file:
                file.write(f"{place} {ctx.steps} {ctx.rank} {ctx.world_size}\n")

    def lines(self):
        rows = map(str.split, self.path.read_text().splitlines())
        return [(place, *map(int, numbers)) for place, *numbers in rows]

    def redone(self):
        """The steps that some rank had committed, and that a later group began without."""
        newest, redone = 0, set()
        for place, steps, _, _ in self.lines():
            if place == "attached":
                redone.update(range(steps + 1, newest + 1))
            newest = max(newest, steps)
        return sorted(redone)

    def world_sizes(self):
        return collections.Counter(it[3] for it in self.lines() if it[0] == "committed")


def config_of(plan, *faults):
    def at(ctx, place):
        for fault in faults:
            fault(ctx, place)

    return {"plan": plan, "at": at}


def fit(plan, *faults, data=None, **options):
    """Returns the result, which it has checked, and the run's warnings."""
    config = config_of(plan, *faults)
    result, told = warnings_of(hr.fit, train, config=config, data=data or loaders(), **options)
    assert_exact(result, plan)
    return result, told
