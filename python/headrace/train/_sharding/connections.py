"""Ends the waits of a sharded model's collectives once the group of workers is broken.

Those of DTensor, and Gloo's reduce-scatter, wait where nothing can interrupt them, and their groups
may outlive the attempt. But they fail as soon as a connection closes. So all connections are made
early, and are closed when this worker leaves, or soon after its group has broken.
"""

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Callable, Collection

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1.0  # A replica that has lost nobody may finish its update meanwhile.


class Disconnector:
    def __init__(self, addresses: Collection[bytes], broken: Callable[[], bool]) -> None:
        """`addresses` has what this attempt's groups exchanged through their store."""
        self._addresses = addresses
        self._broken = broken
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hr-disconnect", daemon=True)
        self._thread.start()

    def finish(self) -> None:
        self._finishing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._finishing.wait(_POLL_SECONDS) and not self._broken():
            pass
        while not self._finishing.wait(_GRACE_SECONDS):
            self._disconnect()
        self._disconnect()

    def _disconnect(self) -> None:
        """One end of each of Gloo's connections is an address that a rank has published."""
        published = b"".join(list(self._addresses))
        for name in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/self/fd/{name}").startswith("socket:"):
                    _disconnect_if_published(int(name), published)


def _disconnect_if_published(descriptor: int, published: bytes) -> None:
    # With this flag, Python leaves the blocking mode of the socket alone.
    kind = socket.SOCK_STREAM | socket.SOCK_NONBLOCK
    with socket.socket(socket.AF_INET6, kind, 0, os.dup(descriptor)) as connection:
        if connection.getsockopt(socket.SOL_SOCKET, socket.SO_PROTOCOL) != socket.IPPROTO_TCP:
            return
        ends = connection.getsockname(), connection.getpeername()
        if any(_sockaddr(*end) in published for end in ends):
            connection.shutdown(socket.SHUT_RDWR)


def _sockaddr(host: str, port: int, flow: int | None = None, _scope: int = 0) -> bytes:
    family = socket.AF_INET if flow is None else socket.AF_INET6
    start = struct.pack("=H", family) + struct.pack("!H", port)
    start += b"" if flow is None else struct.pack("!I", flow)
    return start + socket.inet_pton(family, host.partition("%")[0])
