"""Seats that this process has given back, but that Ray may still count as taken.

Ray's head hears of freed resources with the node's next report, about 0.1 s later. Until then it
would put new seats on other nodes than it was asked to.
"""

import threading
import time
from collections.abc import Mapping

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

    def announce(self, cpus: Mapping[str, float]) -> None:
        """To be called just before so many CPUs of each node are given back."""
        nodes = _connection.living_nodes()
        with self._lock:
            self._drop_settled(nodes)
            until = time.monotonic() + _PATIENCE_SECONDS
            for name in cpus.keys() & nodes.keys():
                taken, _ = self._expected.get(name, (nodes[name].taken_cpus, until))
                self._expected[name] = max(taken - cpus[name], 0), until

    def pending(self) -> bool:
        """Whether Ray had yet to hear of one, at the last look."""
        return bool(self._expected)

    def look(self) -> dict[str, Node]:
        """The living nodes."""
        nodes = _connection.living_nodes()
        with self._lock:
            self._drop_settled(nodes)
        return nodes

    def settled_nodes(self) -> dict[str, Node]:
        """The living nodes, once Ray knows of the releases so far."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            nodes = self.look()
            if not self.pending() or time.monotonic() > deadline:
                return nodes
            time.sleep(_POLL_SECONDS)

    def _drop_settled(self, nodes: Mapping[str, Node]) -> None:
        now = time.monotonic()
        self._expected = {
            name: (taken, until)
            for name, (taken, until) in self._expected.items()
            if now < until and name in nodes and nodes[name].taken_cpus > taken + _ROUNDING
        }


RELEASES = _Releases()
