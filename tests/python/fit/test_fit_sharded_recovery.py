"""The workers of a sharded model are killed, added and taken away, and the result stays."""

import dataclasses
import os
import random
import threading
import time

import pytest

import faults
import headrace as hr
from faults import Once, Pace
from processes import wait_until
from sharded_runs import STEPS, Commits, Plan, assert_exact, config_of, fit, loaders, train

pytestmark = pytest.mark.contract

LATE = STEPS + 2
ONE_REPLICA = {"workers": (2, 3)}
OVER_GLOO = {**ONE_REPLICA, "backend": "gloo"}
REPLICAS = {"workers": (2, 4), "shard_size": 2}


@pytest.fixture
def commits(tmp_path):
    return Commits(tmp_path / "commits")


@pytest.mark.parametrize(
    ("options", "place", "rank"),
    [
        (ONE_REPLICA, "attached", 1),
        (ONE_REPLICA, "forward", 2),
        (ONE_REPLICA, "synced", 1),
        (ONE_REPLICA, "update", 0),
        (ONE_REPLICA, "committed", 0),
        (ONE_REPLICA, "validation", 2),
        (ONE_REPLICA, "reported", 0),
        (ONE_REPLICA, "return", 1),
        (ONE_REPLICA, "backward", 0),
        (OVER_GLOO, "backward", 1),
        (REPLICAS, "backward", 0),
        (REPLICAS, "synced", 1),
        (REPLICAS, "committed", 3),
        (REPLICAS, "update", 0),
    ],
)
def test_a_kill_redoes_no_committed_step(commits, tmp_path, options, place, rank):
    steps = 0 if place == "attached" else LATE
    result, told = fit(Plan(), commits, Once(tmp_path / "fault", place, steps, rank), **options)
    assert (result.status["failures"], commits.redone(), told) == (1, [], [])


@pytest.mark.parametrize(
    ("plan", "options"),
    [
        (Plan(accumulation=2, weighs=True, by_columns=True), ONE_REPLICA),
        (Plan(by_steps=True, plain_head=True, clips=False), ONE_REPLICA),
        (Plan(fsdp_from=2, averages=True), {"workers": (1, 2)}),
        (Plan(clips=False), {"workers": (2, 4), "ranks_per_slice": 2}),
        (Plan(clips=False, fsdp=False), {"workers": (2, 4), "ranks_per_slice": 2}),
    ],
)
def test_survivors_cut_the_shards_anew(commits, tmp_path, plan, options):
    fit(plan, commits, Once(tmp_path / "fault", "backward", 6), Pace(tmp_path / "no"), **options)
    assert commits.redone() == []
    assert len({size for *_, size in commits.lines()}) == 2


@pytest.mark.local
@pytest.mark.parametrize("options", [OVER_GLOO, REPLICAS])
@pytest.mark.parametrize("action", [faults.raise_error, faults.freeze])
def test_a_rank_may_raise_or_freeze_in_the_backward_pass(commits, tmp_path, options, action):
    fault = Once(tmp_path / "fault", "backward", LATE, 1, action)
    result, _ = fit(Plan(), commits, fault, heartbeat_timeout=2, **options)
    assert (result.status["failures"], commits.redone()) == (1, [])


def test_shards_that_change_after_the_commit_cost_only_that_step(commits, tmp_path):
    fault = Once(tmp_path / "fault", "committed", LATE)
    _, told = fit(Plan(averages=True), commits, fault, **ONE_REPLICA)
    assert commits.redone() == [LATE]
    assert len(told) == 1
    assert f"an earlier snapshot, at step {LATE - 1}" in told[0]


