"""Runs contestants on a test cluster, which must be entered before they are imported."""

import contextlib
import dataclasses
import importlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import testbed
from bench.case import Figures, Measurement

NODES = 3
EPOCHS = 3

_NODE_CPUS = 2
_OBJECT_STORE_BYTES = 1 << 30


def headrace_shuffles(folder: str) -> Figures:
    with _table_on_s3(folder) as (address, counted):
        from bench.contestants.headrace_spread import epochs

        epochs(address, "global", 1)
        return {name: counted(epochs, address, name, EPOCHS) for name in ("global", "window")}


def ray_shuffle(folder: str, split: bool, buffer_rows: int | None = None) -> Measurement:
    with _table_on_s3(folder) as (address, counted):
        from bench.contestants.ray_spread import Consumers

        consumers = Consumers(address, split, buffer_rows)
        consumers.epochs(1)
        return counted(consumers.epochs, EPOCHS)


def fit(function: str, **arguments: Any) -> Figures:
    """`function` names a contestant that takes `on_cluster`."""
    with _cluster():
        module, name = function.split(".")
        run = getattr(importlib.import_module(f"bench.contestants.{module}"), name)
        figures: Figures = run(**arguments, on_cluster=True)
        return figures


@contextlib.contextmanager
def _cluster() -> Iterator[testbed.Cluster]:
    environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "GLOO_SOCKET_IFNAME": "eth0"}
    with (
        tempfile.TemporaryDirectory(dir=Path(os.environ["HEADRACE_CACHE_DIR"]).parent) as folder,
        testbed.cluster(folder, NODES, _NODE_CPUS, environment, _OBJECT_STORE_BYTES) as cluster,
    ):
        if not cluster.isolated:
            raise OSError("the cluster's cases need network namespaces, which are not allowed here")
        import ray

        ray.init(logging_level="ERROR")
        yield cluster


@contextlib.contextmanager
def _table_on_s3(folder: str) -> Iterator[tuple[str, Callable[..., Measurement]]]:
    """Gives its address, and a caller that adds the bytes read to a measurement."""
    with _cluster() as cluster:
        import pyarrow.fs

        s3 = cluster.s3()
        os.environ.update(s3.environment)
        pyarrow.fs.copy_files(folder, f"{s3.bucket}/table", destination_filesystem=s3.files)
        os.sync()

        def counted(run: Callable[..., Measurement], *arguments: object) -> Measurement:
            before = s3.served_bytes()
            measured = run(*arguments)
            return dataclasses.replace(measured, bytes_read=s3.served_bytes() - before)

        yield f"s3://{s3.bucket}/table", counted
