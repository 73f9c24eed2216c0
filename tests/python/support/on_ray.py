"""A pytest plug-in, `-p on_ray`, that runs tests on a Ray cluster of three nodes.

It runs those of `cluster/`, and those marked `contract`, which hold for every launcher. It moves
the whole process into the cluster's network, and so comes before anything starts a thread.
"""

import contextlib
import functools
import tempfile
from pathlib import Path

import pytest

import s3_proxy
import testbed

NODES = 3
CPUS = 4
# Ray finds a killed node within seconds. One that is cut off still has five timeouts of 10 s.
QUICK_CHECKS = {"RAY_health_check_period_ms": "200", "RAY_health_check_initial_delay_ms": "0"}

_cluster = pytest.StashKey[testbed.Cluster]()


def pytest_addoption(parser):
    parser.addoption(
        "--whole-contract",
        action="store_true",
        help="run every contract test in all its cases, and not every fourth in one",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    stack = contextlib.ExitStack()
    early_config.add_cleanup(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hr")))
    early_config.stash[_cluster] = stack.enter_context(
        testbed.cluster(folder / "c", NODES, CPUS, QUICK_CHECKS)
    )
    import ray

    ray.init(logging_level="ERROR")
    stack.callback(ray.shutdown)


def pytest_collection_modifyitems(config, items):
    own = [item for item in items if item.path.parent.name == "cluster"]
    contract = [
        item
        for item in items
        if item.get_closest_marker("contract") and not item.get_closest_marker("local")
    ]
    if not config.getoption("whole_contract"):
        # Of a test's cases, the last is the one with the most going on.
        contract = list({(item.path, item.originalname): item for item in contract}.values())[::4]
    # The cluster's own tests run last: they lose nodes, and new nodes are slow to start.
    config.hook.pytest_deselected(items=list(set(items) - {*contract, *own}))
    items[:] = contract + own


@pytest.fixture
def cluster(request):
    """The cluster with three healthy nodes, whatever the previous test did to it."""
    bed = request.config.stash[_cluster]
    for node in [bed.add_node(wait=False) for _ in range(NODES - len(bed.nodes))]:
        node.wait()
    return bed


@pytest.fixture(autouse=True)
def _launch_on_the_cluster(request, monkeypatch, cluster):
    import headrace as hr

    monkeypatch.setattr(s3_proxy.Proxy, "host", cluster.address.partition(":")[0])
    if request.node.get_closest_marker("contract"):
        for name in ("fit", "start", "tune"):
            moved = functools.partial(getattr(hr, name), cluster="ray", placement="spread")
            monkeypatch.setattr(hr, name, moved)
