"""A worker is lost while another waits for it in the function's own code."""

import re
import signal

import pytest
import torch
import torch.distributed as dist

import faults
import headrace as hr
from recipes import STEPS, Plain, assert_exact, loaders, train


def own_collective(tmp_path, action, collective):
    """Rank 1 is lost just before the function's first collective, in the middle of an epoch."""
    fault = faults.Once(tmp_path / "fault", "forward", STEPS + 2, 1, action)

    def at(ctx, place):
        fault(ctx, place)
        if place == "forward" and ctx.steps == STEPS + 2:
            collective(ctx)

    return at


def fit(tables, at, **options):
    result = hr.fit(train, config={"at": at, "recipe": Plain}, data=loaders(tables), **options)
    assert_exact(result, tables, Plain)
    assert result.status["failures"] == 1


def in_both_directions(_ctx):
    """Gloo's rank that listens waits for ever, and one that connects fails. Either may be rank 0
    in a group, so there are several."""
    groups = [None, *(dist.new_group() for _ in range(3))]
    started = [dist.all_reduce(torch.ones(1), group=group, async_op=True) for group in groups]
    for work in started:
        try:
            work.wait()
        except RuntimeError:
            continue
    dist.barrier()


@pytest.mark.parametrize("workers", [2, 3])
def test_a_survivor_leaves_its_own_first_collective(tables, tmp_path, capsys, workers):
    fit(tables, own_collective(tmp_path, faults.die, in_both_directions), workers=workers)
    assert not re.search("is replaced|resuming from", capsys.readouterr().err)


def wait_once(tmp_path, deaf):
    def wait(ctx):
        if ctx.rank == 0 and faults.first_time(tmp_path / "waited"):
            if deaf:
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            faults.hang()

    return wait


def test_a_survivor_that_sleeps_is_interrupted_and_keeps_its_state(tables, tmp_path, capsys):
    fit(tables, own_collective(tmp_path, faults.die, wait_once(tmp_path, deaf=False)), workers=2)
    assert not re.search("is replaced|resuming from", capsys.readouterr().err)


def test_a_survivor_that_cannot_be_interrupted_is_replaced(tables, tmp_path, capsys):
    fit(tables, own_collective(tmp_path, faults.die, wait_once(tmp_path, deaf=True)), workers=2)
    assert "rank 0 of 2 was blocked for 6 s" in capsys.readouterr().err
