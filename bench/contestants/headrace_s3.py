"""Headrace on the photos, served by bench/s3_endpoint.cpp."""

import dataclasses
import subprocess
from pathlib import Path

import headrace as hr
from bench.case import Measurement
from bench.contestants.headrace_photos import read_epoch, warmed_loader
from bench.meters import cpu_seconds, timed


def uncached(folder: str, epochs: int, program: str, delay_milliseconds: int) -> Measurement:
    command = [program, folder, str(delay_milliseconds)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        options = {
            "endpoint_url": f"http://127.0.0.1:{int(server.stdout.readline())}",
            "region": "us-east-1",
            "key": "unchecked",
            "secret": "unchecked",
        }
        photos = hr.read_images(f"s3://bench/{Path(folder).name}", storage_options=options)
        # The Loader is not told when to stop, so it is as far ahead at the end as at the start.
        with warmed_loader(photos) as loader:
            before = cpu_seconds(server.pid)
            measurement = timed(lambda: read_epoch(loader), epochs)
            server_seconds = cpu_seconds(server.pid) - before
            stats = loader.stats()
    assert stats["strategy"] == "read ahead", stats
    assert stats["rows_read"] >= stats["rows"], stats
    return dataclasses.replace(measurement, server_cpu_seconds=server_seconds)
