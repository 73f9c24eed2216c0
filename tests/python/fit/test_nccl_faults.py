"""Making, awaiting and aborting NCCL's groups when a peer is lost. Stand-ins take NCCL's place."""

import signal
import threading
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist

import faults
import headrace as hr
from headrace import _native
from headrace.errors import Regroup
from headrace.train._torch import nccl, process_group
from processes import wait_until
from recipes import STEPS, Plain, assert_exact, loaders, train


class Peers:
    """The native context of rank 1, on GPU 3."""

    backend = _native.Backend.nccl
    rank, world_size, local_world_size, gpu = 1, 2, 2, 3

    def __init__(self):
        self.lost = threading.Event()
        self.broken = self.lost.is_set
        self.waits = 0

    def wait_for(self, done):
        self.waits += 1
        wait_until(lambda: self.broken() or done())
        if self.broken():
            raise Regroup


class Work:
    def __init__(self, polls=0, error=None):
        self.polls, self.error, self.awaited = polls, error, False

    def is_completed(self):
        self.polls -= 1
        return self.polls < 0

    def wait(self):
        assert self.polls < 0
        self.awaited = True
        if self.error:
            raise self.error


def test_the_host_waits_once_for_all_of_a_steps_collectives():
    peers, works = Peers(), [Work(2), Work(5), Work(0)]
    process_group.wait_for_works(peers, works)
    assert (peers.waits, [work.awaited for work in works]) == (1, [True] * 3)


def test_the_error_of_any_collective_is_raised(monkeypatch):
    monkeypatch.setattr(process_group, "_REGROUP_WAIT_SECONDS", 0)
    with pytest.raises(RuntimeError, match="NCCL error"):
        process_group.wait_for_works(Peers(), [Work(), Work(1, RuntimeError("NCCL error")), Work()])


def test_groups_are_aborted_at_once(monkeypatch):
    # As in NCCL, no abort returns until the kernels of all groups have been told to stop.
    all_stopped, aborted = threading.Barrier(3, timeout=30), set()
    groups = [SimpleNamespace(abort=lambda: aborted.add(all_stopped.wait())) for _ in range(3)]
    monkeypatch.setattr(nccl, "process_groups", lambda: groups)
    peers = Peers()
    aborter = nccl.Aborter(peers.broken)
    assert not aborted
    peers.lost.set()
    wait_until(lambda: len(aborted) == 3)
    aborter.finish()


def test_a_peer_that_is_lost_while_a_communicator_is_made_leaves_no_group(monkeypatch):
    peers, made, aborts, devices = Peers(), threading.Event(), [], []
    group = SimpleNamespace(abort=lambda: aborts.append(made.is_set()))

    def first_collective(*_arguments, **_options):
        peers.lost.set()
        made.wait()

    left = []
    monkeypatch.setattr(process_group.os, "environ", {})
    monkeypatch.setattr(process_group, "abort_process_groups", lambda: left.append(True))
    monkeypatch.setattr(nccl, "process_groups", lambda: [group])
    monkeypatch.setattr(dist, "init_process_group", lambda *_, **__: None)
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "group", SimpleNamespace(WORLD=group))
    monkeypatch.setattr(dist, "all_reduce", first_collective)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: None)
    monkeypatch.setattr(torch.cuda, "set_device", devices.append)
    with pytest.raises(Regroup):
        process_group.ProcessGroup(peers)
    assert (left, devices) == ([True], [torch.device("cuda:3")])
    made.set()
    wait_until(lambda: True in aborts)


@pytest.mark.parametrize("what", ["NCCL's abort", "a call of torch.distributed"])
def test_a_worker_that_stays_stuck_is_replaced(tables, tmp_path, capsys, what):
    def get_stuck(ctx):
        nccl.STUCK_SECONDS = 0.1
        abort = faults.hang if "abort" in what else lambda: None
        nccl.process_groups = lambda: [SimpleNamespace(abort=abort)]
        nccl.Aborter(ctx._native.broken)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        # CUDA and NCCL wait by polling, which the driver takes for work.
        exec("while True: pass", {"__name__": dist.distributed_c10d.__name__})

    at = faults.together(
        faults.Once(tmp_path / "stuck", "forward", STEPS + 2, 0, get_stuck),
        faults.Once(tmp_path / "lost", "forward", STEPS + 2, 1),
    )
    result = hr.fit(train, config={"at": at, "recipe": Plain}, data=loaders(tables), workers=2)
    assert_exact(result, tables, Plain)
    assert result.status["failures"] == 1
    assert f"{what} has hung" in capsys.readouterr().err
