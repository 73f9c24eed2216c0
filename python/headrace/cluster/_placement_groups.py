"""Has Ray reserve the seats that a run asks for, each as a placement group of one bundle."""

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

# isort: split
import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from headrace.cluster._agent_client import Link, link_to

_NODES_SECONDS = 0.5
_TURN_SECONDS = 0.02


@dataclass
class _Seat:
    group: Any
    look_at: float
    asked_at: float
    link: Link | None = None
    gpus: Any = None
    """The call that tells which GPU the bundle has."""
    ready: bool = False


class Seats:
    """Does the bidding of `native` on a thread of its own, until it is closed."""

    def __init__(self, cluster: Any, options: _native.FitOptions) -> None:
        _connection.connect(cluster)
        self._nodes = RELEASES.settled_nodes()
        self._looked_at = time.monotonic()
        self.native = _native.Cluster(options, [node.to_native() for node in self._nodes.values()])
        settled = self.native.options()
        cpus = settled.cpus_per_worker or 0  # `Cluster` has filled in the default.
        self._bundle = {"CPU": cpus, **({"GPU": 1} if settled.use_gpu else {})}
        self._variables = _environment.forwarded_variables()
        self._seats: dict[int, _Seat] = {}
        self._adoptions: dict[Link, Any] = {}
        self._refused: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="hr-seats", daemon=True)
        GATE.open_for_run()
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _keep(self) -> None:
        try:
            while not self._closing.wait(self._pause_seconds()):
                if not ray.is_initialized():
                    raise ConnectionError("Ray was shut down")
                self._turn()
        except Exception as error:
            self.native.fail(f"the Ray cluster cannot be used any more: {error!r}")
        last = GATE.close_for_run()
        if not ray.is_initialized():
            return
        with contextlib.suppress(RayError):
            self._release(list(self._seats))
            for link in self._adoptions if last else ():
                link.actor.forget_shuffles.remote()

    def _pause_seconds(self) -> float:
        settled = self._seats and all(seat.ready for seat in self._seats.values())
        return 5 * _TURN_SECONDS if settled else _TURN_SECONDS

    def _turn(self) -> None:
        if RELEASES.pending() or time.monotonic() > self._looked_at + _NODES_SECONDS:
            self._nodes = RELEASES.look()
            self._looked_at = time.monotonic()
        reserve, release = self.native.decide([node.to_native() for node in self._nodes.values()])
        self._release(release)
        for number, node in reserve:
            self._seats[number] = self._reserve(node)
        for number, seat in self._seats.items():
            if seat.link is None:
                self._find_place(number, seat)
            elif not seat.ready:
                self._make_ready(number, seat, seat.link)
            if seat.link is not None:
                seat.link.used_at = time.monotonic()

    def _reserve(self, node: str) -> _Seat:
        options: dict[str, Any] = {"_soft_target_node_id": node or None}
        if self._refused:
            options["bundle_label_selector"] = [
                {"ray.io/node-id": f"!in({','.join(self._refused)})"}
            ]
        group = placement_group([self._bundle], "STRICT_PACK", **options)
        return _Seat(group, time.monotonic(), time.monotonic())

    def _release(self, numbers: list[int]) -> None:
        seats = [self._seats.pop(number) for number in numbers]
        if by_node := Counter(seat.link.node.id for seat in seats if seat.link):
            RELEASES.announce({node: n * self._bundle["CPU"] for node, n in by_node.items()})
        for seat in seats:
            remove_placement_group(seat.group)

    def _find_place(self, number: int, seat: _Seat) -> None:
        now = time.monotonic()
        if now < seat.look_at:
            return
        seat.look_at = now + min((now - seat.asked_at) / 4, _NODES_SECONDS)
        table = placement_group_table(seat.group)
        if table["state"] == "REMOVED":
            self.native.lost(number)
        node = self._nodes.get(table["bundles_to_node_id"].get(0))
        if table["state"] != "CREATED" or node is None:
            return
        self.native.placed(number, node.id)
        if node.id in self._refused:
            return
        seat.link = link_to(node)
        if "GPU" in self._bundle:
            strategy = PlacementGroupSchedulingStrategy(seat.group, 0)
            task = ray.remote(lambda: list(ray.get_gpu_ids()))
            seat.gpus = task.options(num_cpus=0, num_gpus=1, scheduling_strategy=strategy).remote()

    def _make_ready(self, number: int, seat: _Seat, link: Link) -> None:
        closed = link.native.closed()
        if link.refusal:
            self._refused.add(link.node.id)
            self.native.refuse(link.node.id, link.refusal)
        elif closed or link.node.id not in self._nodes:
            link.native.close()
            self.native.lost(number)
        elif link.ready:
            if link not in self._adoptions:
                self._adoptions[link] = link.actor.adopt.remote(self._variables)
            try:
                ray.get(self._adoptions[link], timeout=0)
                gpus = ray.get(seat.gpus, timeout=0) if seat.gpus else []
            except GetTimeoutError:
                return
            except RayError:
                self._adoptions.pop(link)
                self.native.lost(number)
                return
            self.native.ready(number, link.native, ",".join(map(str, gpus)))
            seat.ready = True
