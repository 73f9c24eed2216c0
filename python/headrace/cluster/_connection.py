"""This process's connection to a Ray cluster, and what it knows of the nodes."""

import signal
import threading
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError, IoError

try:
    import ray

    from headrace.cluster import _private_ray
except ImportError as error:
    raise ArgumentError("cluster= needs Ray: pip install 'headrace[ray]'") from error


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: float
    gpus: float
    draining: bool
    taken_cpus: float
    taken_gpus: float

    def to_native(self) -> _native.ClusterNode:
        return _native.ClusterNode(
            self.id, self.cpus, self.gpus, self.draining, self.taken_cpus, self.taken_gpus
        )


def connect(cluster: Any) -> None:
    """Connects to an address. "ray" means the current connection, or the cluster that Ray finds."""
    address = arguments.text("cluster", cluster)
    if address.startswith("ray://") or _private_ray.uses_ray_client():
        raise ArgumentError(
            "a run cannot be driven through Ray Client; start the program on the cluster, as with "
            "`ray job submit`, and pass cluster='ray'"
        )
    if ray.is_initialized():
        connected = ray.get_runtime_context().gcs_address
        if address not in ("ray", "auto", connected):
            raise ArgumentError(
                f"this process is connected to Ray at {connected} already; pass cluster='ray'"
            )
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address="auto" if address == "ray" else address, logging_level="WARNING")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise IoError(
            f"cannot connect to Ray ({error}). Run this on a node of a cluster, such as one of "
            "`ray start --head`; give its address as cluster=; or call ray.init() first"
        ) from error
    if on_sigterm is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler prints what looks like a crash.


def living_nodes() -> dict[str, Node]:
    draining = _private_ray.draining_nodes()
    free = _private_ray.free_resources_by_node()

    def describe(node: dict[str, Any]) -> Node:
        name = node["NodeID"]
        cpus, gpus = (node["Resources"].get(kind, 0) for kind in ("CPU", "GPU"))
        free_cpus, free_gpus = (free.get(name, {}).get(kind, 0) for kind in ("CPU", "GPU"))
        address = node["NodeManagerAddress"]
        return Node(name, address, cpus, gpus, name in draining, cpus - free_cpus, gpus - free_gpus)

    return {node["NodeID"]: describe(node) for node in ray.nodes() if node["Alive"]}
