"""Images as separate objects of a slow S3."""

from bench.case import Case, Contestant, Speedup, TimeLimit
from bench.cases.photos import photos_for, work_on, worker_counts
from bench.contestants.photo_work import BATCH_ROWS
from bench.contestants.s3_server import DELAY_MILLISECONDS, STRAGGLER_MILLISECONDS, STRAGGLER_SHARE
from bench.inputs import Inputs, Photos

_SERVER = (
    f"S3 is a minimal server on loopback that answers each request {DELAY_MILLISECONDS} ms late, "
    "without TLS unless a contestant's name says so."
)

_STRAGGLER_EPOCHS_FACTOR = 3
"""A run has to outlast several stragglers, or what was read ahead before it would hide them."""


def images(inputs: Inputs) -> Case:
    return _beside_local(inputs, photos_for(inputs), epochs=3, min_share=0.8)


def thumbnails(inputs: Inputs) -> Case:
    """Shows the cost of a request, which larger files hide."""
    return _beside_local(inputs, inputs.thumbnails(photos_for(inputs)), epochs=6, min_share=0.55)


def requests(inputs: Inputs) -> Case:
    large = photos_for(inputs)
    small = inputs.thumbnails(large)
    own, peers = [], []
    for size, photos in ("thumbnails", small), ("photos", large):
        for tls in False, True:
            name = f"{size} over TLS" if tls else size
            served = {**_served(inputs, photos), "tls": tls}
            own.append(
                Contestant(
                    f"Headrace, {name}", "headrace_s3.request_cpu_time", {**served, "epochs": 10}
                )
            )
            peers.append(
                Contestant(
                    f"S3 connector, {name}",
                    "connector_s3.request_cpu_time",
                    {**served, "epochs": 2},
                    variants=[{"threads": 64}, {"threads": 192}],
                    only_once=True,
                    optional=True,
                )
            )
    return Case(
        work=f"{small.describe()} or {large.describe()}, fetched in shuffled order with one "
        "request each and not decoded, after one epoch that is not timed. The time is CPU time, "
        "user and system, of the whole loading process and not of the server. Headrace's includes "
        f"making batches of {BATCH_ROWS}. {_SERVER}",
        unit="request",
        rows_per_epoch=large.count,
        contestants=[*own, *peers],
        targets=[TimeLimit(own[0], 0.15e-3)],
        as_time=True,
    )


def _served(inputs: Inputs, photos: Photos) -> dict[str, str]:
    return {"program": inputs.program("s3_endpoint"), "folder": str(photos.folder)}


def _beside_local(inputs: Inputs, photos: Photos, epochs: int, min_share: float) -> Case:
    served = {**_served(inputs, photos), "epochs": epochs}
    remote = Contestant("Headrace from S3", "headrace_s3.uncached", served)
    local = Contestant(
        "Headrace from disk",
        "headrace_photos.uncached",
        {"folder": str(photos.folder), "epochs": epochs},
    )
    tls = Contestant("Headrace from S3 over TLS", remote.function, {**served, "tls": True})
    straggling = Contestant(
        "Headrace from S3 with stragglers",
        remote.function,
        {**served, "stragglers": True, "epochs": _STRAGGLER_EPOCHS_FACTOR * epochs},
    )
    connector = Contestant(
        "DataLoader, S3 connector",
        "connector_s3.data_loader",
        {**served, "epochs": 2},
        variants=[
            {"workers": count, "threads": threads}
            for count in worker_counts(inputs)
            for threads in (32, 128)
        ],
        only_once=True,
        optional=True,
    )
    return Case(
        work=f"{work_on(photos)}, after one epoch that is not timed. Every epoch fetches every "
        f"file. {_SERVER} With stragglers, each request has a chance of {STRAGGLER_SHARE:.0%} to "
        f"wait {STRAGGLER_MILLISECONDS / 1e3:g} s more. The connector is Amazon's, for PyTorch, "
        "with torchvision's decoder and transforms.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[remote, local, tls, straggling, connector],
        targets=[Speedup(remote, local, min_share), Speedup(straggling, remote, 0.9)],
    )
