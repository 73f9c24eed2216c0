import pytest


@pytest.fixture
def spoil(cluster):
    """Takes the nodes that a test harms or adds, and removes them after it."""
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
