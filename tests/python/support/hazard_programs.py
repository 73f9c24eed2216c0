"""Ordinary training programs, each with the warnings and hints that it must get."""

import collections
import copy
import functools
import io
import itertools
import logging
import math
import random
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset
from tqdm import tqdm

PROGRAMS = []
logger = logging.getLogger(__name__)
TOTALS = {"rows": 0}
ticks = 0


def expect(*names, hints=()):
    """Each of `names` must be in a warning, and each warning must have one of them."""

    def register(program):
        PROGRAMS.append(pytest.param(program, names, set(hints), id=program.__name__))
        return program

    return register


def start(ctx, model=None, **more):
    model = model or nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    ctx.attach(model=model, optimizer=optimizer, **more)
    return model, optimizer


def loss_of(model, batch):
    return (model(batch["x"]) - batch["y"]).square().mean()


def one_epoch(ctx, model, batches=None):
    for batch in ctx.data["train"] if batches is None else batches:
        loss_of(model, batch).backward()
        ctx.step()


@torch.no_grad()
def validate(ctx, model):
    model.eval()
    total, count = 0.0, 0
    for batch in ctx.data["test"]:
        total += loss_of(model, batch).item()
        count += 1
    model.train()
    return ctx.sum(total) / count


def plain_batches():
    return [{"x": torch.randn(4, 2), "y": torch.randn(4, 1)} for _ in range(6)]


class Meter:
    def __init__(self):
        self.reset()

    def reset(self):
        self.total, self.count = 0.0, 0

    def update(self, value):
        self.total += value
        self.count += 1

    @property
    def mean(self):
        return self.total / self.count


# Objects that change.


@expect("'scheduler' (StepLR)")
def scheduler_stepped_each_epoch(ctx):
    model, optimizer = start(ctx)
    scheduler = lr_scheduler.StepLR(optimizer, 2)
    for _ in ctx.epochs(1):
        one_epoch(ctx, model)
        scheduler.step()


@expect("'scheduler' (LambdaLR)")
def scheduler_stepped_each_step(ctx):
    model, optimizer = start(ctx)
    scheduler = lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)
    for batch in ctx.data["train"]:
        loss_of(model, batch).backward()
        ctx.step()
        scheduler.step()


@expect()
def schedulers_that_are_told_the_time(ctx):
    schedulers = pytest.importorskip("timm.scheduler")
    model, optimizer = start(ctx)
    by_epoch = schedulers.CosineLRScheduler(optimizer, 5)
    by_step = schedulers.CosineLRScheduler(optimizer, 50, t_in_epochs=False)
    restarts = lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2)
    for epoch in ctx.epochs(3):
        for batch in ctx.data["train"]:
            loss_of(model, batch).backward()
            ctx.step()
            by_step.step_update(ctx.steps)
            restarts.step(epoch + batch.step / 6)
        by_epoch.step(epoch + 1, validate(ctx, model))


@expect("'plateau' (PlateauLRScheduler)", "'ema' (ModelEmaV3)")
def timm_plateau_and_average(ctx):
    model = nn.Linear(2, 1)
    ema = pytest.importorskip("timm.utils").ModelEmaV3(model, 0.5)
    model, optimizer = start(ctx, model)
    plateau = pytest.importorskip("timm.scheduler").PlateauLRScheduler(optimizer)
    for epoch in ctx.epochs(3):
        one_epoch(ctx, model)
        ema.update(model)
        plateau.step(epoch, validate(ctx, model))


@expect()
def scheduler_that_is_wound_forward(ctx):
    model, optimizer = start(ctx)
    scheduler = lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)
    for _ in range(ctx.steps):
        scheduler.step()
    for batch in ctx.batches("train", steps=9):
        loss_of(model, batch).backward()
        ctx.step()
        scheduler.step()


