"""Headrace on the photos, served by bench/s3_endpoint.cpp.

No Loader is told when to stop, so each is as far ahead at the end as at the start.
"""

import headrace as hr
from bench.case import Measurement
from bench.contestants.headrace_photos import read_epoch, warmed_loader
from bench.contestants.photo_work import BATCH_ROWS
from bench.contestants.s3_server import KEY, REGION, Server, serving
from bench.meters import cpu_timed, timed


def uncached(
    program: str, folder: str, epochs: int, tls: bool = False, stragglers: bool = False
) -> Measurement:
    with serving(program, folder, tls, stragglers) as server:
        photos = hr.read_images(server.uri, storage_options=_options(server))
        with warmed_loader(photos) as loader:
            measurement = server.with_cpu_time(lambda: timed(lambda: read_epoch(loader), epochs))
            _check_fetches(loader)
    return measurement


def request_cpu_time(program: str, folder: str, epochs: int, tls: bool) -> Measurement:
    with serving(program, folder, tls) as server:
        files = hr.read_files(server.uri, storage_options=_options(server))
        with hr.Loader(files, batch_size=BATCH_ROWS, shuffle="global") as loader:

            def epoch() -> int:
                return sum(batch.rows for batch in loader)

            epoch()
            measurement = cpu_timed(epoch, epochs)
            _check_fetches(loader)
    return measurement


def _options(server: Server) -> dict[str, str]:
    options = {"endpoint_url": server.endpoint, "region": REGION, "key": KEY, "secret": KEY}
    return {**options, "ca_file": str(server.ca_file)} if server.ca_file else options


def _check_fetches(loader: hr.Loader) -> None:
    """Fails if a row came from a cache."""
    stats = loader.stats()
    assert stats["strategy"] == "read ahead", stats
    assert stats["rows_read"] >= stats["rows"], stats
