"""Idioms of ordinary training code, each of which must give the same result through kills."""

import copy
import itertools
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr
from faults import Once, raise_error
from paths import FIXTURES
from told import warnings_of

pytestmark = pytest.mark.usefixtures("no_warning")


def loader(rows, **options):
    table = hr.from_numpy(x=np.linspace(-1, 1, rows * 2).reshape(rows, 2))
    return hr.Loader(table, global_batch_size=4, shuffle=True, output="torch", **options)


def data():
    return {"train": loader(16), "short": loader(8), "odd": loader(9)}


def start(ctx, **more):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 8), nn.Dropout(0.5), nn.Linear(8, 1)).double()
    optimizer = torch.optim.SGD(model[2].parameters(), 0.1, momentum=0.9)
    ctx.attach(model=model, optimizer=optimizer, **more)
    return model, optimizer


def step(ctx, model, *batches):
    for batch in batches:
        (model(batch["x"]) - np.random.rand()).square().mean().backward()
    ctx.config["at"](ctx, "forward")
    ctx.step()


def the_longer_loader_first_in_a_zip(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(4):
        for first, second in zip(ctx.data["train"], ctx.data["short"], strict=False):
            step(ctx, model, {"x": first["x"] + second["x"]})
            ctx.config["at"](ctx, "committed")
        ctx.report()
    return model.state_dict()


def a_new_iterator_at_stop_iteration(ctx):
    model, _ = start(ctx)
    batches = iter(ctx.data["short"])
    while ctx.steps < 8:
        try:
            batch = next(batches)
        except StopIteration:
            batches = iter(ctx.data["short"])
            batch = next(batches)
        step(ctx, model, batch)
    return model.state_dict()


def validation_on_rank_0_alone(ctx):
    model, _ = start(ctx)
    for batch in ctx.batches("train", steps=8):
        with torch.no_grad():
            outputs = [model(it["x"]).sum() for it in ctx.data["short"]] if ctx.rank == 0 else []
        ctx.report(total=float(sum(outputs)), checkpoint=ctx.rank == 0)
        step(ctx, model, batch)
    return model.state_dict()


def a_sample_that_rank_0_takes_before_a_short_batch(ctx):
    model, _ = start(ctx)
    samples = iter(ctx.data["short"])
    shape = next(samples)["x"].shape if ctx.rank == 0 else None
    for _ in ctx.epochs(3):
        for batch in ctx.data["odd"]:
            step(ctx, model, {"x": batch["x"] / batch["x"].abs().max()})
    return model.state_dict(), shape


def changes_in_one_epoch(ctx):
    notes = SimpleNamespace(best=(0, 0), seen=set(), table=torch.zeros(2**20 + 1))
    model, optimizer = start(ctx, notes=notes)
    for epoch in ctx.epochs(4):
        if epoch == 1:
            np.random.seed(5)
            model[1].p = 0.25
            optimizer.add_param_group({"params": model[0].parameters()})
        for batch in ctx.data["short"]:
            step(ctx, model, batch)
            notes.seen.add(ctx.steps)
            notes.table.numpy()[-1] += ctx.steps == 3
        notes.best = (notes.best[1], epoch)
        ctx.report()
    return model.state_dict(), notes.best, sorted(notes.seen), notes.table[-1]


def batches_that_are_fetched_in_groups(ctx):
    model, _ = start(ctx)
    for _ in ctx.epochs(4):
        batches = iter(ctx.data["train"])
        for group in iter(lambda it=batches: [*itertools.islice(it, 3)], []):
            step(ctx, model, *group)
    return model.state_dict()


@pytest.mark.parametrize(
    "function",
    [
        the_longer_loader_first_in_a_zip,
        a_new_iterator_at_stop_iteration,
        validation_on_rank_0_alone,
        a_sample_that_rank_0_takes_before_a_short_batch,
        changes_in_one_epoch,
        batches_that_are_fetched_in_groups,
    ],
)
def test_kills_change_no_bit(function, tmp_path):
    def seeded(ctx):
        np.random.seed(0)
        return function(ctx)

    kills = [("forward", 3, 0), ("committed", 4, 1), ("forward", 5, 0), ("forward", 7, 0)]
    faults = [Once(tmp_path / str(n), *kill) for n, kill in enumerate(kills)]
    options = {"data": data(), "workers": 2, "max_failures": len(kills)}
    calm = hr.fit(seeded, config={"at": lambda ctx, place: None}, **options)
    config = {"at": lambda ctx, place: [fault(ctx, place) for fault in faults]}
    killed = hr.fit(seeded, config=config, **options)
    assert killed.status["failures"] >= 3
    torch.testing.assert_close(killed.value, calm.value, rtol=0, atol=0)
    assert killed.history == calm.history


def test_draws_never_repeat_between_steps_or_zipped_loaders_and_follow_a_seed_of_the_epoch():
    def function(ctx):
        seen = []
        ctx.attach(seen=seen)
        for epoch in ctx.epochs(2):
            random.seed(epoch)
            random.random()
            for first, second in zip(ctx.data["a"], ctx.data["b"], strict=False):
                next(iter(ctx.data["short"]))
                seen.append(ctx.gather([first, second, random.random()]))
                ctx.step()
        return seen

    noisy = {name: loader(8, collate=lambda _: random.random()) for name in "ab"}
    seen = np.array(hr.fit(function, data=data() | noisy, workers=2).value)
    assert len({*seen[:, 0].flat}) == 12
    assert (seen[:, 0] == seen[:, 1]).all()


class Helper:
    def __init__(self, **parts):
        vars(self).update(parts)

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        assert state == {}


def test_spare_parts_inside_an_attached_object_change_nothing():
    def function(ctx):
        torch.manual_seed(0)
        model = nn.Linear(2, 1).double()
        model.register_buffer("positions", torch.arange(4).expand(3, 4), persistent=False)
        helper = Helper(
            later=torch.optim.LBFGS(model.parameters()),
            scaler=torch.amp.GradScaler("cpu"),
            teacher=torch.jit.trace(nn.Linear(2, 1), torch.zeros(2)),
            judge=copy.deepcopy(model) if ctx.rank == 0 else None,
        )
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        ctx.attach(model=model, optimizer=optimizer, helper=helper if ctx.config["spare"] else {})
        for batch in ctx.data["train"]:
            model(batch["x"]).square().mean().backward()
            ctx.step()
        return model.state_dict()

    plain, spare = (hr.fit(function, config={"spare": it}, data=data(), workers=2) for it in (0, 1))
    torch.testing.assert_close(spare.value, plain.value, rtol=0, atol=0)


def test_a_disabled_scaler_changes_nothing():
    def function(ctx):
        torch.manual_seed(0)
        model = nn.Linear(2, 1).double()
        scaler = torch.amp.GradScaler("cpu", enabled=False)
        more = {"scaler": scaler} if ctx.config["attached"] else {}
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), 0.1), **more)
        for batch in ctx.data["train"]:
            scaler.scale(model(batch["x"]).square().mean()).backward()
            ctx.step()
        return model.state_dict()

    plain, scaled = (hr.fit(function, config={"attached": it}, data=data()) for it in (0, 1))
    torch.testing.assert_close(scaled.value, plain.value, rtol=0, atol=0)


