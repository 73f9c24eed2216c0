"""Nodes are killed, cut off, drained and added, and the result does not change."""

import json
import os
import threading

import pyarrow.fs
import pytest

import headrace as hr
import searches
from faults import Pace, alive, together
from processes import wait_until
from ray_usage import taken_cpus
from recipes import assert_exact, loaders, train

EPOCHS = 100
WHOLE_NODE = {"cluster": "ray", "cpus_per_worker": 4}


@pytest.fixture
def start(tables, tmp_path):
    """Starts a slow run. Its `finish` lets it hurry to the end, and checks its weights."""
    jobs = []
    # The run must outlast the start of a node, however slow.
    linger = Pace(tmp_path / "hurry", seconds=0.3, from_epoch=EPOCHS // 2 + 1)

    def start_run(at=lambda ctx, place: None, data=None, **options):
        config = {"at": together(Pace(tmp_path / "hurry"), linger, at), "epochs": EPOCHS}
        job = hr.start(train, config=config, data=data or loaders(tables), **WHOLE_NODE | options)
        jobs.append(job)

        def finish():
            (tmp_path / "hurry").touch()
            result = job.wait()
            assert_exact(result, tables, epochs=EPOCHS)
            return result

        job.finish = finish
        return job

    yield start_run
    for job in jobs:
        job.stop()
        job.wait()


def training(job, workers):
    """Waits until so many workers have committed a step together."""
    first = wait_until(
        lambda: (s := job.status())["world_size"] == workers and s["state"] == "running" and s,
        seconds=90,  # A new node's agent first imports PyTorch.
    )
    return wait_until(
        lambda: (
            (s := job.status())["steps"] > first["steps"] + 1 and s["world_size"] == workers and s
        )
    )


def node_of(cluster, pid):
    return next(node for node in cluster.nodes if pid in node.pids())


def test_a_killed_node_shrinks_the_job_and_a_new_one_grows_it(
    cluster, disposable, start, s3, tables, capsys
):
    pyarrow.fs.copy_files(str(tables), f"{s3.bucket}/tables", destination_filesystem=s3.files)
    job = start(
        data=loaders(f"s3://{s3.bucket}/tables", buckets=3),
        workers=(2, 4),
        storage=f"s3://{s3.bucket}/run",
    )
    before = training(job, 3)
    wait_until(lambda: cluster.pending_demand() == [{"CPU": 4}])
    victim = disposable(node_of(cluster, before["pids"][0]))
    victim.kill()
    # The survivor with the newest snapshot becomes rank 0, so their order may change.
    assert set(training(job, 2)["pids"]) == set(before["pids"][1:])
    cluster.add_node()
    assert set(training(job, 3)["pids"][:2]) == set(before["pids"][1:])
    assert job.finish().status["failures"] == 1
    assert f"rank 0 of 3 was lost with its node {victim.address}" in capsys.readouterr().err
    wait_until(lambda: cluster.pending_demand() == [])


@pytest.mark.usefixtures("isolated")
def test_a_node_that_is_cut_off_is_left_behind_and_taken_back_once_healed(cluster, start):
    job = start(workers=(2, 3), heartbeat_timeout=3)
    before = training(job, 3)
    node = node_of(cluster, before["pids"][1])
    node.cut_off()
    try:
        assert set(training(job, 2)["pids"]) == set(before["pids"][::2])
        wait_until(lambda: not alive(before["pids"][1]))
    finally:
        node.heal()
    assert node_of(cluster, training(job, 3)["pids"][2]) is node
    assert job.finish().status["failures"] == 1


@pytest.mark.usefixtures("isolated")
def test_stale_workers_that_still_reach_each_other_and_the_storage_leave_no_trace(
    cluster, start, tmp_path
):
    def note_step(ctx, place):
        if place == "committed":
            (tmp_path / f"steps-{os.getpid()}").write_text(str(ctx.steps))

    run = tmp_path / "run"
    job = start(
        note_step,
        workers=2,
        cpus_per_worker=2,
        heartbeat_timeout=5,
        storage=run,
        keep_last=EPOCHS * 2,
    )
    stale = training(job, 2)["pids"]
    node = node_of(cluster, stale[0])
    assert node_of(cluster, stale[1]) is node
    wait_until(lambda: list(run.glob("checkpoints/*/headrace-manifest.json")))
    node.cut_off()
    try:
        heard = int(wait_until((tmp_path / f"steps-{stale[0]}").read_text))
        wait_until(lambda: not any(map(alive, stale)) and job.status()["failures"])
    finally:
        node.heal()
    assert int((tmp_path / f"steps-{stale[0]}").read_text() or 1000) > heard + 14
    assert not set(training(job, 2)["pids"]) & set(stale)
    job.finish()
    events = [
        json.loads(line)
        for part in sorted(run.glob("journal/*"))
        for line in part.read_text().splitlines()
    ]
    theirs = [
        e for e in events if e.get("event") == "checkpoint" and e["name"].startswith("000001")
    ]
    assert max(e["steps"] for e in theirs) <= heard + 2
    assert {folder.name for folder in run.glob("checkpoints/000001-*")} == {
        e["name"] for e in theirs
    }


def test_a_packed_run_that_shrinks_grows_again_on_its_node(start):
    job = start(workers=(1, 2), cpus_per_worker=2)
    for _ in range(3):
        assert len(set(training(job, 2)["nodes"])) == 1
        job.set_capacity(1)
        wait_until(lambda: taken_cpus() == 2)
        job.set_capacity(2)
    assert job.finish().status["failures"] == 0


@pytest.mark.parametrize("workers", [(1, 3), (1, 1)])
def test_a_draining_node_leaves_between_steps_even_with_the_only_state(
    cluster, disposable, start, tmp_path, workers
):
    def note_step(ctx, place):
        if place == "committed" and ctx.rank == 0:
            with (tmp_path / "steps").open("a") as log:
                print(ctx.steps, file=log)

    job = start(note_step, workers=workers)
    leaver = training(job, workers[1])["pids"][0]
    disposable(node_of(cluster, leaver)).drain(600)
    wait_until(lambda: not alive(leaver))
    training(job, min(workers[1], 2))
    result = job.finish()
    assert result.status["failures"] == 0
    assert list(map(int, (tmp_path / "steps").read_text().split())) == list(
        range(1, result.status["steps"] + 1)
    )


def test_below_its_minimum_a_run_waits_says_why_and_asks_for_its_maximum(
    cluster, disposable, start, capsys
):
    job = start(workers=(4, 6))
    wait_until(lambda: job.status()["state"] == "waiting" and len(cluster.pending_demand()) == 3)
    disposable(cluster.add_node())
    training(job, 4)
    assert job.finish().status["failures"] == 0
    assert (
        "needs 4 workers with 4 CPUs each, and the cluster's 3 usable nodes have room for 3"
        in capsys.readouterr().err
    )


def test_a_search_outlives_a_node_without_any_trial_holding_half_its_bundles(
    cluster, disposable, tables, tmp_path
):
    def kill_a_node():
        wait_until(lambda: len(list(tmp_path.glob("pid-*"))) == 6)
        disposable(node_of(cluster, int(next(tmp_path.glob("pid-*")).name[4:]))).kill()
        (tmp_path / "hurry").touch()

    def note_process(_ctx, _place):
        (tmp_path / f"pid-{os.getpid()}").touch()
        wait_until((tmp_path / "hurry").exists)

    killer = threading.Thread(target=kill_a_node)
    killer.start()
    options = {"cluster": "ray", "cpus_per_worker": 2, "workers": 2, "placement": "spread"}
    search = searches.tune(tables, trials=4, config={"at": note_process}, **options)
    killer.join()
    for trial in search.trials:
        searches.assert_exact(trial, tables)
