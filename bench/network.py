"""Cuts the benchmark off from every network but loopback."""

import fcntl
import socket
import struct

from testbed import namespace

_SIOCSIFFLAGS = 0x8914
_IFF_UP = 0x1


def keep_to_loopback() -> bool:
    """Moves this process and its later children to a network namespace of their own.

    Returns False where the system allows none. Call it before any thread starts.
    """
    try:
        namespace.enter(as_root=False)
    except namespace.RefusedError:
        return False
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    return True
