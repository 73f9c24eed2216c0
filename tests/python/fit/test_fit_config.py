"""A changed config on the same storage, a metric that is never reported, and what pickles."""

import argparse
import dataclasses
import datetime
import enum
import functools
import random
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.backends import cudnn

import headrace as hr
import recipes
from faults import first_time
from headrace.train._config import flatten
from headrace.train._reported_names import reported_names
from paths import FIXTURES
from processes import wait_until
from told import warnings_of

SECRETS = {
    "api_key": "opensesame",
    "db": {"password": 918273645},
    "address": "postgres://me:letmein@localhost/runs",
    "tracker": "0123456789abcdef0123456789abcdef01234567",
}


class Average:
    def __init__(self, decay):
        self.decay, self.updates = decay, 0

    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)


def report_settings(ctx):
    config = ctx.config
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=config["optimizer"]["lr"])
    average = Average(1 - 1 / config["horizon"])
    state = {
        "weight": config["weight"],
        "budget": config["epochs"],
        "started": time.time(),
        "first_step": ctx.steps,
    }
    ctx.attach(model=model, optimizer=optimizer, average=average, state=state)
    for _ in ctx.epochs(config["epochs"]):
        model(torch.ones(1)).sum().backward()
        ctx.step(rows=1)
        average.updates += 1
        state["budget"] -= 1
        ctx.report(state, lr=optimizer.param_groups[0]["lr"], **vars(average))


FIRST = {"optimizer": {"lr": 0.5, "name": "sgd"}, "horizon": 2, "weight": 3, "epochs": 2}
SECOND = {"optimizer": {"lr": 0.25, "name": "sgd"}, "horizon": 4, "weight": 7, "epochs": 4}


def test_a_change_from_a_config_without_parts_is_named(tmp_path):
    def train(ctx):
        for _ in ctx.epochs(1):
            ctx.report(loss=0)

    hr.fit(train, config=5, storage=tmp_path)
    with pytest.warns(UserWarning, match=r"has changed: plain value \(5 -> 6\)\."):
        hr.fit(train, config=6, storage=tmp_path)
    with pytest.warns(UserWarning, match=r"has changed: plain value \(removed\), lr \(new: 1\)\."):
        hr.fit(train, config={"lr": 1}, storage=tmp_path)


def test_a_changed_config_is_named_takes_effect_and_leaves_old_reports_their_own(tmp_path):
    def fit(config):
        return warnings_of(hr.fit, report_settings, config=config | SECRETS, storage=tmp_path)

    first, told = fit(FIRST)
    assert told == []
    assert fit(FIRST)[1] == []
    for _ in range(2):
        same, (changed, old) = fit(FIRST | {"weight": 4})
        assert "has changed: weight (3 -> 4)." in changed
        assert "the result is the old one" in old
        assert (same.history, same.configs) == (first.history, first.configs)

    second, (changed,) = fit(SECOND)
    keys = "epochs (2 -> 4), horizon (2 -> 4), optimizer/lr (0.5 -> 0.25), weight (3 -> 7)."
    assert keys in changed
    assert [config["optimizer/lr"] for config in second.configs] == [0.5, 0.5, 0.25, 0.25]
    assert second.configs[0]["optimizer/name"] == "sgd"
    new = {"lr": 0.25, "decay": 0.75, "weight": 7}
    kept = {"updates": 4, "budget": -2, "first_step": 0, "started": first.metrics["started"]}
    assert second.metrics == new | kept | {"epoch": 3, "step": 4}

    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(
        it in stored for it in (b"opensesame", b"918273645", b"letmein", b"0123456789ab")
    )


def test_a_changed_rate_that_is_assigned_after_attach_takes_effect(tmp_path):
    def function(ctx):
        optimizer = torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), momentum=0.8)
        ctx.attach(optimizer=optimizer)
        group = optimizer.param_groups[0]
        group["lr"] = ctx.config["lr"]
        group["momentum"] /= 2
        for _ in ctx.epochs(ctx.config["epochs"]):
            ctx.report(lr=group["lr"], momentum=group["momentum"])

    hr.fit(function, config={"lr": 0.5, "epochs": 1}, storage=tmp_path)
    result, _ = warnings_of(hr.fit, function, config={"lr": 0.25, "epochs": 2}, storage=tmp_path)
    assert [(it["lr"], it["momentum"]) for it in result.history] == [(0.5, 0.4), (0.25, 0.4)]


def test_buffers_modes_and_moments_follow_a_changed_config(tmp_path):
    def function(ctx):
        new = ctx.config["epochs"] > 1
        model = torch.nn.Linear(1, 1).train(not new)
        model.bias.requires_grad_(new)
        model.register_buffer("betas", torch.linspace(0, ctx.config["beta"], 3))
        ctx.attach(model=model, optimizer=torch.optim.Adam(model.parameters(), amsgrad=new))
        for _ in ctx.epochs(ctx.config["epochs"]):
            model(torch.ones(1)).sum().backward()
            ctx.step(rows=1)
        return model.training, model.bias.requires_grad, model.betas.tolist()

    hr.fit(function, config={"beta": 1.0, "epochs": 1}, storage=tmp_path)
    result, told = warnings_of(
        hr.fit, function, config={"beta": 4.0, "epochs": 2}, storage=tmp_path
    )
    assert (result.value, len(told)) == ((False, True, [0, 2, 4]), 1)


