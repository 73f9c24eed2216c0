"""Images as separate objects of a slow S3, against the same files on local disk."""

from bench.case import Case, Contestant, Speedup
from bench.cases.photos import photos_for, work_on
from bench.inputs import Inputs, Photos

_DELAY_MILLISECONDS = 30


def images(inputs: Inputs) -> Case:
    return _beside_local(inputs, photos_for(inputs), epochs=3, min_share=0.8)


def thumbnails(inputs: Inputs) -> Case:
    """Has no target. It shows the cost of a request, which larger files hide."""
    return _beside_local(inputs, inputs.thumbnails(photos_for(inputs)), epochs=6, min_share=None)


def _beside_local(inputs: Inputs, photos: Photos, epochs: int, min_share: float | None) -> Case:
    arguments = {"folder": str(photos.folder), "epochs": epochs}
    endpoint = {"program": inputs.program("s3_endpoint"), "delay_milliseconds": _DELAY_MILLISECONDS}
    once = min_share is None
    remote = Contestant(
        "Headrace from S3", "headrace_s3.uncached", {**arguments, **endpoint}, only_once=once
    )
    local = Contestant("Headrace from disk", "headrace_photos.uncached", arguments, only_once=once)
    return Case(
        work=f"{work_on(photos)}, after one epoch that is not timed. Every epoch fetches every "
        f"file. S3 is a minimal server on loopback, without TLS, that answers each request "
        f"{_DELAY_MILLISECONDS} ms late.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[remote, local],
        targets=[] if min_share is None else [Speedup(remote, local, min_share)],
    )
