"""One Ray node, and the faults that a test can give it."""

from collections.abc import Callable

from testbed.gcs import Gcs
from testbed.host import Host
from testbed.network import Link


class Node:
    def __init__(
        self, node_id: str, address: str, host: Host, link: Link | None, gcs: Callable[[], Gcs]
    ) -> None:
        self.id = node_id
        self.address = address
        self.cache = host.folder / "cache"
        self.removed = False
        self._host = host
        self._optional_link = link
        self._gcs = gcs

    def wait(self) -> None:
        """Waits until Ray lists the node."""
        self._host.wait_until((self._host.folder / "ready").exists)

    def pids(self) -> list[int]:
        return self._host.pids()

    def kill(self) -> None:
        """Ray finds out only through its health checks."""
        self._host.kill()

    def cut_off(self) -> None:
        """Drops packets in both directions, and tells no sender."""
        self._link.cut()

    def heal(self) -> None:
        self._link.heal()

    def drain(self, deadline_seconds: float) -> None:
        """Announces a preemption. Nothing kills the node at the deadline."""
        self._gcs().drain(self.id, deadline_seconds)

    def received_bytes(self) -> int:
        return self._link.received_bytes()

    def remove(self) -> None:
        """Kills the node, in whatever state it is, and has Ray mark it dead at once."""
        if self.removed:
            return
        if self._optional_link:
            self.heal()
        self.kill()
        self._gcs().mark_dead(self.id)
        self.removed = True

    @property
    def _link(self) -> Link:
        if self._optional_link is None:
            raise RuntimeError("a node of a loopback cluster has no link of its own")
        return self._optional_link