@expect("'scaler' (GradScaler)")
def scaler(ctx):
    model, optimizer = start(ctx)
    scaler = torch.amp.GradScaler("cpu")
    for batch in ctx.data["train"]:
        scaler.scale(loss_of(model, batch)).backward()
        ctx.sync_gradients()
        scaler.step(optimizer)
        scaler.update()
        ctx.commit()


@expect("'head' (Linear)", "'second' (SGD)")
def second_head(ctx):
    model, _ = start(ctx)
    head = nn.Linear(1, 1)
    second = torch.optim.SGD(head.parameters(), lr=0.1)
    for batch in ctx.data["train"]:
        head(model(batch["x"])).square().mean().backward()
        ctx.step()
        second.step()


@expect("'average'")
def average_through_data(ctx):
    model = nn.Linear(2, 1)
    average = copy.deepcopy(model)
    start(ctx, model)
    for batch in ctx.data["train"]:
        loss_of(model, batch).backward()
        ctx.step()
        for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
            mean.data.mul_(0.9).add_(weight.data, alpha=0.1)


class Shadow:
    def __init__(self, model):
        self.values = {name: it.detach().clone() for name, it in model.named_parameters()}

    def update(self, model):
        for name, weight in model.named_parameters():
            self.values[name] = 0.9 * self.values[name] + 0.1 * weight.detach()


@expect("shadow.values")
def average_in_a_dict(ctx):
    shadow = Shadow(model := nn.Linear(2, 1))
    start(ctx, model)
    for _ in ctx.epochs(2):
        one_epoch(ctx, model)
        shadow.update(model)
    return shadow.values


def distil(ctx, teacher):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            with torch.no_grad():
                target = teacher(batch["x"])
            (model(batch["x"]) - target).square().mean().backward()
            ctx.step()


@expect("'teacher' (Sequential)")
def teacher_in_train_mode(ctx):
    distil(ctx, nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 1)))


@expect()
def teacher_in_eval_mode(ctx):
    distil(ctx, nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 1)).eval())


@expect("'bank'", "'counts'", "'recent'")
def tensor_array_and_deque(ctx):
    model, _ = start(ctx)
    bank, counts, recent = torch.zeros(6, 1), np.ones(6), collections.deque(maxlen=3)
    for batch in ctx.data["train"]:
        out = model(batch["x"])
        recent.append(out.mean().item())
        ((out - bank.mean() - sum(recent)).square().mean() / counts.sum()).backward()
        bank[batch.step] = out.detach().mean()
        counts[batch.step] += 1
        ctx.step()


@expect("'numpys'", "'pythons'", "'torchs'")
def own_generators(ctx):
    model, _ = start(ctx)
    numpys, pythons, torchs = np.random.default_rng(0), random.Random(0), torch.Generator()
    for batch in ctx.data["train"]:
        scale = numpys.beta(1, 1) + torch.rand(1, generator=torchs)
        (loss_of(model, batch) * (scale if pythons.random() < 0.5 else 1)).backward()
        ctx.step()


@expect()
def generators_seeded_each_step_and_global_ones(ctx):
    model, _ = start(ctx)
    generator = torch.Generator()
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            rng = np.random.default_rng(ctx.steps)
            generator.manual_seed(ctx.steps)
            scale = rng.random() + torch.rand(1, generator=generator)
            (loss_of(model, batch) * scale * random.random() * np.random.rand()).backward()
            ctx.step()


