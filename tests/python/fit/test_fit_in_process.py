"""With workers=0 the function runs on the calling thread."""

import io
import os
import pdb
import signal
import sys
import threading
import time
import traceback

import pytest
import torch
import torch.distributed as dist

import headrace as hr
from faults import Once, raise_error
from recipes import STEPS, assert_exact, loaders, train

pytestmark = pytest.mark.local


def fit(tables, at=None, **options):
    config = {} if at is None else {"at": at}
    return hr.fit(train, config=config, data=loaders(tables), workers=0, **options)


def saved_steps(storage):
    newest = max((storage / "checkpoints").iterdir())
    return torch.load(newest / "state.pt")["scheduler"]["last_epoch"]


def test_it_trains_as_plain_pytorch_does_and_leaves_the_loaders_alone(tables):
    data = loaders(tables)
    before = {name: loader.state_dict() for name, loader in data.items()}
    for _ in range(2):
        reports = []
        result = hr.fit(train, config={}, data=data, workers=0, on_report=reports.append)
        assert_exact(result, tables)
        assert reports == result.history
        assert {name: loader.state_dict() for name, loader in data.items()} == before


def test_nothing_is_pickled():
    lock = threading.Lock()

    def function(ctx):
        return threading.current_thread(), lock, ctx.config["lock"], ctx.data["lock"]

    result = hr.fit(function, config={"lock": lock}, data={"lock": lock}, workers=0)
    assert result.value == (threading.current_thread(), lock, lock, lock)


def test_a_debugger_may_stop_it_for_longer_than_any_timeout():
    class SlowTypist(io.StringIO):
        def readline(self):
            time.sleep(0.2)
            return super().readline()

    shown = io.StringIO()
    commands = SlowTypist("p secret + 1\ncontinue\n")

    def function(ctx):
        secret = 41
        pdb.Pdb(stdin=commands, stdout=shown, nosigint=True, readrc=False).set_trace()
        ctx.report(secret=secret)

    result = hr.fit(function, workers=0, progress_timeout=0.01, heartbeat_timeout=0.01)
    assert "42" in shown.getvalue()
    assert (result.metrics["secret"], result.status["failures"]) == (41, 0)


def test_an_exception_arrives_with_its_frames_and_the_run_resumes(tables, tmp_path):
    at = Once(tmp_path / "fault", "forward", STEPS + 2, action=raise_error)
    with pytest.raises(ValueError, match="an accident") as caught:
        fit(tables, at, storage=tmp_path / "run")
    frame, _ = list(traceback.walk_tb(caught.tb))[-1]
    assert frame.f_code is raise_error.__code__
    ctx = frame.f_locals["_ctx"]
    assert ctx.steps == saved_steps(tmp_path / "run") == STEPS + 2
    with pytest.raises(hr.StateError, match="has ended"):
        ctx.report()
    assert_exact(fit(tables, storage=tmp_path / "run"), tables)


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_within_an_update_loses_no_step(tables, tmp_path, number, raised):
    at = Once(tmp_path / "fault", "update", 3, action=lambda _: signal.raise_signal(number))
    config = {"at": at, "epochs": 10**6}
    handler = signal.getsignal(number)
    with pytest.raises(raised):
        hr.fit(train, config=config, data=loaders(tables), workers=0, storage=tmp_path / "run")
    assert saved_steps(tmp_path / "run") >= 4
    assert signal.getsignal(number) == handler


def test_a_second_interrupt_ends_it_at_once():
    passed = []

    def function(_ctx):
        for turn in range(2):
            signal.raise_signal(signal.SIGINT)
            passed.append(turn)

    with pytest.raises(KeyboardInterrupt):
        hr.fit(function, workers=0)
    assert passed == [0]


def test_the_process_is_left_as_it_was(monkeypatch):
    def state():
        generator = torch.get_rng_state().tolist()
        return (
            dict(os.environ),
            torch.get_num_threads(),
            generator,
            sys.excepthook,
            dist.group.WORLD,
        )

    def function(_ctx):
        torch.set_num_threads(torch.get_num_threads() + 5)
        dist.barrier(dist.new_group())
        return dist.group.WORLD

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        before = state()
        assert hr.fit(function, workers=0).value is not dist.group.WORLD
        assert state() == before
        dist.barrier(dist.new_group())
    finally:
        dist.destroy_process_group()


@pytest.mark.parametrize(
    "call",
    [
        lambda: hr.start(print, workers=0),
        lambda: hr.tune(print, space={"x": hr.uniform(0, 1)}, metric="x", trials=1, workers=0),
        lambda: hr.fit(print, workers=0, cluster="ray"),
    ],
)
def test_only_a_local_fit_takes_no_workers(call):
    with pytest.raises(hr.ArgumentError, match=r"only hr\.fit without a cluster"):
        call()


def test_it_cannot_be_nested():
    with pytest.raises(hr.StateError, match="another run with workers=0"):
        hr.fit(lambda _: hr.fit(print, workers=0), workers=0)
