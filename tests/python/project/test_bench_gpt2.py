"""The GPT-2 benchmark's figures, from logs whose times are made up."""

import itertools
import json

import pytest

from bench.case import Contestant, ExtraMemory, Measurement
from bench.contest import Standing
from bench.contestants.gpt2_log import Commit, steady_step, timings
from bench.contestants.gpt2_plan import Plan, tokens
from bench.verdict import judge

SAVED = 5


def steps_of(seconds, stall):
    """Step 6 follows the checkpoint, and on rank 0 it begins `stall` seconds late."""
    ends = list(itertools.accumulate(seconds))
    return {
        step: [
            Commit(step, 0, end - took + (stall if (step, rank) == (SAVED + 1, 0) else 0), end, 0)
            for rank in range(2)
        ]
        for step, (took, end) in enumerate(zip(seconds, ends, strict=True))
    }


def test_the_pause_includes_the_steps_that_a_write_slows():
    steps = steps_of([9, 9, 9, 1, 1, 1, 1.5, 1.25, 1.25, 1, 1], stall=0.25)
    figures = timings(steps, SAVED, written_at=33, peak_bytes=0)
    assert (figures["step"].rows, figures["step"].seconds) == (5, 5)
    assert (figures["stall"].seconds, figures["pause"].seconds) == (0.25, 1)


def test_noise_cannot_take_the_pause_below_the_stall():
    steps = steps_of([9, 9, 9, 1, 1, 1, 0.75, 1], stall=0.25)
    assert timings(steps, SAVED, written_at=30.5, peak_bytes=0)["pause"].seconds == 0.25


def test_a_write_that_outlasts_the_steps_gives_no_figure():
    with pytest.raises(AssertionError, match="still being written"):
        timings(steps_of([1] * 8, stall=0.25), SAVED, written_at=9, peak_bytes=0)


def write_steady_run(folder, plan, ends):
    sums = tokens(plan).reshape(plan.steps, plan.workers, -1).sum(axis=2)
    for rank in range(plan.workers):
        commits = [
            Commit(step, int(sums[step, rank]), 0, end - rank, 100 + rank)
            for step, end in enumerate(ends)
        ]
        (folder / f"before-{rank}.steps").write_text("\n".join(map(json.dumps, commits)))


def test_a_steady_step_leaves_out_the_warm_up_and_ends_with_its_last_rank(tmp_path):
    plan = Plan(True, None, None, steps=5, workers=4, sequences=3)
    write_steady_run(tmp_path, plan, ends=[100, 200, 300, 310, 330])
    assert steady_step(tmp_path, plan) == Measurement(2, 30, peak_bytes=103)
    assert steady_step(tmp_path, plan, polled_bytes=500).peak_bytes == 500


def test_a_run_on_other_rows_gives_no_steady_step(tmp_path):
    write_steady_run(tmp_path, Plan(True, None, None, steps=5), ends=range(5))
    with pytest.raises(AssertionError, match="wrong rows"):
        steady_step(tmp_path, Plan(True, None, None, steps=5, sequences=2))


@pytest.mark.parametrize(("peak_bytes", "met"), [(330, True), (331, False), (None, False)])
def test_extra_memory_counts_in_copies_of_the_state(peak_bytes, met):
    own, peer = Contestant("own", "", {}), Contestant("peer", "", {})
    standings = {
        "own": Standing(runs=[Measurement(1, 1, peak_bytes)]),
        "peer": Standing(runs=[Measurement(1, 1, 200)]),
    }
    assert judge(ExtraMemory(own, peer, state_bytes=100, copies=1.3), standings).met == met
