"""Ranks whose launcher does not say how many of them share the host."""

import os
import subprocess
import sys

import pytest

import headrace as hr

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")


@pytest.fixture
def threads(table, monkeypatch):
    for name in ("MASTER_ADDR", "NODE_RANK"):
        monkeypatch.delenv(name, raising=False)

    def threads(**options):
        loader = hr.Loader(table, batch_size=1, **options)
        next(iter(loader))
        return loader.stats()["threads"]

    return threads


@pytest.mark.parametrize(
    "variables", [{"MASTER_ADDR": "localhost"}, {"MASTER_ADDR": "127.0.0.1"}, {"NODE_RANK": "0"}]
)
def test_ranks_that_meet_on_loopback_all_share_the_host(threads, monkeypatch, variables):
    alone = threads()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert threads(rank=1, world_size=2) == max(alone // 2, 1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert threads(world_size=1) == max(alone // 2, 1)


def test_an_interactive_slurm_shell_keeps_the_cpus_of_all_its_tasks(threads, monkeypatch):
    alone = threads()
    variables = {"PROCID": "0", "STEP_ID": "0", "STEP_TASKS_PER_NODE": "8", "PTY_PORT": "1"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert threads() == alone


def test_on_one_of_several_hosts_the_ranks_processes_are_counted(table_folder):
    # Nothing connects to MASTER_ADDR, and only one process at a time makes a loader.
    program = """if True:
        import os, subprocess, sys
        import headrace as hr

        def show(**options):
            loader = hr.Loader(hr.read_parquet(sys.argv[1]), batch_size=1, **options)
            next(iter(loader))
            print(loader.stats()["threads"], flush=True)

        def in_child(work):
            if (pid := os.fork()) == 0:
                work()
                os._exit(0)
            return pid

        if sys.argv[2:] == ["as siblings"]:
            done, tell_done = os.pipe()
            idle = in_child(lambda: os.read(done, 1))
            os.waitpid(in_child(lambda: show(rank=1, world_size=16)), 0)
            os.write(tell_done, b".")
            sys.exit(os.waitpid(idle, 0)[1])
        show()
        os.environ.update(NODE_RANK="0", LOCAL_RANK="0")
        show(rank=0, world_size=16)
        with subprocess.Popen("cat", stdin=subprocess.PIPE, env=os.environ | {"LOCAL_RANK": "1"}):
            show(rank=0, world_size=16)
    """

    def shown(way):
        command = [sys.executable, "-c", program, table_folder, way]
        variables = os.environ | {"MASTER_ADDR": "head.invalid"}
        return [
            int(it) for it in subprocess.check_output(command, env=variables, timeout=60).split()
        ]

    alone, only_rank, beside_a_child = shown("as Lightning")
    half = max(alone // 2, 1)
    assert (only_rank, beside_a_child, *shown("as siblings")) == (alone, half, half)