def test_a_number_that_may_be_random_is_kept_and_named_only_under_a_changed_config(tmp_path):
    def function(ctx):
        state = {"salt": random.random()}
        ctx.attach(state=state)
        for epoch in ctx.epochs(ctx.config["epochs"]):
            if epoch == 1 and first_time(tmp_path / "fault"):
                raise RuntimeError("an accident")
            ctx.report(state)

    options = {"storage": tmp_path / "run"}
    first, told = warnings_of(hr.fit, function, config={"epochs": 2}, **options)
    assert (first.status["failures"], told) == (1, [])
    second, (_, kept) = warnings_of(hr.fit, function, config={"epochs": 3}, **options)
    assert "'salt' in the attached 'state' keeps its stored value" in kept
    assert len({report["salt"] for report in second.history}) == 1


def test_a_run_folder_without_a_recorded_config_opens_without_a_warning(tmp_path):
    shutil.copytree(FIXTURES / "run_v1", tmp_path, dirs_exist_ok=True)
    options = {"data": recipes.loaders(tmp_path), "storage": tmp_path / "run"}
    result, told = warnings_of(hr.fit, recipes.train, config={"epochs": 3}, **options)
    assert [text for text in told if "config" in text] == []
    assert (result.configs[0], result.configs[-1]) == (None, {"epochs": 3})


def test_a_run_folder_with_a_config_of_format_1_takes_a_new_one(tmp_path):
    """It holds the run of `report_settings` with `FIRST`."""
    shutil.copytree(FIXTURES / "run_with_config_v1", tmp_path, dirs_exist_ok=True)
    result, (changed,) = warnings_of(hr.fit, report_settings, config=SECOND, storage=tmp_path)
    assert "optimizer/lr (0.5 -> 0.25)" in changed
    assert [(it["lr"], it["decay"]) for it in result.history[1:3]] == [(0.5, 0.5), (0.25, 0.75)]


class Kind(enum.Enum):
    SMALL = 1
    LARGE = 2


@dataclasses.dataclass
class Nested:
    rate: float
    tags: set


class Plain:
    def __init__(self, x):
        self.me = self
        self._x = x
        self._cache = random.random()

    @property
    def x(self):
        return self._x


class Slotted:
    __slots__ = ("x",)

    def __init__(self, x):
        self.x = x


KINDS = {
    "it/rate": lambda x: Nested(x, {object(), "a", Kind.SMALL}),
    "it/tags": lambda x: Nested(1, {x, "a", frozenset("xyz")}),
    "it/inner/0/x": lambda x: argparse.Namespace(inner=[Slotted(x)], marker=object()),
    "it/_x": Plain,
    "it/lr": lambda x: functools.partial(torch.optim.SGD, lr=x),
    "it/0/out_features": lambda x: torch.nn.Sequential(torch.nn.Linear(1, x)),
    "it/kind": lambda x: {"kind": Kind(x), "generator": np.random.default_rng()},
    "it/type": lambda x: {"type": [torch.half, torch.float][x - 1], "own": torch.Generator()},
    "it/path": lambda x: {"path": Path(str(x)), "scratch": tempfile.TemporaryDirectory()},
    "it/day": lambda x: {"day": datetime.date(2000, 1, x), "nan": float("nan")},
    "it/weights": lambda x: {"weights": torch.full((3,), x)},
    "it/names": lambda x: {"names": [*map(str, range(100)), x]},
    "it/rule": lambda x: {"rule": lambda step: x**step},
    "it/token": lambda x: {"token": f"word {x}"},
}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("key", KINDS)
def test_only_the_key_that_was_changed_differs_in_a_record(key):
    held = [KINDS[key](x) for x in (1, 1, 2)]
    one, same, other = (flatten({"it": it}) for it in held)
    assert repr(one) == repr(same)
    assert {name for name in one if repr(one[name]) != repr(other[name])} == {key}


def test_a_metric_that_the_code_cannot_report_is_warned_of_before_the_first_report(recwarn):
    def function(ctx):
        time.sleep(100)
        ctx.log({"loss": 1})
        ctx.report(accuracy=1, checkpoint=False)

    job = hr.start(function, metric="acc", capacity=0)
    wait_until(lambda: len(recwarn) > 0)
    job.stop()
    job.wait()
    (text,) = [str(it.message) for it in recwarn]
    assert "metric='acc' is never reported" in text
    assert "reports accuracy, loss." in text


def report_late(ctx):
    for epoch in ctx.epochs(15):
        ctx.report({f"{part}_error": 1 for part in ["train", "val"][: 1 + epoch // 14]})


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("val_error", None),
        ("test_error", "so far, so no checkpoint or trial can be the best"),
        ("error", "is never reported, so no"),
    ],
)
def test_a_computed_metric_is_waited_for_as_long_as_it_may_come(metric, expected):
    _, told = warnings_of(hr.fit, report_late, metric=metric)
    assert len(told) == (expected is not None)
    assert all(expected in text and "train_error" in text for text in told)


def passes_the_context_on(ctx):
    report_late(ctx)


def unpacks(ctx):
    ctx.report(**ctx.config)


def keeps_the_method(ctx):
    report = ctx.report
    report(loss=1)


@pytest.mark.parametrize("function", [passes_the_context_on, unpacks, keeps_the_method, print])
def test_code_that_can_report_any_name_proves_nothing(function):
    assert reported_names(function) is None


def test_a_function_may_use_the_modules_that_pytorch_has_replaced_with_objects():
    aten = torch.ops.aten

    def function(ctx):
        torch.backends.cudnn.benchmark = True
        torch.backends.cuda.matmul.allow_tf32 = True
        rate = aten.neg(torch.tensor(ctx.config["lr"]))
        dist.all_reduce(rate)
        torch.distributed.all_reduce(rate)
        return cudnn.benchmark, rate.item()

    assert hr.fit(function, config={"lr": 2}).value == (True, -2)
