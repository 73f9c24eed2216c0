"""What users see around a run: arguments, output, errors and resources."""

import atexit
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr
import recipes
from recipes import loaders

pytestmark = pytest.mark.contract

CPUS = len(os.sched_getaffinity(0))


def nothing(_ctx):
    pass


@pytest.mark.local
def test_a_script_without_a_guard_trains_and_its_driver_needs_no_torch(run_python):
    program = """
        SCALE = 3
        class Value:
            def __init__(self, number):
                self.number = number
        def train(ctx):
            return Value(ctx.sum(SCALE * ctx.config["n"]))
        result = hr.fit(train, config={"n": 5}, workers=2)
        print(type(result.value) is Value, result.value.number, "torch" in sys.modules)
        print(result.storage)
    """
    outcome, storage = run_python(program).splitlines()
    assert outcome == "True 30 False"
    assert not Path(storage).exists()


@pytest.mark.local
def test_workers_have_the_drivers_environment_at_the_time_of_the_call(tmp_path, monkeypatch):
    hr.fit(nothing)
    (tmp_path / "late_module.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATE", "yes")

    def function(_ctx):
        import late_module

        return late_module.VALUE, os.getcwd(), os.environ["LATE"]

    assert hr.fit(function).value == (7, str(tmp_path), "yes")


def test_output_carries_its_rank_and_exit_handlers_run(capsys):
    def function(ctx):
        print(f"out {ctx.rank}\n" * 30_000, end="")
        os.write(2, b"native \xff\n")
        atexit.register(print, "unfinished", end="")

    hr.fit(function, workers=2)
    out, err = (text.splitlines() for text in capsys.readouterr())
    for rank in (0, 1):
        own = [line for line in out if line.startswith(f"[rank {rank}] ")]
        assert own == [f"[rank {rank}] out {rank}"] * 30_000 + [f"[rank {rank}] unfinished"]
        assert f"[rank {rank}] native \\xff" in err


def test_a_bug_comes_back_with_its_traceback_after_one_retry(tmp_path):
    def function(ctx):
        if ctx.rank == 1:
            with (tmp_path / "tries").open("a") as file:
                file.write("x")
            raise KeyError("no such thing")
        ctx.sum(1)

    with pytest.raises(hr.TrainingError) as raised:
        hr.fit(function, workers=2, max_failures=10)
    text = str(raised.value)
    assert text.startswith("rank 1 of 2 raised an exception:\nTraceback")
    assert 'in function\n    raise KeyError("no such thing")' in text
    assert "_worker.py" not in text
    assert repr(raised.value.__cause__) == "KeyError('no such thing')"
    assert (tmp_path / "tries").read_text() == "xx"


def step_by_hand(ctx):
    it = recipes.Plain()
    ctx.attach(**it.state)
    it.loss(next(iter(ctx.data["train"]))).backward()
    it.update()


def forget_to_commit(ctx):
    ctx.attach()
    for _ in ctx.data["train"]:
        ctx.sync_gradients()