@pytest.mark.local
@pytest.mark.parametrize(
    ("options", "ranks", "lost"),
    [
        ({"workers": (2, 4)}, (0, 2), False),
        ({"workers": (2, 4)}, (0, 1), True),
        (REPLICAS, (0, 3), False),
        (REPLICAS, (0, 2), True),
        ({"workers": 2, "shard_copies": 0}, (1,), True),
    ],
)
def test_the_checkpoint_serves_only_if_every_copy_of_a_shard_is_lost(
    commits, tmp_path, options, ranks, lost
):
    def at_once(ctx):
        (tmp_path / f"ready-{ctx.rank}").touch()
        wait_until(lambda: len(list(tmp_path.glob("ready-*"))) == len(ranks))
        wait_until(lambda: list(tmp_path.glob("run/checkpoints/*/headrace-manifest.json")))
        faults.die()

    kills = [Once(tmp_path / "fault", "forward", LATE, rank, at_once) for rank in ranks]
    _, told = fit(Plan(), commits, *kills, storage=tmp_path / "run", **options)
    assert commits.redone() == ([STEPS + 1, LATE] if lost else [])
    assert [f"its last checkpoint, at step {STEPS}" in it for it in told] == [True] * lost


def start(plan, tmp_path, commits, **options):
    config = config_of(plan, commits, Pace(tmp_path / "hurry", seconds=0.1))
    return hr.start(train, config=config, data=loaders(), **options)


def trains_on(job, workers):
    def steps():
        status = job.status()
        return status["state"] == "running" and status["world_size"] == workers and status

    first = wait_until(steps, seconds=90)["steps"]
    wait_until(lambda: (status := steps()) and status["steps"] > first + 1, seconds=90)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"workers": (1, 2), "shard_copies": 0}, {1: 1, 2: 2}),
        ({"workers": (2, 4), "shard_size": 2}, {3: 2, 4: 4}),
        ({"workers": (1, 4)}, {2: 2, 3: 3, 1: 1, 0: 0, 4: 4}),
    ],
)
def test_a_resize_redoes_no_step(commits, tmp_path, options, sizes):
    plan = Plan(epochs=40)
    storage = tmp_path / "run"
    job = start(plan, tmp_path, commits, storage=storage, **options)
    trains_on(job, options["workers"][1])
    for capacity, size in sizes.items():
        job.set_capacity(capacity)
        trains_on(job, size) if size else wait_until(lambda: job.status()["state"] == "waiting")
    job.stop()
    job.wait()
    last = dataclasses.replace(plan, epochs=job.status()["steps"] // STEPS + 1)
    fit(last, commits, workers=2, storage=storage)
    assert commits.redone() == []
    assert job.status()["failures"] == 0


@pytest.mark.local
def test_survivors_wait_if_the_shards_would_not_fit_them(commits, tmp_path):
    def crowded(_ctx, _place):
        from headrace.train._sharding.state import ShardedState

        ShardedState.device_load = lambda _: 0.9

    fit(Plan(), crowded, commits, Once(tmp_path / "fault", "forward", 3), workers=(1, 3))
    assert (commits.world_sizes().keys(), commits.redone()) == ({3}, [])


@pytest.mark.filterwarnings("ignore:no worker that is left")
@pytest.mark.parametrize("options", [{"workers": (2, 4), "shard_size": 2}, {"workers": (1, 4)}])
def test_random_kills_and_resizes_change_nothing(commits, tmp_path, options):
    """HEADRACE_FAULTS asks for a longer run."""
    count = int(os.environ.get("HEADRACE_FAULTS", "6"))
    draws = random.Random(count)
    plan = Plan(epochs=3 * count, weighs=True)
    config = config_of(plan, commits, Pace(tmp_path / "hurry", seconds=0.02))
    job = hr.start(train, config=config, data=loaders(), max_failures=1000, **options)
    done = threading.Event()

    def disturb():
        for _ in range(count):
            steps = job.status()["steps"]
            while not done.wait(0.01) and job.status()["steps"] <= steps:
                pass
            time.sleep(draws.random() / 5)
            size = job.status()["world_size"]
            if draws.random() < 0.3:
                job.set_capacity(draws.randint(*options["workers"]))
                continue
            for rank in draws.sample(range(size), min(draws.choice([1, 1, 2]), size)):
                try:
                    job.kill_worker(rank)
                except hr.StateError:
                    break
        (tmp_path / "hurry").touch()

    disturber = threading.Thread(target=disturb)
    disturber.start()
    try:
        result = job.wait()
    finally:
        done.set()
        disturber.join()
    assert_exact(result, plan)
    assert result.status["failures"] > 0
