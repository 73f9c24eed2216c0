"""The driver's clients of the nodes' agents.

An agent starts when its node first gets a worker, and stays alive for the driver's next run.
"""

import atexit
import contextlib
import os
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from headrace import _native
from headrace.cluster import _actor, _private_ray
from headrace.cluster._connection import Node
from headrace.cluster._gate import GATE
from headrace.train import _supervision

_POLL_SECONDS = 0.1
_TAKE_SECONDS = 0.3  # Well within any heartbeat timeout, but each call costs milliseconds.
_START_SECONDS = 600  # A node may first have a runtime environment to install.
_WARM_SECONDS = 60  # Longer would keep an autoscaler from taking the node away.

_private_ray.pickle_by_value(_actor)


class AgentClient:
    """Carries bytes to and from one agent. Each direction has a thread and one call in flight."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.connection_id = _private_ray.connection_id()
        name = f"headrace-{secrets.token_hex(6)}"
        self.native = _native.NodeLink(name, node.address)
        self.ready = False
        self.refusal: str | None = None
        self.used_at = time.monotonic()
        self.actor = (
            ray.remote(_actor.AgentActor)
            .options(
                name=name,
                num_cpus=0,
                max_restarts=0,
                max_concurrency=256,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
            )
            .remote()
        )
        self._threads = [self._run(lambda: self._receive(name))]

    def close(self) -> None:
        self.native.close()
        for thread in self._threads:
            thread.join()

    def _run(self, task: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                with contextlib.suppress(RayError, ConnectionError):
                    task()
            finally:
                self.native.close()

        thread = threading.Thread(target=guarded, name="hr-agent", daemon=True)
        thread.start()
        return thread

    def _receive(self, name: str) -> None:
        try:
            self._start(name)
            while self.ready:
                self.native.give(self._await(self.actor.take, _TAKE_SECONDS))
        finally:
            self.native.close()
            if self._connected():
                ray.kill(self.actor)

    def _start(self, name: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        try:
            problem = self._await(
                self.actor.start, name, _native.version, overdue=lambda: time.monotonic() > deadline
            )
        except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
            problem = f"cannot start Headrace's agent ({error})"
        except ray.exceptions.ActorDiedError:
            # The first death may just be the loss of the node.
            _deaths[self.node.id] += 1
            if _deaths[self.node.id] < 2:
                raise
            problem = "loses Headrace's agent as it starts; Ray's logs of that node say why"
        if problem:
            self.refusal = (
                f"the node {self.node.address} {problem}. Install Headrace {_native.version} and "
                "PyTorch on every node: in the cluster's image, or with ray.init(runtime_env=...)"
            )
            return
        self.native.give(b"")
        self._threads.append(self._run(self._send))
        self.ready = True

    def _send(self) -> None:
        while not self.native.closed():
            if data := self.native.take(_POLL_SECONDS):
                self._await(self.actor.give, data)

    def _await(
        self, method: Any, *arguments: Any, overdue: Callable[[], bool] | None = None
    ) -> Any:
        call = None
        while not self.native.closed() and time.monotonic() < self.used_at + _WARM_SECONDS:
            with GATE.call(_POLL_SECONDS) as opened:
                if not opened:
                    self.native.give(b"")  # Time between runs is not a missed heartbeat.
                    continue
                if not self._connected():
                    break
                call = call or method.remote(*arguments)
                try:
                    return ray.get(call, timeout=_POLL_SECONDS)
                except GetTimeoutError:
                    if (overdue or self.native.overdue)():
                        break
        raise ConnectionError

    def _connected(self) -> bool:
        """Once the user has shut Ray down, any call would start a new one."""
        return _private_ray.connection_id() == self.connection_id


_clients: dict[str, AgentClient] = {}
_deaths: Counter[str] = Counter()
_lock = threading.Lock()
os.register_at_fork(after_in_child=_clients.clear)


def client_for(node: Node) -> AgentClient:
    with _lock:
        client = _clients.get(node.id)
        if (
            client is None
            or client.native.closed()
            or client.connection_id != _private_ray.connection_id()
        ):
            client = _clients[node.id] = AgentClient(node)
        client.used_at = time.monotonic()
        return client


@atexit.register
def _close_all() -> None:
    """Runs before Ray's exit handler, so that runs can still reach their workers to stop them."""
    _supervision.stop_all()
    for client in list(_clients.values()):
        client.close()
