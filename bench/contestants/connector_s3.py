"""Amazon's S3 connector for PyTorch on the photos, served by bench/s3_endpoint.cpp.

Its datasets wait for one object at a time. Here a pool of threads reads from them, which keeps many
requests in flight, also across the end of an epoch.
"""

import contextlib
import itertools
import os
import random
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from bench import peers
from bench.case import Measurement
from bench.contestants.photo_stream import steady_state
from bench.contestants.photo_work import BATCH_ROWS
from bench.contestants.s3_server import KEY, REGION, Server, serving
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM
from bench.meters import cpu_timed

_File = tuple[str, bytes]

_THROUGHPUT_TARGET_GBPS = 100
"""The connector derives its limit of connections from this."""


def data_loader(program: str, folder: str, epochs: int, workers: int, threads: int) -> Measurement:
    torch.set_num_threads(1)
    with serving(program, folder, tls=False) as server:
        objects = _objects(server)
        rows = len(objects)
        photos = _Photos(objects, sorted(os.listdir(folder)), threads)
        batches = iter(DataLoader(photos, BATCH_ROWS, num_workers=workers))
        steady_state(batches, rows, workers)
        measurement = steady_state(batches, epochs * rows, workers)
        # This ends the workers while the server can still answer their last requests.
        del batches
    return measurement


def request_cpu_time(
    program: str, folder: str, epochs: int, tls: bool, threads: int
) -> Measurement:
    with serving(program, folder, tls) as server:
        objects = _objects(server)
        with contextlib.closing(_fetched(objects, threads)) as files:

            def epoch() -> int:
                return sum(1 for _ in itertools.islice(files, len(objects)))

            epoch()
            return cpu_timed(epoch, epochs)


def _objects(server: Server) -> Any:
    """A map-style dataset of each object's key and content."""
    peers.activate("s3torchconnector")
    os.environ.update(
        AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=KEY, AWS_EC2_METADATA_DISABLED="true"
    )
    if server.ca_file:
        os.environ["SSL_CERT_FILE"] = str(server.ca_file)
    from s3torchconnector import S3ClientConfig, S3MapDataset

    config = S3ClientConfig(throughput_target_gbps=_THROUGHPUT_TARGET_GBPS, force_path_style=True)
    return S3MapDataset.from_prefix(
        server.uri,
        region=REGION,
        endpoint=server.endpoint,
        transform=lambda reader: (reader.key, reader.read()),
        s3client_config=config,
    )


def _fetched(
    objects: Any, threads: int, worker: int = 0, workers: int = 1
) -> Generator[_File, None, None]:
    """A worker's share of endless shuffled epochs."""
    started: deque[Future[_File]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for epoch in itertools.count():
            order = random.Random(epoch).sample(range(len(objects)), len(objects))
            for index in order[worker::workers]:
                started.append(pool.submit(objects.__getitem__, index))
                if len(started) > threads:
                    yield started.popleft().result()


class _Photos(IterableDataset[tuple[torch.Tensor, int]]):
    def __init__(self, objects: Any, classes: list[str], threads: int) -> None:
        self._objects = objects
        self._labels = {name: label for label, name in enumerate(classes)}
        self._threads = threads

    def __iter__(self) -> Iterator[tuple[torch.Tensor, int]]:
        worker = get_worker_info()
        assert worker
        for key, content in _fetched(self._objects, self._threads, worker.id, worker.num_workers):
            label = self._labels[Path(key).parent.name]
            yield TRANSFORM(DECODERS["torchvision"](content)), label
