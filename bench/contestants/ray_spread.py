"""Ray Data on the table, with a consumer on each node of a cluster."""

import os
from typing import Any

import pyarrow.fs
import ray

from bench.case import Measurement
from bench.contestants import ray_table
from bench.contestants.on_cluster import NODES
from bench.meters import timed


class Consumers:
    """With `split` they share one dataset, as Ray Train's workers do. Else each has its files."""

    def __init__(self, address: str, split: bool, buffer_rows: int | None) -> None:
        self._system = pyarrow.fs.S3FileSystem(
            access_key=os.environ["AWS_ACCESS_KEY_ID"],
            secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
            region=os.environ["AWS_REGION"],
            endpoint_override=os.environ["AWS_ENDPOINT_URL"],
        )
        listed = self._system.get_file_info(pyarrow.fs.FileSelector(address.removeprefix("s3://")))
        self._files = sorted(info.path for info in listed)
        self._split = split
        self._buffer_rows = buffer_rows
        self._nodes = [node["NodeID"] for node in ray.nodes() if node["Resources"].get("CPU")]
        actor = ray.remote(_Consumer)
        self._actors = [
            actor.options(num_cpus=0, label_selector={"ray.io/node-id": node}).remote()
            for node in self._nodes
        ]

    def epochs(self, count: int) -> Measurement:
        return timed(lambda: sum(ray.get(self._start())), count)

    def _start(self) -> list[Any]:
        if self._split:
            blocks = ray_table.shuffled(self._files, self._buffer_rows, self._system)
            parts = blocks.streaming_split(NODES, locality_hints=self._nodes)
            return [
                actor.consume.remote(part, self._buffer_rows)
                for actor, part in zip(self._actors, parts, strict=True)
            ]
        return [
            actor.read.remote(self._files[rank::NODES], self._buffer_rows, self._system)
            for rank, actor in enumerate(self._actors)
        ]


class _Consumer:
    def consume(self, blocks: Any, buffer_rows: int | None) -> int:
        return ray_table.consume(blocks, buffer_rows)

    def read(self, files: list[str], buffer_rows: int | None, system: Any) -> int:
        return self.consume(ray_table.shuffled(files, buffer_rows, system), buffer_rows)