def forget_the_optimiser(ctx):
    model = nn.Linear(1, 1)
    ctx.attach(model=model)
    model.bias.sum().backward()
    ctx.step()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda ctx: ctx.step(), "needs attach"),
        (lambda ctx: (ctx.attach(), ctx.attach()), "pass everything to one call"),
        (lambda ctx: (ctx.attach(), ctx.commit()), "commit needs sync_gradients"),
        (lambda ctx: ctx.attach(count=3), "cannot restore 'count', a int"),
        (lambda ctx: ctx.attach(extra={"path": Path()}), "'extra' holds a PosixPath"),
        (
            lambda ctx: ctx.report() if ctx.rank == 0 else None,
            "rank 0 is in report, but rank 1 has",
        ),
        (lambda ctx: ctx.report(model=object()), "the metric 'model' must be"),
        (lambda ctx: ctx.report(checkpoint="/no/such"), "'/no/such' is none"),
        (lambda ctx: ctx.log(loss=torch.ones(2)), "single numbers, but 'loss'"),
        (lambda ctx: threading.Lock(), "value cannot be sent back"),
        (lambda ctx: sys.exit(3), "SystemExit: 3"),
        (lambda ctx: os._exit(3), "exited with status 3"),
        (step_by_hand, "Call ctx.step\\(\\) instead"),
        (forget_to_commit, "between sync_gradients and commit"),
        (forget_the_optimiser, "step has no optimiser"),
    ],
)
def test_a_mistake_in_the_function_is_named(tables, function, message):
    with pytest.raises(hr.TrainingError, match=message):
        hr.fit(function, data=loaders(tables), workers=2, max_failures=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must be at least 1"),
        ({"workers": (3, 2)}, "must be \\(min, max\\)"),
        ({"workers": "two"}, "workers must be a whole number"),
        ({"workers": 2, "cpus_per_worker": CPUS}, "can never fit"),
        ({"cpus_per_worker": float("nan")}, "must be above 0"),
        ({"max_failures": -1}, "max_failures must be at least 0"),
        ({"backend": "nccl"}, "cannot carry the gradients of CPUs"),
        ({"placement": "near"}, "placement must be one of"),
        ({"grace_period": "long"}, "grace_period must be a number, not 'long'"),
        ({"keep_last": 1.5}, "keep_last must be a whole number, not 1.5"),
        ({"metric": 3}, "metric must be a string, not 3"),
        ({"storage": 3}, "storage must be a path, not 3"),
        ({"num_workers": 2}, "no option 'num_workers'; there are workers"),
        ({"storage": "az://bucket/run"}, "az://"),
        ({"config": {"lock": threading.Lock()}}, "config cannot be sent"),
        ({"data": [1]}, "data must be a dict"),
    ],
)
@pytest.mark.local
def test_a_wrong_argument_is_refused_at_once(options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.start(nothing, **options)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.local
def test_use_gpu_without_one_is_refused():
    with pytest.raises(hr.ArgumentError, match="use_gpu needs a GPU"):
        hr.fit(nothing, use_gpu=True)


def test_data_can_be_a_function_of_the_config(tables):
    def data(config):
        return loaders(tables, global_batch_size=config["batch"])

    result = hr.fit(lambda ctx: len(ctx.data["train"]), config={"batch": 50}, data=data, workers=2)
    assert result.value == 3
    with pytest.raises(hr.TrainingError, match="a new worker raised(?s:.*)KeyError: 'batch'"):
        hr.fit(nothing, data=data, workers=2)


@pytest.mark.parametrize(
    ("options", "world_size", "threads"),
    [
        ({"workers": 1}, 1, CPUS),
        ({"workers": 2}, 2, max(CPUS // 2, 1)),
        ({"workers": 1, "cpus_per_worker": 1}, 1, 1),
        ({"workers": (1, 9), "cpus_per_worker": CPUS / 3}, 3, max(CPUS // 3, 1)),
    ],
)
@pytest.mark.local
def test_cpus_are_divided_among_workers_and_loaders(tables, options, world_size, threads):
    def function(ctx):
        next(iter(ctx.data["train"]))
        return ctx.world_size, torch.get_num_threads(), ctx.data["train"].stats()["threads"]

    assert hr.fit(function, data=loaders(tables), **options).value == (world_size, threads, threads)


def test_sum_gather_and_report_keep_their_values_types():
    def function(ctx):
        ctx.report({"a/b": np.float32(0.5)}, n=torch.tensor(3), ok=True, text="é", more={"x": [1]})
        sums = [ctx.sum(value) for value in (2**70, 0.25, np.ones(2), torch.tensor([True]))]
        return sums, ctx.gather(f"rank {ctx.rank}"), ctx.gather(np.random.rand())

    result = hr.fit(function, workers=2)
    assert repr(result.value[:2]) == repr(
        ([2**71, 0.5, np.full(2, 2.0), torch.tensor([2])], ["rank 0", "rank 1"])
    )
    assert len(set(result.value[2])) == 2
    assert repr(result.metrics) == repr(
        {"a/b": 0.5, "more": {"x": [1]}, "n": 3, "ok": True, "text": "é"}
    )


def test_two_jobs_run_side_by_side():
    jobs = [hr.start(lambda ctx: ctx.sum(ctx.config), config=n, workers=2) for n in (1, 10)]
    assert [job.wait().value for job in jobs] == [2, 20]
