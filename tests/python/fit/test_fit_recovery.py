"""Workers are killed, stopped, added and taken away, and the result does not change."""

import os
import time

import pytest
import torch
import torch.distributed as dist

import faults
import headrace as hr
import recipes
from faults import Once, Pace, together
from processes import wait_until
from recipes import EPOCHS, STEPS, assert_exact, loaders, train

pytestmark = pytest.mark.contract

PLACES = [
    *(("start", 0), ("top", STEPS), ("forward", 3), ("reduce", 9), ("update", 9), ("committed", 9)),
    *(("edge", STEPS), ("validation", STEPS), ("reported", STEPS), ("return", 0)),
]
QUICK = {"heartbeat_timeout": 1.5}


def fit(tables, at, recipe=recipes.ChangingEachEpoch, **options):
    config = {"at": at, "recipe": recipe}
    result = hr.fit(train, config=config, data=loaders(tables), **{"workers": (2, 3), **options})
    assert_exact(result, tables, recipe)
    return result


@pytest.mark.parametrize(("place", "steps"), PLACES)
@pytest.mark.parametrize(("rank", "backend"), [(0, "auto"), (2, "auto"), (0, "gloo")])
def test_any_rank_can_be_killed_anywhere(tables, tmp_path, place, steps, rank, backend):
    result = fit(tables, Once(tmp_path / "fault", place, steps, rank), backend=backend)
    assert result.status["failures"] == 1


@pytest.mark.parametrize(
    ("place", "rank", "backend"),
    [("forward", 0, "auto"), ("reduce", 1, "gloo"), ("edge", 1, "auto"), ("validation", 0, "auto")],
)
def test_a_stopped_process_is_killed_and_replaced(tables, tmp_path, capsys, place, rank, backend):
    fit(
        tables,
        Once(tmp_path / "fault", place, STEPS, rank, faults.freeze),
        backend=backend,
        **QUICK,
    )
    assert f"rank {rank} of 3 was silent for 1.5 s" in capsys.readouterr().err


@pytest.mark.parametrize("backend", ["shared_memory", "gloo"])
@pytest.mark.parametrize("action", [faults.die, faults.freeze])
def test_a_rank_can_be_lost_within_the_reduce(tables, tmp_path, backend, action):
    victim = Once(tmp_path / "victim", "reduce", 3, rank=0, action=faults.soon(action))
    late = Once(tmp_path / "late", "forward", 3, rank=1, action=lambda _: time.sleep(0.3))
    result = fit(tables, together(victim, late), recipes.Wide, backend=backend, **QUICK)
    assert result.status["failures"] == 1


@pytest.mark.parametrize("rank", [0, 1])
def test_the_only_rank_with_rows_or_one_that_sits_out_can_be_lost(tables, tmp_path, rank):
    def kill_rank(_ctx):
        os.kill(int((tmp_path / f"pid-{rank}").read_text()), 9)

    def at(ctx, place):
        if place == "start":
            (tmp_path / f"pid-{ctx.rank}").write_text(str(os.getpid()))
        Once(tmp_path / "fault", "committed", STEPS, action=kill_rank)(ctx, place)

    assert fit(tables, at, recipes.Plain).status["failures"] == 1


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("action", [faults.die, faults.freeze])
def test_a_rank_can_be_lost_in_a_state_transfer(tables, tmp_path, rank, action):
    class Heavy(recipes.Plain):
        def make_state(self):
            return {**super().make_state(), "ballast": torch.zeros(2**23)}

    at = Once(tmp_path / "fault", "forward", 3, rank=2)
    config = {"at": together(at, Pace(tmp_path / "hurry")), "recipe": Heavy, "epochs": 2}
    job = hr.start(train, config=config, data=loaders(tables), workers=3, **QUICK)
    # The next group's first act is the transfer of 32 MB.
    status = wait_until(lambda: (s := job.status())["failures"] == 1 and s["pids"] and s)
    os.kill(status["pids"][rank], 9 if action is faults.die else 19)
    (tmp_path / "hurry").touch()
    result = job.wait()
    assert_exact(result, tables, Heavy, epochs=2)
    assert result.status["failures"] == 2


@pytest.mark.parametrize("action", [faults.die, faults.freeze])
def test_rank_0_can_be_lost_while_it_writes_a_checkpoint(tables, tmp_path, action):
    class Heavy(recipes.Plain):
        def make_state(self):
            return {**super().make_state(), "ballast": torch.zeros(2**23)}

    def when_writing(_ctx):
        wait_until(lambda: list(tmp_path.glob("run/checkpoints/*/*")))
        action()

    fault = Once(tmp_path / "fault", "top", STEPS, action=when_writing)
    result = fit(tables, fault, Heavy, storage=tmp_path / "run", **QUICK)
    folders = list(tmp_path.glob("run/checkpoints/*"))
    assert result.checkpoint in folders
    assert all(sorted(os.listdir(it)) == ["headrace-manifest.json", "state.pt"] for it in folders)


