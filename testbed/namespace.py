"""Moves the calling process to a network namespace of its own."""

import ctypes
import os
from pathlib import Path

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000


class RefusedError(OSError):
    """The system allows no namespace, and the process is where it was."""


def enter(*, as_root: bool) -> None:
    """The namespace has only loopback, which is down.

    A user other than root needs a user namespace too, and so a process of one thread. In there, the
    user is root or keeps the same ids, as `as_root` says.
    """
    user, group = os.geteuid(), os.getegid()
    # `os.unshare` needs Python 3.12, and Debian 12 has 3.11.
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(_CLONE_NEWNET | (_CLONE_NEWUSER if user != 0 else 0)) != 0:
        code = ctypes.get_errno()
        raise RefusedError(code, f"cannot make a network namespace: {os.strerror(code)}")
    if user != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{0 if as_root else user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{0 if as_root else group} {group} 1")
