"""A pytest plug-in, `-p on_ray`, that runs tests on a Ray cluster of three nodes.

It runs those of `cluster/`, and those marked `contract`, which hold for every launcher. It moves the
whole process into the cluster's network, and so comes before anything starts a thread.
"""

import contextlib
import functools
import tempfile
from pathlib import Path

import pytest
import testbed

NODES = 3
CPUS = 4

_cluster = pytest.StashKey[testbed.Cluster]()


def pytest_addoption(parser):
    parser.addoption(
        "--all-cases", action="store_true", help="run the contract tests with all their parameters"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    stack = contextlib.ExitStack()
    early_config.add_cleanup(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hr")))
    early_config.stash[_cluster] = stack.enter_context(testbed.cluster(folder / "c", NODES, CPUS))
    import ray

    ray.init(logging_level="ERROR")
    stack.callback(ray.shutdown)


def pytest_collection_modifyitems(config, items):
    chosen = {}
    for item in items:
        own = item.path.parent.name == "cluster"
        if own or (item.get_closest_marker("contract") and not item.get_closest_marker("local")):
            every = own or config.getoption("all_cases")
            # Of a contract test's cases, the last is the one with the most going on.
            chosen[item.nodeid if every else (item.path, item.originalname)] = item
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen.values()])
    # The cluster's own tests lose nodes, whose successors are cold.
    items[:] = sorted(chosen.values(), key=lambda item: item.path.parent.name == "cluster")


@pytest.fixture
def cluster(request):
    """With three whole nodes, whatever the test before did."""
    bed = request.config.stash[_cluster]
    for node in [bed.add_node(wait=False) for _ in range(NODES - len(bed.nodes))]:
        node.wait()
    return bed


@pytest.fixture(autouse=True)
def _launch_on_the_cluster(request, monkeypatch, cluster):
    import headrace as hr

    if request.node.get_closest_marker("contract"):
        for name in ("fit", "start", "tune"):
            moved = functools.partial(getattr(hr, name), cluster="ray", placement="spread")
            monkeypatch.setattr(hr, name, moved)
