"""A script like `ray start`, less the API server, the autoscaler and the metrics agent.

Its argument is JSON for Ray's `RayParams`, and `head`: the file where the head leaves its address.
Once the node is up, it writes that address to the file `ready` in its working directory.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from ray import _raylet
from ray._private import services
from ray._private.node import Node
from ray._private.parameter import RayParams

_AGENT_PORTS = (
    _raylet.METRICS_AGENT_PORT_NAME,
    _raylet.METRICS_EXPORT_PORT_NAME,
    _raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
)
_NO_PORT = -1
_AGENT_OPTION = "--dashboard_agent_command="


class _LightNode(Node):  # type: ignore[misc]
    def start_api_server(self, **_: Any) -> None:
        pass

    def start_ray_processes(self) -> None:
        _replace_agent()
        for name in _AGENT_PORTS:  # The raylet waits for the agent to write these.
            _raylet.persist_port(self.get_session_dir_path(), self.node_id, name, _NO_PORT)
        super().start_ray_processes()


def _replace_agent() -> None:
    start_process = services.start_ray_process
    # The raylet insists on an agent, and dies with it.
    idle_agent = f'{_AGENT_OPTION}/bin/sh -c "exec sleep infinity"'

    def start_with_idle_agent(command: list[str], *arguments: Any, **options: Any) -> Any:
        command = [idle_agent if word.startswith(_AGENT_OPTION) else word for word in command]
        return start_process(command, *arguments, **options)

    services.start_ray_process = start_with_idle_agent


def _start(options: dict[str, Any]) -> None:
    ready, head = Path.cwd() / "ready", Path(options.pop("head"))
    if ready != head:
        while not head.exists():
            time.sleep(0.02)
        options["gcs_address"] = head.read_text()
    here = f"/proc/{os.getpid()}/cwd"  # A socket's path has room for only 107 bytes.
    parameters = RayParams(
        resources={"TPU": 0},  # Describing a TPU takes a metadata request.
        include_dashboard=False,
        no_monitor=True,
        temp_dir=str(Path.cwd() / "ray"),
        raylet_socket_name=f"{here}/raylet",
        plasma_store_socket_name=f"{here}/plasma",
        **options,
    )
    node = _LightNode(parameters, head=ready == head, shutdown_at_exit=False, spawn_reaper=False)
    Path("ready.part").write_text(node.gcs_address)
    Path("ready.part").rename(ready)
    os.execvp("sleep", ["sleep", "infinity"])


if __name__ == "__main__":
    _start(json.loads(sys.argv[1]))
