"""Reserves a resource bundle for each worker of a run, as a Ray placement group of one bundle."""

import contextlib
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from headrace import _environment, _native
from headrace.cluster import _connection
from headrace.cluster._gate import GATE
from headrace.cluster._releases import RELEASES

# `_connection` comes first, as it explains what to install if Ray is missing.
# isort: split
import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util import placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from headrace.cluster._agent_client import AgentClient, client_for
from headrace.cluster._private_ray import reserve_bundle

_NODES_SECONDS = 0.5
_POLL_SECONDS = 0.02


@dataclass
class _Reservation:
    group: Any
    poll_at: float
    asked_at: float
    agent: AgentClient | None = None
    gpus: Any = None
    """The call that tells which GPU the bundle has."""
    ready: bool = False


class PlacementGroups:
    """Reserves and releases bundles as `native` decides, on its own thread, until it is closed."""

    def __init__(self, cluster: Any, options: _native.FitOptions) -> None:
        _connection.connect(cluster)
        self._nodes = RELEASES.settled_nodes()
        self._refreshed_at = time.monotonic()
        self.native = _native.Cluster(options, [node.to_native() for node in self._nodes.values()])
        settled = self.native.options()
        cpus = settled.cpus_per_worker or 0  # `Cluster` has filled in the default.
        self._bundle = {
            "CPU": cpus,
            **({"GPU": settled.gpus_per_worker} if settled.use_gpu else {}),
        }
        self._variables = _environment.forwarded_variables()
        self._reservations: dict[int, _Reservation] = {}
        self._variable_calls: dict[AgentClient, Any] = {}
        self._refused: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hr-placement", daemon=True)
        GATE.open_for_run()
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            while not self._closing.wait(self._pause_seconds()):
                if not ray.is_initialized():
                    raise ConnectionError("Ray was shut down")
                self._poll_once()
        except Exception as error:
            self.native.fail(f"the Ray cluster cannot be used any more: {error!r}")
        last = GATE.close_for_run()
        if not ray.is_initialized():
            return
        with contextlib.suppress(RayError):
            self._release(list(self._reservations))
            for agent in self._variable_calls if last else ():
                agent.actor.forget_shuffles.remote()

    def _pause_seconds(self) -> float:
        settled = self._reservations and all(
            reservation.ready for reservation in self._reservations.values()
        )
        return 5 * _POLL_SECONDS if settled else _POLL_SECONDS

    def _poll_once(self) -> None:
        if RELEASES.pending() or time.monotonic() > self._refreshed_at + _NODES_SECONDS:
            self._nodes = RELEASES.refresh()
            self._refreshed_at = time.monotonic()
        reserve, release = self.native.decide([node.to_native() for node in self._nodes.values()])
        self._release(release)
        for number, node in reserve:
            self._reservations[number] = self._reserve(node)
        for number, reservation in self._reservations.items():
            if reservation.agent is None:
                self._check_placed(number, reservation)
            elif not reservation.ready:
                self._check_ready(number, reservation, reservation.agent)
            if reservation.agent is not None:
                reservation.agent.used_at = time.monotonic()

    def _reserve(self, node: str) -> _Reservation:
        options: dict[str, Any] = {}
        if self._refused:
            options["bundle_label_selector"] = [
                {"ray.io/node-id": f"!in({','.join(self._refused)})"}
            ]
        group = reserve_bundle(self._bundle, node or None, **options)
        return _Reservation(group, time.monotonic(), time.monotonic())

    def _release(self, numbers: list[int]) -> None:
        reservations = [self._reservations.pop(number) for number in numbers]
        if by_node := Counter(
            reservation.agent.node.id for reservation in reservations if reservation.agent
        ):
            RELEASES.announce({node: n * self._bundle["CPU"] for node, n in by_node.items()})
        for reservation in reservations:
            remove_placement_group(reservation.group)

    def _check_placed(self, number: int, reservation: _Reservation) -> None:
        now = time.monotonic()
        if now < reservation.poll_at:
            return
        reservation.poll_at = now + min((now - reservation.asked_at) / 4, _NODES_SECONDS)
        table = placement_group_table(reservation.group)
        if table["state"] == "REMOVED":
            self.native.lost(number)
        node = self._nodes.get(table["bundles_to_node_id"].get(0))
        if table["state"] != "CREATED" or node is None:
            return
        self.native.placed(number, node.id)
        if node.id in self._refused:
            return
        reservation.agent = client_for(node)
        if "GPU" in self._bundle:
            strategy = PlacementGroupSchedulingStrategy(reservation.group, 0)
            task = ray.remote(lambda: list(ray.get_gpu_ids()))
            reservation.gpus = task.options(
                num_cpus=0, num_gpus=self._bundle["GPU"], scheduling_strategy=strategy
            ).remote()

    def _check_ready(self, number: int, reservation: _Reservation, agent: AgentClient) -> None:
        closed = agent.native.closed()
        if agent.refusal:
            self._refused.add(agent.node.id)
            self.native.refuse(agent.node.id, agent.refusal)
        elif closed or agent.node.id not in self._nodes:
            agent.native.close()
            self.native.lost(number)
        elif agent.ready:
            if agent not in self._variable_calls:
                self._variable_calls[agent] = agent.actor.set_variables.remote(self._variables)
            try:
                ray.get(self._variable_calls[agent], timeout=0)
                gpus = ray.get(reservation.gpus, timeout=0) if reservation.gpus else []
            except GetTimeoutError:
                return
            except RayError:
                self._variable_calls.pop(agent)
                self.native.lost(number)
                return
            self.native.ready(number, agent.native, ",".join(map(str, gpus)))
            reservation.ready = True
