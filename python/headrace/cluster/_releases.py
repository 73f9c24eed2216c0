"""Tracks bundles that this process has released, but that Ray may still count as in use.

Ray's head learns of freed resources from the node's next report, about 0.1 s later. Until then it
would place new bundles on other nodes than the requested ones.
"""

import threading
import time
from collections.abc import Mapping

from headrace.cluster import _connection
from headrace.cluster._connection import Node

_TIMEOUT_SECONDS = 2  # The count may never drop, as another job can take the freed CPUs at once.
_POLL_SECONDS = 0.01
_ROUNDING = 1e-3


class _Releases:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._expected: dict[str, tuple[float, float]] = {}
        """By node, the CPUs in use once Ray has seen the releases, and a deadline for that."""

    def announce(self, cpus: Mapping[str, float]) -> None:
        """Call this just before releasing `cpus`, which gives the number of CPUs by node."""
        nodes = _connection.living_nodes()
        with self._lock:
            self._drop_settled(nodes)
            until = time.monotonic() + _TIMEOUT_SECONDS
            for name in cpus.keys() & nodes.keys():
                taken, _ = self._expected.get(name, (nodes[name].taken_cpus, until))
                self._expected[name] = max(taken - cpus[name], 0), until

    def pending(self) -> bool:
        """Whether Ray had not yet seen some release at the last refresh."""
        return bool(self._expected)

    def refresh(self) -> dict[str, Node]:
        """Returns the living nodes, and forgets the releases that Ray has seen."""
        nodes = _connection.living_nodes()
        with self._lock:
            self._drop_settled(nodes)
        return nodes

    def settled_nodes(self) -> dict[str, Node]:
        """Returns the living nodes, after waiting until Ray has seen the releases so far."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while True:
            nodes = self.refresh()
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