def test_a_checkpoint_has_the_weights_of_its_report_and_no_dataset():
    def function(ctx):
        model, _ = start(ctx, trainer=SimpleNamespace(rows=np.zeros(2**21)))
        for epoch in ctx.epochs(9):
            for batch in ctx.data["short"]:
                step(ctx, model, batch)
            ctx.report(bias=model[2].bias.item(), score=-epoch)
            if epoch == 1:
                break
        nn.init.zeros_(model[2].bias)

    result = hr.fit(function, config={"at": lambda *_: None}, data=data(), metric="score")
    state = torch.load(result.best_checkpoint / "state.pt")
    assert (state["model"]["2.bias"].item(), state["trainer"]) == (result.metrics["bias"], {})


def test_a_loop_that_fetches_ahead_is_warned_of():
    def function(ctx):
        model, _ = start(ctx)
        for batch, _ in itertools.pairwise(ctx.data["train"]):
            step(ctx, model, batch)

    _, (told,) = warnings_of(hr.fit, function, config={"at": lambda *_: None}, data=data())
    assert "'train' are fetched before the step" in told


def up_to_a_limit(ctx):
    random.seed(0)
    model = nn.Linear(2, 1).double()
    nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
    ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), 0.1, momentum=0.9))
    for _ in ctx.epochs(9):
        for batch in ctx.data["train"]:
            (model(batch["x"]) - random.random()).square().mean().backward()
            ctx.step()
            if ctx.steps >= ctx.config["steps"]:
                model.requires_grad_(False)
                return model.state_dict()
    return None


