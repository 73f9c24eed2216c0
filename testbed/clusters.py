"""Puts a head, nodes and an S3 server together."""

import contextlib
import functools
import itertools
import json
import os
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from testbed import network
from testbed.gcs import Gcs
from testbed.host import Host
from testbed.node import Node
from testbed.s3 import S3

_LOOPBACK = "127.0.0.1"
_NODE_ID_BYTES = 28
_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # These would report to the agent and the dashboard, which are left out.
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_ray_event": "0",
    "RAY_enable_core_worker_ray_event_to_aggregator": "0",
    "RAY_enable_task_events_to_dashboard_head": "0",
    # Every node would see the whole machine's memory as its own.
    "RAY_memory_monitor_refresh_ms": "0",
}


class Cluster:
    def __init__(
        self,
        folder: Path,
        isolated: bool,
        cpus: int,
        environment: Mapping[str, str],
        object_store_bytes: int,
        forward_logs: bool,
    ) -> None:
        self.isolated = isolated
        self._folder = folder
        self._cpus = cpus
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("AWS_")
        } | {**_ENVIRONMENT, **environment}
        self._options = {
            "head": str(folder / "head" / "ready"),
            "object_store_memory": object_store_bytes,
            "include_log_monitor": forward_logs,
        }
        self._numbers = itertools.count(network.BRIDGE + 1)
        self._hosts: list[Host] = []
        self._nodes: list[Node] = []
        self._s3: S3 | None = None
        self._gcs = functools.cache(lambda: Gcs(self.address))

    @property
    def address(self) -> str:
        return (self._folder / "head" / "ready").read_text()

    @property
    def nodes(self) -> list[Node]:
        """The nodes that have not been removed, oldest first, without the head."""
        return [node for node in self._nodes if not node.removed]

    @property
    def unshared(self) -> Path:
        """A folder whose content is different on each node and on the driver."""
        if not self.isolated:
            raise RuntimeError("the nodes of a loopback cluster share every folder")
        return self._folder / "unshared"

    def add_node(
        self,
        cpus: int | None = None,
        gpus: int = 0,
        environment: Mapping[str, str] | None = None,
        wait: bool = True,
    ) -> Node:
        """The GPUs are only logical. `environment` adds to the cluster's."""
        number = next(self._numbers)
        address, node_id = self._address_of(number), secrets.token_hex(_NODE_ID_BYTES)
        host = self._ray_host(
            f"node-{number}",
            self.isolated,
            environment or {},
            node_ip_address=address,
            num_cpus=self._cpus if cpus is None else cpus,
            num_gpus=gpus,
            env_vars={"RAY_OVERRIDE_NODE_ID_FOR_TESTING": node_id},
        )
        if self.isolated:
            network.bind_mount(host.pid, host.folder / "unshared", self.unshared)
        node = Node(node_id, address, host, self._link(number, host), self._gcs)
        host.start()
        self._nodes.append(node)
        if wait:
            node.wait()
        return node

    def s3(self) -> S3:
        """Returns the cluster's S3 server, which the first call starts."""
        if self._s3 is None:
            number = next(self._numbers)
            s3 = S3(self._address_of(number))
            command, environment = s3.server_command(), s3.server_environment()
            host = self._host(f"s3-{number}", self.isolated, command, environment)
            link = self._link(number, host)
            host.start()
            s3.connect(host, link)
            self._s3 = s3
        return self._s3

    def pending_demand(self) -> list[dict[str, float]]:
        """The bundles of placement groups that an autoscaler would be shown as unmet."""
        return self._gcs().pending_bundles()

    def _start(self, nodes: int) -> None:
        address = self._address_of(network.BRIDGE)
        head = self._ray_host("head", False, {}, node_ip_address=address, num_cpus=0, num_gpus=0)
        head.start()
        for _ in range(nodes):
            self.add_node(wait=False)
        head.wait_until((head.folder / "ready").exists)
        for node in self._nodes:
            node.wait()

    def _close(self) -> None:
        if ray := sys.modules.get("ray"):
            ray.shutdown()  # A driver that loses its head exits.
        for host in reversed(self._hosts):
            host.close()

    def _address_of(self, number: int) -> str:
        return network.address(number) if self.isolated else _LOOPBACK

    def _link(self, number: int, host: Host) -> network.Link | None:
        return network.Link(number, host.pid) if self.isolated else None

    def _ray_host(
        self, name: str, isolated: bool, environment: Mapping[str, str], **options: object
    ) -> Host:
        folder = self._folder / name
        for part in ("cache", "tmp", "unshared"):
            (folder / part).mkdir(parents=True)
        _make_home(folder)
        own = {"HEADRACE_CACHE_DIR": str(folder / "cache"), "TMPDIR": str(folder / "tmp")}
        script = Path(__file__).with_name("ray_start.py")
        command = [sys.executable, str(script), json.dumps(self._options | options)]
        return self._host(name, isolated, command, {**self._environment, **own, **environment})

    def _host(
        self, name: str, isolated: bool, command: Sequence[str], environment: Mapping[str, str]
    ) -> Host:
        folder = self._folder / name
        folder.mkdir(exist_ok=True)
        self._hosts.append(Host(folder, command, {**environment, "HOME": str(folder)}, isolated))
        return self._hosts[-1]


def _make_home(folder: Path) -> None:
    # Unless its home holds this file, Ray asks the clouds' metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")


@contextlib.contextmanager
def cluster(
    folder: str | os.PathLike[str],
    nodes: int = 3,
    cpus: int = 2,
    environment: Mapping[str, str] | None = None,
    object_store_bytes: int = 256 << 20,
    forward_logs: bool = False,
) -> Iterator[Cluster]:
    """Enter it with an empty folder, before starting a thread or importing Ray.

    The process becomes the driver, and stays in its new network namespace for good. `environment`
    is for the head and the nodes. `forward_logs` runs Ray's log monitors, without which what
    workers print does not reach the driver.
    """
    if "ray" in sys.modules:
        raise RuntimeError("enter the cluster before importing Ray, which reads settings on import")
    root = Path(folder).resolve()
    (root / "unshared").mkdir(parents=True)
    _make_home(root)
    isolated = os.environ.get("HEADRACE_TESTBED") != "loopback" and network.isolate()
    before = dict(os.environ)
    for name in before:
        if name.lower().endswith("_proxy") or name == "RAY_ADDRESS":
            del os.environ[name]
    os.environ.update(
        _ENVIRONMENT,
        HOME=str(root),
        RAY_AUTH_MODE="disabled",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=str(int(isolated)),  # At 1 it binds outward addresses.
    )
    running = Cluster(root, isolated, cpus, environment or {}, object_store_bytes, forward_logs)
    try:
        running._start(nodes)
        os.environ["RAY_ADDRESS"] = running.address
        yield running
    finally:
        running._close()
        os.environ.clear()
        os.environ.update(before)
