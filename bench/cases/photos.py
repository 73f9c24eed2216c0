"""JPEG files through ImageNet's training transform."""

from bench.case import AheadOfAll, Case, Contestant, Speedup
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.inputs import Inputs, Photos

_FFCV_QUALITY = 90
"""The default of its writer."""


def training_transform(inputs: Inputs) -> Case:
    photos = photos_for(inputs)
    folder = {"folder": str(photos.folder)}
    headrace = Contestant("Headrace", "headrace_photos.uncached", {**folder, "epochs": 2})
    data_loader = _data_loader(inputs, photos)
    ray = Contestant(
        "Ray Data", "ray_photos.map_batches", {**folder, "decoder": "torchvision"}, only_once=True
    )
    decode = Contestant(
        "libjpeg-turbo, only the crop's decode",
        "native.run",
        {
            "program": inputs.program("jpeg_crop_decode"),
            "arguments": [str(photos.folder), inputs.cores, 1],
            "counts": "images",
        },
    )
    peers = [data_loader, ray, *_optional_peers(inputs, photos)]
    return Case(
        work=f"{work_on(photos)}. Nothing decoded is kept, and start-up is not timed. Nor is the "
        "conversion to LitData's chunks, which hold the same JPEG files, or to FFCV's file, for "
        f"which it encodes them again at full size and quality {_FFCV_QUALITY}. FFCV's batches are "
        "channels-last. libjpeg-turbo alone reads no file, and resizes nothing.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[headrace, *peers, decode],
        targets=[
            Speedup(headrace, data_loader, 2),
            AheadOfAll(headrace, peers),
            Speedup(headrace, decode, 0.85),
        ],
    )


def cached(inputs: Inputs) -> Case:
    photos = photos_for(inputs)
    folder = {"folder": str(photos.folder)}
    headrace = Contestant("Headrace, cached", "headrace_photos.cached", {**folder, "epochs": 5})
    data_loader = _data_loader(inputs, photos)
    in_memory = Contestant(
        "DataLoader over decoded tensors",
        "torch_photos.decoded_in_memory",
        {**folder, "epochs": 2},
        variants=[{"workers": workers} for workers in (0, *worker_counts(inputs))],
    )
    writing = Contestant(
        "writing the output alone",
        "output_fill.fill",
        {"rows": 10 * photos.count},
        variants=[{"memset": False}, {"memset": True}],
    )
    return Case(
        work=f"{work_on(photos)}, with fresh crops in each epoch. Headrace and the last DataLoader "
        "decode every photo to full-size uint8 pixels before they are timed; the other DataLoader "
        "decodes in each epoch. Writing the output is a limit: all cores fill batches with a "
        "constant.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[headrace, data_loader, in_memory, writing],
        targets=[Speedup(headrace, data_loader, 10), Speedup(headrace, in_memory, 2)],
    )


def photos_for(inputs: Inputs) -> Photos:
    return inputs.photos((100 if inputs.quick else 1000) * inputs.cores)


def work_on(photos: Photos) -> str:
    return (
        f"{photos.describe()}, shuffled, through a random resized crop to {SIZE}, a flip and "
        f"normalisation, as float32 batches of {BATCH_ROWS}"
    )


def _data_loader(inputs: Inputs, photos: Photos) -> Contestant:
    return Contestant(
        "DataLoader, torchvision v2",
        "torch_photos.data_loader",
        {"folder": str(photos.folder)},
        variants=[
            *({"decoder": "torchvision", "workers": count} for count in worker_counts(inputs)),
            {"decoder": "pillow", "workers": inputs.cores},
        ],
    )


def _optional_peers(inputs: Inputs, photos: Photos) -> list[Contestant]:
    files = {"folder": str(photos.folder), "epochs": 2}
    threads = [{"threads": count} for count in worker_counts(inputs)]

    def converted(kind: str) -> dict[str, str]:
        place = inputs.work_dir / f"{kind}-of-{photos.folder.name}"
        return {"folder": str(photos.folder), "converted": str(place)}

    ffcv = {**files, **converted(f"ffcv-{_FFCV_QUALITY}"), "quality": _FFCV_QUALITY}
    return [
        Contestant("DALI on CPU", "dali_photos.pipeline", files, threads, optional=True),
        Contestant("SPDL", "spdl_photos.pipeline", {**files, "epochs": 1}, threads, optional=True),
        Contestant(
            "LitData",
            "litdata_photos.data_loader",
            converted("litdata"),
            variants=[{"workers": inputs.cores}],
            only_once=True,
            optional=True,
        ),
        Contestant("FFCV", "ffcv_photos.loader", ffcv, [{"threads": inputs.cores}], optional=True),
    ]


def worker_counts(inputs: Inputs) -> list[int]:
    return [inputs.cores, inputs.cores + max(1, inputs.cores // 2)]
