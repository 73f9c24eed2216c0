"""What an autoscaler would ask and tell Ray's control service. None of it needs `ray.init`."""

import socket
import struct
import time

_TIMEOUT_SECONDS = 10
_DATA, _HEADERS, _RESET, _SETTINGS, _GO_AWAY = 0, 1, 3, 4, 7
_END_STREAM, _END_HEADERS = 1, 4


class Gcs:
    def __init__(self, address: str) -> None:
        from ray._raylet import GcsClient

        self._address = address
        self._client = GcsClient(address=address)

    def drain(self, node_id: str, deadline_seconds: float) -> None:
        from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION

        deadline_ms = int((time.time() + deadline_seconds) * 1000)
        accepted, why = self._client.drain_node(
            node_id, DRAIN_NODE_REASON_PREEMPTION, "preempted", deadline_ms
        )
        if not accepted:
            raise RuntimeError(f"Ray refused to drain {node_id}: {why}")

    def pending_bundles(self) -> list[dict[str, float]]:
        from ray.autoscaler.v2.sdk import get_cluster_resource_state

        groups = get_cluster_resource_state(self._client).pending_gang_resource_requests
        return [dict(bundle.resources_bundle) for group in groups for bundle in group.requests]

    def mark_dead(self, node_id: str) -> None:
        """Unregisters a node as its raylet would. Ray's Python client has no call for that."""
        from ray.core.generated.common_pb2 import NodeDeathInfo
        from ray.core.generated.gcs_service_pb2 import UnregisterNodeRequest

        death = NodeDeathInfo(reason=NodeDeathInfo.UNEXPECTED_TERMINATION, reason_message="removed")
        request = UnregisterNodeRequest(node_id=bytes.fromhex(node_id), node_death_info=death)
        try:
            if self._is_alive(node_id):
                self._call(
                    "/ray.rpc.NodeInfoGcsService/UnregisterNode", request.SerializeToString()
                )
        except TimeoutError:  # Ray never answers for a node that it has found dead by itself.
            if self._is_alive(node_id):
                raise

    def _is_alive(self, node_id: str) -> bool:
        from ray.core.generated.gcs_pb2 import GcsNodeInfo

        nodes = self._client.get_all_node_info(timeout=_TIMEOUT_SECONDS).values()
        return any(
            node.node_id.hex() == node_id and node.state == GcsNodeInfo.ALIVE for node in nodes
        )

    def _call(self, method: str, request: bytes) -> None:
        """One gRPC call in bare HTTP/2, as Ray does not bring grpcio."""
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":path": method,
            ":authority": self._address,
            "content-type": "application/grpc",
            "te": "trailers",
            "ray_cluster_id": self._client.cluster_id.hex(),
        }
        literals = "".join(
            f"\0{len(key):c}{key}{len(text):c}{text}" for key, text in headers.items()
        )
        host, port = self._address.split(":")
        with (
            socket.create_connection((host, int(port)), _TIMEOUT_SECONDS) as connection,
            connection.makefile("rb") as replies,
        ):
            connection.sendall(
                b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
                + _frame(_SETTINGS, 0, 0, b"")
                + _frame(_HEADERS, _END_HEADERS, 1, literals.encode("ascii"))
                + _frame(_DATA, _END_STREAM, 1, struct.pack(">BI", 0, len(request)) + request)
            )
            while header := replies.read(9):
                replies.read(int.from_bytes(header[:3], "big"))
                kind, flags = header[3:5]
                if kind == _DATA:
                    return
                if kind in (_RESET, _GO_AWAY) or (kind == _HEADERS and flags & _END_STREAM):
                    break
        raise RuntimeError(f"Ray refused {method}")


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload
