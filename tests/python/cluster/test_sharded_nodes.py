"""A sharded run loses a whole node, and no step."""

import pytest

import headrace as hr
from faults import Pace
from processes import wait_until
from sharded_runs import Commits, Plan, assert_exact, config_of, loaders, train


@pytest.mark.parametrize("options", [{}, {"shard_size": 2}])
def test_the_other_node_has_every_shard(cluster, disposable, tmp_path, options):
    plan, commits = Plan(epochs=12), Commits(tmp_path / "commits")
    config = config_of(plan, commits, Pace(tmp_path / "hurry", seconds=0.3))
    options = {"cluster": "ray", "cpus_per_worker": 2, "workers": (2, 4), **options}
    job = hr.start(train, config=config, data=loaders(), storage=tmp_path / "run", **options)

    def stepping():
        status = job.status()
        return commits.path.exists() and commits.world_sizes()[4] >= 8 and status["pids"] and status

    status = wait_until(stepping, seconds=120)
    nodes = status["nodes"]
    if "shard_size" in options:
        assert nodes[0::2] == nodes[1::2]
    disposable(next(it for it in cluster.nodes if status["pids"][0] in it.pids())).kill()
    (tmp_path / "hurry").touch()
    result = job.wait()
    assert_exact(result, plan)
    assert (result.status["failures"], commits.redone()) == (1, [])