def test_a_stored_run_that_ended_at_a_step_limit_goes_on(tmp_path):
    """The folder holds the first five steps, on two workers."""
    shutil.copytree(FIXTURES / "run_at_step_limit_v1", tmp_path, dirs_exist_ok=True)
    options = {"config": {"steps": 7}, "data": loader(16), "workers": 2}
    resumed, _ = warnings_of(hr.fit, up_to_a_limit, storage=tmp_path, **options)
    whole = hr.fit(up_to_a_limit, **options)
    torch.testing.assert_close(resumed.value, whole.value, rtol=0, atol=1e-12)
    assert resumed.status["steps"] == 7


@pytest.mark.parametrize("then", ["epochs", "steps"])
@pytest.mark.parametrize("guarded", [False, True])
def test_a_loop_by_steps_that_was_left_early_stays_left(tmp_path, then, guarded):
    def function(ctx):
        np.random.seed(0)
        progress = {"reports": 0}
        model, _ = start(ctx, progress=progress)
        if not guarded or progress["reports"] < 2:
            for batch in ctx.batches("train", steps=100):
                step(ctx, model, batch)
                ctx.report()
                progress["reports"] += 1
                if progress["reports"] >= 2:
                    break
        if then == "steps":
            for batch in ctx.batches("train", steps=6):
                step(ctx, model, batch)
        for _ in ctx.epochs(2 if then == "epochs" else 0):
            for batch in ctx.data["short"]:
                step(ctx, model, batch)
        return ctx.steps, model.state_dict()

    whole = hr.fit(function, config={"at": lambda *_: None}, data=data())
    config = {"at": Once(tmp_path / "once", "forward", 4, action=raise_error)}
    options = {"config": config, "data": data(), "storage": tmp_path / "run", "max_failures": 0}
    with pytest.raises(hr.TrainingError):
        hr.fit(function, **options)
    for _ in range(2):
        torch.testing.assert_close(hr.fit(function, **options).value, whole.value, rtol=0, atol=0)


def test_a_loop_by_steps_that_ran_out_of_time_goes_on_under_the_same_command(tmp_path):
    def function(ctx):
        model, _ = start(ctx)
        for batch in ctx.batches("train", steps=8):
            step(ctx, model, batch)
            if ctx.steps % 3 == 0:
                break
        return ctx.steps

    options = {"config": {"at": lambda *_: None}, "data": data(), "storage": tmp_path}
    assert [hr.fit(function, **options).value for _ in range(3)] == [3, 6, 8]


@pytest.mark.parametrize("logs", [False, True])
def test_loops_of_one_step_have_checkpoints_to_resume_from_or_a_warning(logs):
    def function(ctx):
        model, _ = start(ctx)
        while ctx.steps < 4:
            for batch in ctx.batches("train", steps=4):
                step(ctx, model, batch)
                ctx.report()
                break
            if logs:
                ctx.log(one=1.0)

    _, told = warnings_of(hr.fit, function, config={"at": lambda *_: None}, data=data(), workers=2)
    assert ["no place to resume from" in it for it in told] == [True] * logs
