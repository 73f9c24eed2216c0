"""Every use of Ray's private interfaces. Check each of them when Ray is upgraded."""

from types import ModuleType
from typing import Any

import ray
from ray._private import state, worker
from ray.util import placement_group


def session_folder() -> str:
    """Returns this node's session folder. The runtime context gives only parts of its path."""
    return str(worker.global_worker.node.get_session_dir_path())


def connection_id() -> object:
    """Identifies this process's connection to Ray, and is False while there is none.

    The public job id is not unique across clusters, and asking for it can start Ray again.
    """
    return ray.is_initialized() and worker.global_worker.current_cluster_and_job


def uses_ray_client() -> bool:
    """Whether the connection is through Ray Client. `ray.is_initialized` is true either way."""
    return bool(ray.util.client.ray.is_connected())


def draining_nodes() -> set[str]:
    """Returns the ids of nodes that are about to be taken away. `ray.nodes` does not mark them."""
    return set(state.state.get_draining_nodes())


def free_resources_by_node() -> dict[str, dict[str, float]]:
    """The public `ray.available_resources` gives only the total over all nodes."""
    return dict(state.available_resources_per_node())


def reserve_bundle(bundle: dict[str, float], preferred_node: str | None, **options: Any) -> Any:
    """Returns a placement group of one bundle, which goes elsewhere if that node has no room.

    The public label selectors can require a node, but cannot prefer one.
    """
    return placement_group([bundle], "STRICT_PACK", _soft_target_node_id=preferred_node, **options)


def pickle_by_value(module: ModuleType) -> None:
    """Makes Ray send a module's code. Ray has its own cloudpickle, with a registry of its own."""
    ray.cloudpickle.register_pickle_by_value(module)
