"""The agent on each node. It runs a fork server for workers, and serves distributed shuffles."""

import contextlib
import fcntl
import os
import shutil
import socket
import struct
import tempfile
import threading
import time
from concurrent import futures
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from headrace import _environment, _native
from headrace.cluster import _private_ray
from headrace.train._fork_server import shared_server

_HEADER = struct.Struct("qq")
_ANSWER_SECONDS = 20
_FORGET_SECONDS = 60


class Agent:
    def __init__(self, name: str) -> None:
        self._name = name
        self._own_variables = set(os.environ)
        self._peers: dict[str, Any] = {}
        self.shuffles = _native.ShuffleHost(name)
        folder, held = _own_folder(_private_ray.session_folder())
        os.environ[_environment.CODE_VARIABLE] = folder
        if interface := _interface_of(ray.util.get_node_ip_address()):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
        # A socket's path is limited to 107 bytes, which Ray's session folder can exceed.
        path = f"/proc/{os.getpid()}/fd/{held}/agent"
        os.environ[_native.agent_socket_variable] = path
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(path)
        self._listener.listen(socket.SOMAXCONN)
        self.relay = _native.NodeRelay(shared_server())
        for task in (self._accept, self._forget):
            threading.Thread(target=task, daemon=True).start()

    def set_variables(self, variables: dict[str, str]) -> None:
        """Takes the driver's storage settings, since the agent reads data for shuffles."""
        for name in _environment.FORWARDED - self._own_variables - variables.keys():
            os.environ.pop(name, None)
        os.environ.update(_environment.variables_to_set(variables, self._own_variables))

    def _forget(self) -> None:
        while True:
            time.sleep(1)
            self.shuffles.forget(_FORGET_SECONDS)

    def _accept(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        """Forwards a worker's request to the agents that it names, and sends their replies back."""
        with (
            connection,
            connection.makefile("rb") as stream,
            contextlib.suppress(OSError, struct.error),
        ):
            names, request = (
                stream.read(_HEADER.unpack(stream.read(_HEADER.size))[1]) for _ in range(2)
            )
            agents = names.decode().split("\n")
            calls = {name: self._call(name, request) for name in agents if name != self._name}
            own = self.shuffles.answer(request) if self._name in agents else None
            for name in agents:
                for part in own if name == self._name and own else _answer_to(calls.pop(name)):
                    connection.sendall(_HEADER.pack(0, len(part)))
                    connection.sendall(part)

    def _call(self, name: str, request: bytes) -> Any:
        try:
            if name not in self._peers:
                self._peers[name] = ray.get_actor(name)
        except (ValueError, RayError):
            return None
        # Threads that are in `ray.get` at the same time hold each other up for a second.
        return self._peers[name].shuffle.remote(request).future()


def _own_folder(session: str) -> tuple[str, int]:
    """Creates this agent's folder, and removes those of dead agents. Returns its path, and a
    descriptor whose lock marks the folder as in use."""
    for old in Path(session).glob("headrace-*/agent"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            descriptor = os.open(old.parent, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(old.parent)
    folder = tempfile.mkdtemp(prefix="headrace-", dir=session)
    held = os.open(folder, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    return folder, held


def _answer_to(call: Any) -> tuple[bytes, Any]:
    with contextlib.suppress(RayError, futures.TimeoutError):
        if call is not None:
            head, body = call.result(_ANSWER_SECONDS)
            return head, body
    return b"", b""


def _interface_of(address: str) -> str | None:
    import psutil  # Ray brings its own.

    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == address for each in addresses):
            return str(name)
    return None
