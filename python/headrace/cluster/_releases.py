"""Seats that this process has given back, but that Ray may still count as taken.

Ray's head hears of freed resources with the node's next report, about 0.1 s later. Until then it
would put a new run's seats on other nodes than it was asked to.
"""

import threading
import time

from headrace.cluster import _connection
from headrace.cluster._connection import Node

_PATIENCE_SECONDS = 2  # Another job may have taken the room at once.
_POLL_SECONDS = 0.01
_ROUNDING = 1e-3


class _Releases:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._expected: dict[str, tuple[float, float]] = {}
        """By node, the CPUs that will stay taken, and until when that is waited for."""

    def note(self, node: Node, cpus: float) -> None:
        """`node` is as it was last seen with the seat on it."""
        with self._lock:
            now = time.monotonic()
            self._expected = {name: it for name, it in self._expected.items() if it[1] > now}
            taken, _ = self._expected.get(node.id, (node.taken_cpus, now))
            self._expected[node.id] = max(taken - cpus, 0), now + _PATIENCE_SECONDS

    def settled_nodes(self) -> dict[str, Node]:
        """The living nodes, once Ray knows of the releases so far."""
        with self._lock:
            expected, self._expected = self._expected, {}
        while True:
            nodes, now = _connection.living_nodes(), time.monotonic()
            if all(
                name not in nodes or nodes[name].taken_cpus < taken + _ROUNDING or now > until
                for name, (taken, until) in expected.items()
            ):
                return nodes
            time.sleep(_POLL_SECONDS)


RELEASES = _Releases()
