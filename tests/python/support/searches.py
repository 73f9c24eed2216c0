"""Functions to tune, and what plain PyTorch makes of their configs."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import torch

import headrace as hr
import recipes

RATES = {"lr": hr.loguniform(0.001, 0.1)}


class Tuned(recipes.Plain):
    """Takes `lr` from a config, and has a scheduler only if that has a `gamma`."""

    def __init__(self, config):
        self.config = config
        super().__init__()

    def make_state(self):
        optimizer = torch.optim.SGD(self.model.parameters(), lr=self.config["lr"], momentum=0.9)
        if "gamma" not in self.config:
            return {"optimizer": optimizer}
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, self.config["gamma"])
        return {"optimizer": optimizer, "scheduler": scheduler}

    def after_step(self):
        if "scheduler" in self.state:
            super().after_step()


def train(ctx):
    ctx.config["recipe"] = functools.partial(Tuned, ctx.config)
    return recipes.train(ctx)


def tune(tables, **options):
    options = {"space": RATES, "metric": "loss", **options}
    return hr.tune(train, data=recipes.loaders(tables), **options)


def losses_of(trial):
    return [report["loss"] for report in trial.history]


def saved_weights(trial):
    saved = torch.load(trial.checkpoint / "state.pt")["model"]
    return {f"model.{name}": weight for name, weight in saved.items()}


def assert_exact(trial, tables):
    weights, losses = recipes.in_one_process(functools.partial(Tuned, trial.config), tables)
    assert trial.state == "finished"
    np.testing.assert_allclose(losses_of(trial), losses, rtol=0, atol=1e-10)
    if isinstance(trial.checkpoint, Path):
        torch.testing.assert_close(saved_weights(trial), weights, rtol=0, atol=1e-10)
    if trial.value is not None:
        torch.testing.assert_close(trial.value, weights, rtol=0, atol=1e-10)


def report_x(ctx):
    ctx.report(loss=ctx.config["x"])


# Each of these adds `x` to a total in each of five epochs, and reports the total.


def attached(ctx):
    state = {"total": 0}
    ctx.attach(state=state)
    for _ in ctx.epochs(5):
        state["total"] += ctx.config["x"]
        ctx.report(loss=state["total"])
    return state["total"]


def own_checkpoint(ctx):
    total = float((ctx.checkpoint / "total").read_text()) if ctx.checkpoint else 0
    for _ in ctx.epochs(5):
        total += ctx.config["x"]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "total").write_text(str(total))
            ctx.report(checkpoint=folder if ctx.rank == 0 else None, loss=total)
    return total


def attached_without_epochs(ctx):
    state = {"total": 0, "reports": 0}
    ctx.attach(state=state)
    while state["reports"] < 5:
        state["total"] += ctx.config["x"]
        state["reports"] += 1
        ctx.report(loss=state["total"])
    return state["total"]


def bare(ctx):
    for epoch in range(5):
        ctx.report(loss=(epoch + 1) * ctx.config["x"])
    return 5 * ctx.config["x"]


def saved_total(trial):
    if (trial.checkpoint / "total").exists():
        return float((trial.checkpoint / "total").read_text())
    return torch.load(trial.checkpoint / "state.pt")["state"]["total"]