class Annealed(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        if self.training:
            self.calls += 1
        return x / (1 + self.calls)


class Remembering(nn.Module):
    """Its attributes change, and none of them carries anything over."""

    def __init__(self):
        super().__init__()
        self.mask, self.tables, self.last, self.penalty, self.calls = None, {}, None, 0, 0

    def forward(self, x):
        self.calls += 1
        if self.mask is None:
            self.mask = torch.ones(x.size(1), device=x.device)
        if x.shape[0] not in self.tables:
            self.tables[x.shape[0]] = torch.arange(x.shape[0])[:, None]
        self.last = x.detach()
        if self.training:
            self.penalty = x.square().mean()
        return x * self.mask + self.tables[x.shape[0]]


class SavedAnnealed(Annealed):
    def get_extra_state(self):
        return self.calls

    def set_extra_state(self, state):
        self.calls = state


@expect("'model.1.calls'")
def plain_attribute_of_an_attached_layer(ctx):
    model, _ = start(ctx, nn.Sequential(nn.Linear(2, 1), Annealed()))
    one_epoch(ctx, model)


@expect()
def caches_outputs_and_extra_state_in_layers(ctx):
    model, _ = start(ctx, nn.Sequential(nn.Linear(2, 1), Remembering(), SavedAnnealed()))
    for _ in ctx.epochs(3):
        for batch in ctx.data["train"]:
            (loss_of(model, batch) + model[1].penalty).backward()
            ctx.step()
        ctx.report(loss=validate(ctx, model))
    return model


@expect()
def features_from_a_hook(ctx):
    model, _ = start(ctx)
    features, outputs = {}, []
    model.register_forward_hook(lambda _module, _input, output: features.update(last=output))
    model.register_forward_hook(lambda _module, _input, output: outputs.append(output))
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            outputs.clear()
            (loss_of(model, batch) + features["last"].mean() + outputs[0].mean()).backward()
            ctx.step()


def against(ctx, model, reference):
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            (loss_of(model, batch) - loss_of(reference, batch)).exp().backward()
            ctx.step()


@expect("'reference', a copy")
def reference_copied_after_attach(ctx):
    model, _ = start(ctx)
    reference = copy.deepcopy(model).requires_grad_(False)
    for batch in ctx.data["train"]:
        (loss_of(model, batch) - loss_of(reference, batch)).exp().backward()
        ctx.step()


@expect("'anchors', a copy")
def weights_cloned_after_attach(ctx):
    model, _ = start(ctx)
    anchors = [weight.detach().clone() for weight in model.parameters()]
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            pairs = zip(model.parameters(), anchors, strict=True)
            (loss_of(model, batch) + sum((a - b).square().sum() for a, b in pairs)).backward()
            ctx.step()


@expect()
def reference_copied_before_attach(ctx):
    reference = copy.deepcopy(model := nn.Linear(2, 1))
    start(ctx, model)
    against(ctx, model, reference)


@expect()
def copy_that_is_loaded_before_each_use(ctx):
    model, _ = start(ctx)
    judged = copy.deepcopy(model)
    for _ in ctx.epochs(3):
        one_epoch(ctx, model)
        judged.load_state_dict(model.state_dict())
        ctx.report(loss=validate(ctx, judged))


# Variables that carry state.


@expect("'best'", "'patience'")
def early_stopping(ctx):
    model, _ = start(ctx)
    best, patience = math.inf, 0
    for epoch in ctx.epochs(6):
        one_epoch(ctx, model)
        loss = validate(ctx, model) + epoch
        if loss < best:
            best, patience = loss, 0
        else:
            patience += 1
        if patience == 3:
            break


@expect("'best'")
def best_in_a_plain_loop_over_epochs(ctx):
    model, _ = start(ctx)
    best = math.inf
    for _ in range(2):
        one_epoch(ctx, model)
        best = min(best, validate(ctx, model))
        ctx.report(best=best)


@expect()
def rate_from_a_plain_loop_over_epochs(ctx):
    model, optimizer = start(ctx)
    rate = 0.1
    for epoch in range(3):
        rate *= 0.5
        optimizer.param_groups[0]["lr"] = rate
        for batch in ctx.data["train"]:
            (loss_of(model, batch) * (epoch + rate)).backward()
            ctx.step()
        ctx.report(loss=validate(ctx, model))


@expect()
def early_stopping_in_an_attached_dict(ctx):
    state = {"best": math.inf, "patience": 0, "seen": 0}
    model, _ = start(ctx, state=state)
    best = state["best"]
    for _ in ctx.epochs(4):
        for batch in ctx.data["train"]:
            loss_of(model, batch).backward()
            state["seen"] += 1
            ctx.step()
        loss = validate(ctx, model)
        state["patience"] = 0 if loss < best else state["patience"] + 1
        state["best"] = best = min(best, loss)
        if state["patience"] == 3:
            break
    return state


@expect("'running'", hints=["redo_last_step"])
def running_loss_that_is_reported(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        running = 0.0
        for batch in ctx.data["train"]:
            loss = loss_of(model, batch)
            loss.backward()
            ctx.step()
            running += loss.item()
        ctx.report(loss=running / 6)


def mean_loss_of_epoch(ctx, model):
    losses = []
    for batch in ctx.data["train"]:
        (loss := loss_of(model, batch)).backward()
        losses.append(loss.item())
        ctx.step()
    return np.mean(losses), ctx.steps


@expect("'losses'")
def running_loss_from_a_helper(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        loss, _ = mean_loss_of_epoch(ctx, model)
        ctx.report(loss=loss)


@expect()
def running_loss_from_a_helper_that_is_printed(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        loss, steps = mean_loss_of_epoch(ctx, model)
        print(f"loss {loss:.3f}")
        ctx.report(steps=steps)


@expect(hints=["redo_last_step"])
def logging_progress_and_timing(ctx):
    model, optimizer = start(ctx)
    meter, seen, best, times, log = Meter(), 0, math.inf, [], io.StringIO()
    began = last = time.perf_counter()
    for epoch in ctx.epochs(3):
        running, bar = 0.0, tqdm(ctx.data["train"], file=log)
        for i, batch in enumerate(bar):
            loss = loss_of(model, batch)
            loss.backward()
            ctx.step()
            running += loss.item()
            seen += 4
            meter.update(loss.item())
            bar.set_postfix(loss=meter.mean)
            now = time.perf_counter()
            ctx.log(seconds=now - last)
            times.append(now - last)
            last = now
            if i % 2 == 1 and ctx.rank == 0:
                logger.info("%d %f %f", i, running / 2, optimizer.param_groups[0]["lr"])
                log.write(f"{epoch} {seen}\n")
                running = 0.0
        if (score := validate(ctx, model)) < best:
            best = score
            print("the best so far", best)
        ctx.report(score=score, rate=seen / (time.perf_counter() - began), slowest=max(times))


@expect("'step'")
def own_step_counter(ctx):
    model, optimizer = start(ctx)
    step = 0
    for batch in ctx.data["train"]:
        for group in optimizer.param_groups:
            group["lr"] = 0.1 / (1 + step)
        loss_of(model, batch).backward()
        ctx.step()
        step += 1  # noqa: SIM113


@expect()
def step_counter_that_starts_from_the_run(ctx):
    model, optimizer = start(ctx)
    step = ctx.steps
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            optimizer.param_groups[0]["lr"] = 0.1 / (1 + step)
            loss_of(model, batch).backward()
            ctx.step()
            step += 1


@expect("'i' comes from enumerate")
def accumulation_by_enumerate(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        for i, batch in enumerate(ctx.data["train"]):
            loss_of(model, batch).backward()
            if (i + 1) % 2 == 0:
                ctx.step()


@expect(hints=["redo_last_step"])
def accumulation_with_a_sum_for_each_step(ctx):
    model, _ = start(ctx)
    total, norm = 0.0, None
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            loss = loss_of(model, batch)
            loss.backward()
            total += loss.item()
            if batch.step % 2 == 0:
                continue
            norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            ctx.log(total=total)
            ctx.step()
            total = 0.0
        ctx.report(norm=norm)


@expect("'hidden'", "'first'")
def recurrent_state_and_a_flag(ctx):
    model, _ = start(ctx)
    hidden, first = torch.zeros(1), True
    for batch in ctx.data["train"]:
        if first:
            nn.init.zeros_(model.bias)
        out = model(batch["x"]) + hidden
        out.square().mean().backward()
        ctx.step()
        hidden, first = out.detach().mean(), False


@expect("'skipped'")
def state_that_first_changes_late(ctx):
    model, _ = start(ctx)
    skipped = 0
    for batch in ctx.batches("train", steps=140):
        if ctx.steps > 100:
            skipped += 1
        (loss_of(model, batch) / (1 + skipped)).backward()
        ctx.step()


@expect("'weight'")
def change_at_one_epoch(ctx):
    model, _ = start(ctx)
    weight = 1.0
    for epoch in ctx.epochs(3):
        if epoch == 1:
            weight = 0.5
        for batch in ctx.data["train"]:
            (loss_of(model, batch) * weight).backward()
            ctx.step()


@expect()
def values_that_follow_the_epoch_and_the_config(ctx):
    model, _ = start(ctx)
    kind, weight, loss, logs = ctx.config.get("kind", "square"), 1.0, None, {}
    for epoch in ctx.epochs(4):
        if epoch >= 1:
            weight = 0.5
        scale = torch.tensor(1 / (1 + epoch))
        for batch in ctx.data["train"]:
            if kind == "square":
                loss = loss_of(model, batch)
            elif kind == "mean":
                loss = model(batch["x"]).mean()
            (loss * weight * scale).backward()
            logs["loss"] = loss.item()
            ctx.log(logs)
            ctx.step()
        if epoch % 2 == 0:
            score = validate(ctx, model)
        if epoch % 2 == 0:
            ctx.report(score=score)


def tick():
    global ticks  # noqa: PLW0603
    ticks += 1
    TOTALS["rows"] += 4
    return ticks + TOTALS["rows"]


@expect("'ticks'", "TOTALS['rows']", "'calls'")
def globals_and_closures(ctx):
    model, _ = start(ctx)
    calls = 0

    def weight():
        nonlocal calls
        calls += 1
        return 1 / calls

    for batch in ctx.data["train"]:
        (loss_of(model, batch) * weight() / tick()).backward()
        ctx.step()


@expect("'history'")
def history_that_is_returned(ctx):
    model, _ = start(ctx)
    history = []
    for _ in ctx.epochs(2):
        one_epoch(ctx, model)
        history.append({"loss": validate(ctx, model)})
    return history


@expect("'trained.count', 'trained.total'")
def meters(ctx):
    model, _ = start(ctx)
    trained, tested = Meter(), {"loss": Meter()}
    for _ in ctx.epochs(3):
        trained.reset()
        for batch in ctx.data["train"]:
            (loss := loss_of(model, batch)).backward()
            trained.update(loss.item())
            ctx.step()
        for meter in tested.values():
            meter.reset()
        for batch in ctx.data["test"]:
            tested["loss"].update(loss_of(model, batch).item())
        ctx.report(trained=trained.mean, **{name: it.mean for name, it in tested.items()})


@expect("'trained'")
def metrics_of_torchmetrics(ctx):
    metric = pytest.importorskip("torchmetrics").MeanSquaredError
    model, _ = start(ctx)
    trained, tested, each = metric(), metric(), metric()
    for _ in ctx.epochs(3):
        for batch in ctx.data["train"]:
            loss_of(model, batch).backward()
            trained.update(model(batch["x"]), batch["y"])
            ctx.log(error=each(model(batch["x"]), batch["y"]))
            ctx.step()
        for batch in ctx.data["test"]:
            tested.update(model(batch["x"]), batch["y"])
        ctx.report(trained=trained.compute(), tested=tested.compute())
        trained.reset()
        tested.reset()


@dataclass(slots=True)
class Stopper:
    best: float = math.inf

    def __call__(self, loss):
        self.best, worse = min(self.best, loss), loss > self.best + 100
        return worse


@expect("'stopper.best'")
def stopper_object(ctx):
    model, _ = start(ctx)
    stopper = Stopper()
    for _ in ctx.epochs(2):
        one_epoch(ctx, model)
        if stopper(validate(ctx, model)):
            break


@expect()
def attached_plain_objects(ctx):
    stopper, counts = Stopper(), SimpleNamespace(epochs=0)
    model, _ = start(ctx, stopper=stopper, counts=counts)
    for _ in ctx.epochs(3):
        one_epoch(ctx, model)
        counts.epochs += 1
        if stopper(validate(ctx, model) + counts.epochs):
            break


class Trainer:
    def __init__(self, ctx):
        self.ctx, self.saved, self.forgotten, self.printed = ctx, 0, 0, 0
        self.resumed = ctx.steps
        self.model, self.optimizer = start(ctx, trainer=self)

    def state_dict(self):
        return {"saved": self.saved}

    def load_state_dict(self, state):
        self.saved = state["saved"]

    def fit(self):
        for _ in self.ctx.epochs(2):
            for batch in self.ctx.data["train"]:
                self.train_step(batch)
            self.ctx.report(loss=self.loss.item())

    def train_step(self, batch):
        self.loss = loss_of(self.model, batch) / (1 + self.saved + self.forgotten + self.resumed)
        self.loss.backward()
        self.ctx.step()
        self.saved, self.forgotten = self.saved + 1, self.forgotten + 1
        self.printed += 1
        self.resumed += 1
        print(self.printed)


@expect("'self.forgotten' is", hints=["redo_last_step"])
def trainer_class(ctx):
    Trainer(ctx).fit()


@expect("'callbacks[0].best'")
def callback_that_stops_the_run(ctx):
    model, _ = start(ctx)
    callbacks, stop = [Stopper()], False
    for _ in ctx.epochs(3):
        one_epoch(ctx, model)
        for callback in callbacks:
            stop = callback(validate(ctx, model))
        if stop:
            break


@expect("'holder.stopper.best'")
def object_within_an_attached_plain_object(ctx):
    class Holder:
        def __init__(self):
            self.stopper, self.losses = Stopper(), []

    model, _ = start(ctx, holder=(holder := Holder()))
    losses = holder.losses
    for _ in ctx.epochs(2):
        one_epoch(ctx, model)
        losses.append(validate(ctx, model))
        ctx.report(worse=holder.stopper(losses[-1]), mean=np.mean(losses))


@expect("'first_loss'", "ctx.config['weight']")
def first_loss_and_an_edited_config(ctx):
    model, _ = start(ctx)
    first_loss, ctx.config["weight"] = None, 1.0
    for batch in ctx.data["train"]:
        loss = loss_of(model, batch)
        if first_loss is None:
            first_loss = loss.item()
        (loss / first_loss * ctx.config["weight"]).backward()
        ctx.step()
        ctx.config["weight"] *= 0.9


@expect()
def validation_sums_that_are_cleared_or_overwritten(ctx):
    model, _ = start(ctx)
    counts, sums, losses, kept = np.zeros(2), {"loss": 0.0}, torch.zeros(6), []
    for _ in ctx.epochs(3):
        one_epoch(ctx, model)
        counts[:] = 0
        for name in sums:
            sums[name] = 0.0
        for batch in ctx.data["test"]:
            losses[batch.step] = loss = loss_of(model, batch).item()
            counts[0] += loss
            sums["loss"] += loss
            kept.append(loss)
        ctx.report(counts=counts.sum(), mean=losses.mean(), worst=max(kept), **sums)
        kept.clear()


@expect()
def memoised_function_and_a_switch_on_a_library_object(ctx):
    model, _ = start(ctx)
    tables, dropout = {}, nn.Dropout(0.0)

    def table(size):
        if size not in tables:
            tables[size] = torch.ones(size)
        return tables[size]

    for epoch in ctx.epochs(3):
        if epoch >= 1:
            dropout.p = 0.1
        for batch in ctx.data["train"]:
            (loss_of(model, batch) * dropout(table(1 + batch.step + epoch)).mean()).backward()
            ctx.step()


@expect()
def micro_batches_in_a_while_loop(ctx):
    model, optimizer = start(ctx)
    batches = ctx.batches("train", steps=100)
    while ctx.steps < 5:
        for group in optimizer.param_groups:
            group["lr"] = 0.1 / (1 + ctx.steps)
        total = 0.0
        for _ in range(2):
            (loss := loss_of(model, next(batches))).backward()
            total += loss.item()
        ctx.log(total=total)
        ctx.step()


# Loops whose position or variables a recovery must restore.


@expect(hints=["redo_last_step", "redo_last_epoch"])
def variables_read_after_their_loops(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(3):
        for batch in ctx.data["train"]:
            loss = loss_of(model, batch)
            loss.backward()
            ctx.step()
            ctx.log(loss=loss)
        ctx.report(last=loss.item())
        accuracy = validate(ctx, model)
    return accuracy


@expect()
def names_used_again_for_validation(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(3):
        for batch in ctx.data["train"]:
            loss = loss_of(model, batch)
            loss.backward()
            ctx.step()
            if ctx.steps % 4 == 0:
                ctx.report(score=validate(ctx, model))
        total = sum([loss_of(model, batch).item() for batch in ctx.data["test"]])
        for batch in ctx.data["test"]:
            loss = loss_of(model, batch)
            total += loss.item()
        ctx.report(total=total, last=loss.item())


def passed_on(batches):
    for batch in batches:  # noqa: UP028
        yield batch


class Prefetcher:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        yield from self.batches


def batches_of(ctx, name):
    return ctx.data[name]


def in_epochs(batches, ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        one_epoch(ctx, model, batches(ctx))


def loader():
    rows = TensorDataset(torch.randn(8, 2), torch.randn(8, 1))
    return DataLoader(rows, 2, collate_fn=lambda _rows: plain_batches()[0])


RESTORED = {
    "tqdm": lambda ctx: tqdm(ctx.data["train"], disable=True),
    "a_generator": lambda ctx: passed_on(ctx.data["train"]),
    "a_generator_expression": lambda ctx: (batch for batch in ctx.data["train"]),
    "a_wrapper": lambda ctx: Prefetcher(batches_of(ctx, "train")),
    "batches": lambda ctx: ctx.batches("train", steps=ctx.steps + 3),
    "a_slice_from_the_steps": lambda ctx: plain_batches()[ctx.steps % 6 :],
}
FOREIGN = {
    "a_data_loader": lambda ctx: loader(),
    "a_list": lambda ctx: plain_batches(),
    "a_list_of_the_loader": lambda ctx: list(ctx.data["train"]),
    "islice": lambda ctx: itertools.islice(ctx.data["train"], 3),
    "a_generator_of_a_list": lambda ctx: passed_on(plain_batches()),
}
for name, batches in {**RESTORED, **FOREIGN}.items():
    program = functools.partial(in_epochs, batches)
    program.__name__ = f"epochs_over_{name}"
    expect(hints=["recover_by_epochs"] * (name in FOREIGN))(program)


@expect()
def two_zipped_loaders(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        for first, second in zip(ctx.data["train"], ctx.data["test"], strict=False):
            (loss_of(model, first) + loss_of(model, second)).backward()
            ctx.step()


@expect(hints=["recover_by_epochs"])
def loader_zipped_with_a_range(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        for _, batch in zip(range(3), ctx.data["train"], strict=False):
            loss_of(model, batch).backward()
            ctx.step()


@expect(hints=["recover_by_epochs", "redo_last_step"])
def range_with_next_and_a_running_loss(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(2):
        batches, running = iter(ctx.data["train"]), 0.0
        for _ in range(3):
            (loss := loss_of(model, next(batches))).backward()
            running += loss.item()
            ctx.step()
        ctx.report(loss=running)


@expect("ctx.batches")
def data_loader_outside_epochs(ctx):
    model, _ = start(ctx)
    for batch in loader():
        loss_of(model, batch).backward()
        ctx.step()
        if ctx.steps == 3:
            break


@expect("'batches' would start again")
def iterator_that_outlives_the_epochs(ctx):
    model, _ = start(ctx)
    batches = itertools.cycle(loader())
    for _ in ctx.epochs(2):
        for _ in range(3):
            loss_of(model, next(batches)).backward()
            ctx.step()


@expect()
def iterators_that_are_restored_or_wound_forward(ctx):
    model, _ = start(ctx)
    restored, own = iter(ctx.data["train"]), itertools.cycle(plain_batches())
    for _ in range(ctx.steps):
        next(own)
    while ctx.steps < 5:
        (loss_of(model, next(restored)) + loss_of(model, next(own))).backward()
        ctx.step()


@expect()
def loops_that_start_from_the_steps(ctx):
    model, _ = start(ctx)
    batches = plain_batches()
    for step in range(ctx.steps, 3):
        loss_of(model, batches[step]).backward()
        ctx.step()
    while ctx.steps < 6:
        loss_of(model, batches[ctx.steps]).backward()
        ctx.step()
    while True:
        loss_of(model, batches[ctx.steps % 6]).backward()
        ctx.step()
        if ctx.steps >= 9:
            break
    for n, batch in enumerate(batches * 2):
        if n < ctx.steps:
            continue
        loss_of(model, batch).backward()
        ctx.step()


@expect("'baseline'", "'first_loss'")
def outputs_of_the_model_from_before_the_loop(ctx):
    model, _ = start(ctx)
    baseline = validate(ctx, model)
    size = sum(it.numel() for it in model.parameters()) / 1e6
    for _ in ctx.epochs(2):
        first_loss = sum(loss_of(model, batch).item() for batch in ctx.data["test"])
        printed = validate(ctx, model)
        one_epoch(ctx, model)
        print(printed)
        ctx.report(gain=baseline - validate(ctx, model), first=first_loss, size=size)


@expect("'base'")
def a_base_rate_that_is_read_after_attach(ctx):
    model, optimizer = start(ctx)
    base = optimizer.param_groups[0]["lr"]
    for batch in ctx.batches("train", steps=6):
        optimizer.param_groups[0]["lr"] = base * 0.9**ctx.steps
        loss_of(model, batch).backward()
        ctx.step()


@expect()
def a_rate_that_is_read_for_an_epoch_in_which_it_stays(ctx):
    model, optimizer = start(ctx)
    for epoch in ctx.epochs(3):
        optimizer.param_groups[0]["lr"] = 0.05 * 0.5**epoch
        rate = optimizer.param_groups[0]["lr"]
        one_epoch(ctx, model)
        ctx.report(rate=rate)


@expect("'optimizer' is now an optimiser that is not attached")
def an_optimiser_that_is_replaced(ctx):
    model, optimizer = start(ctx)
    for epoch in ctx.epochs(3):
        if epoch == 1:
            optimizer = torch.optim.Adam(model.parameters())
        print(optimizer)
        one_epoch(ctx, model)


@expect("generator that is not attached", hints=["recover_by_epochs"])
def a_data_loader_with_its_own_generator(ctx):
    model, _ = start(ctx)
    loader = DataLoader(plain_batches(), shuffle=True, generator=torch.Generator())
    for _ in ctx.epochs(2):
        one_epoch(ctx, model, loader)


@expect("'metric'")
def an_attached_metric_that_sums_over_training_batches(ctx):
    metric = pytest.importorskip("torchmetrics").MeanSquaredError()
    model, _ = start(ctx, metric=metric)
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            loss_of(model, batch).backward()
            ctx.step()
            metric.update(model(batch["x"]).detach(), batch["y"])
        ctx.report(error=metric.compute())
        metric.reset()
