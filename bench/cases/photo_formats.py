"""The photos and their training transform, from MDS, WebDataset and Parquet."""

from bench.case import Case, Contestant, Speedup
from bench.cases.photos import photos_for, work_on, worker_counts
from bench.inputs import Inputs

_EPOCHS = 2
_SHARDS_PER_CORE = 6
"""Shares out evenly among one or one and a half DataLoader workers a core."""


def against_folders_and_peers(inputs: Inputs) -> Case:
    photos = photos_for(inputs)
    shards = _SHARDS_PER_CORE * inputs.cores
    mds, tars, parquet = (
        {"folder": str(inputs.shards(photos, kind, shards)), "epochs": _EPOCHS}
        for kind in ("mds", "webdataset", "parquet")
    )
    files = {"folder": str(photos.folder), "epochs": _EPOCHS}
    folders = Contestant("Headrace, class folders", "headrace_photos.uncached", files)
    own_mds = Contestant("Headrace, MDS", "headrace_photos.mds", mds)
    own_tars = Contestant("Headrace, WebDataset", "headrace_photos.webdataset", tars)
    own_parquet = [
        Contestant(f"Headrace, Parquet, {name}", "headrace_photos.parquet", parquet | order)
        for name, order in (
            ("global shuffle of cached rows", {"shuffle": "global"}),
            ("window shuffle", {"shuffle": "window"}),
        )
    ]
    variants = [
        {"decoder": decoder, "workers": count}
        for decoder in ("torchvision", "pillow")
        for count in worker_counts(inputs)
    ]
    mosaic = Contestant("mosaicml-streaming", "mosaic_photos.data_loader", mds, variants)
    webdataset = Contestant("webdataset", "webdataset_photos.data_loader", tars, variants)
    formats = [own_mds, own_tars, *own_parquet]
    return Case(
        work=f"{work_on(photos)}, from about {shards} shards that each format's own package wrote. "
        "Nothing decoded is kept, and the first epoch is not timed. The global shuffle of Parquet "
        "keeps the encoded rows in the host cache; all others read the files in each epoch. "
        "Headrace shuffles MDS and WebDataset globally, and the peers by shards and a buffer.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[folders, *formats, mosaic, webdataset],
        targets=[
            *(Speedup(contestant, folders, 0.9) for contestant in formats),
            Speedup(own_mds, mosaic, 2),
            Speedup(own_tars, webdataset, 2),
        ],
    )