def test_no_committed_step_is_redone_and_survivors_keep_their_process(tables, tmp_path):
    def record(ctx, place):
        if place == "committed" and ctx.rank == 0:
            with (tmp_path / "steps").open("a") as file:
                print(ctx.steps, os.getpid(), file=file)

    fit(tables, together(record, Once(tmp_path / "fault", "forward", 10, rank=1)))
    lines = [line.split() for line in (tmp_path / "steps").read_text().splitlines()]
    assert [int(steps) for steps, _ in lines] == list(range(1, EPOCHS * STEPS + 1))
    assert len({pid for _, pid in lines}) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_with_no_survivor_the_last_checkpoint_serves(tables, tmp_path, capsys, workers):
    def once_stored(_ctx):
        wait_until(lambda: list(tmp_path.glob("run/checkpoints/*/headrace-manifest.json")))
        faults.die()

    fault = Once(tmp_path / "fault", "update", STEPS + 2, rank=None, action=once_stored)
    fit(tables, fault, workers=workers, storage=tmp_path / "run")
    assert "resuming from" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["forward", "update", "committed", "validation"])
@pytest.mark.parametrize("workers", [1, 2])
def test_an_exception_that_happens_once_is_outlived(tables, tmp_path, place, workers):
    fault = Once(tmp_path / "fault", place, STEPS + 2, action=faults.raise_error)
    assert fit(tables, fault, recipes.Plain, workers=workers).status["failures"] == 1


def test_a_worker_that_hangs_is_killed_at_the_progress_deadline(tables, tmp_path, capsys):
    fit(tables, Once(tmp_path / "fault", "forward", 3, 1, faults.hang), progress_timeout=3)
    assert "rank 1 of 3 made no progress for 3 s" in capsys.readouterr().err


def test_a_victims_child_process_holds_nobody_up_and_dies_too(tables, tmp_path):
    def fork_and_die(_ctx):
        if (child := os.fork()) == 0:
            faults.hang()
        (tmp_path / "child").write_text(str(child))
        faults.die()

    fit(tables, Once(tmp_path / "fault", "reduce", 3, 1, fork_and_die), backend="gloo")
    wait_until(lambda: not faults.alive(int((tmp_path / "child").read_text())))


def test_a_collective_of_the_users_own_is_unwound_too(tables, tmp_path):
    def all_reduce(ctx, place):
        if place == "top":
            total = torch.ones(1)
            dist.all_reduce(total)
            assert total == ctx.world_size

    result = fit(tables, together(Once(tmp_path / "fault", "top", STEPS, rank=1), all_reduce))
    assert result.status["failures"] == 1


@pytest.mark.local
def test_a_lost_fork_server_is_started_again(tables, tmp_path):
    def kill_parent(_ctx):
        os.kill(os.getppid(), 9)
        faults.hang()

    result = fit(tables, Once(tmp_path / "fault", "forward", 3, action=kill_parent))
    assert result.status["failures"] >= 1


@pytest.mark.parametrize("backend", ["shared_memory", "gloo"])
def test_three_workers_become_one_then_none_then_four(tables, tmp_path, backend):
    config = {"at": Pace(tmp_path / "hurry"), "epochs": 40}
    job = hr.start(
        train, config=config, data=loaders(tables), workers=(1, 4), capacity=3, backend=backend
    )
    pids = set()
    for capacity in (3, 1, 0, 4):
        pids.update(job.status()["pids"])
        job.set_capacity(capacity)
        wait_until(lambda: job.status()["world_size"] == capacity)  # noqa: B023
        before = job.status()["steps"]
        if capacity == 0:
            assert job.status()["state"] == "waiting"
            assert len(pids) == 3
            wait_until(lambda: not any(map(faults.alive, pids)))
        else:
            wait_until(lambda: job.status()["steps"] >= before + 2)  # noqa: B023
    (tmp_path / "hurry").touch()
    result = job.wait()
    assert_exact(result, tables, epochs=40)
    assert result.status["failures"] == 0
    assert [(r["planned"], r["world_size"]) for r in result.status["recoveries"]] == [
        (True, 1),
        (True, 4),
    ]


def test_kill_worker_counts_against_the_budget_and_the_last_state_is_saved(tables, tmp_path):
    config = {"at": Pace(tmp_path / "hurry"), "epochs": 20}
    options = {"config": config, "data": loaders(tables), "storage": tmp_path / "run"}
    job = hr.start(train, workers=2, max_failures=1, **options)
    for failures in (0, 1):
        wait_until(lambda: job.status()["failures"] == failures and job.status()["pids"])  # noqa: B023
        before = job.status()["steps"]
        wait_until(lambda: job.status()["steps"] > before)  # noqa: B023
        with pytest.raises(hr.StateError, match="no worker has rank 2"):
            job.kill_worker(2)
        job.kill_worker(1)
    with pytest.raises(hr.TrainingError, match="max_failures=1: rank 1 of 2 .*was killed"):
        job.wait()
    assert job.status()["state"] == "failed"
    assert list(tmp_path.glob("run/checkpoints/*/state.pt"))
    (tmp_path / "hurry").touch()
    assert_exact(hr.fit(train, workers=3, **options), tables, epochs=20)
