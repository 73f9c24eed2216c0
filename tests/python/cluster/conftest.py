import pytest


@pytest.fixture
def disposable(cluster):
    """Marks a node that the test harms or adds, so that it is removed after the test."""
    nodes = []
    yield lambda node: nodes.append(node) or node
    for node in nodes:
        node.remove()


@pytest.fixture
def isolated(cluster):
    if not cluster.isolated:
        pytest.skip("the nodes share one network, as no namespace can be made here")


@pytest.fixture
def s3(cluster, monkeypatch):
    """Only the driver has the keys."""
    try:
        store = cluster.s3()
    except FileNotFoundError as error:
        pytest.skip(str(error))
    for name, value in store.environment.items():
        monkeypatch.setenv(name, value)
    return store
