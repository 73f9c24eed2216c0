"""JPEG files through ImageNet's training transform."""

from bench.case import Case, Contestant, Speedup
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.inputs import Inputs, Photos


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
    return Case(
        work=f"{work_on(photos)}. Nothing decoded is kept, and start-up is not timed.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[headrace, data_loader, ray, decode],
        targets=[Speedup(headrace, data_loader, 2)],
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
    return Case(
        work=f"{work_on(photos)}, with fresh crops in each epoch. Headrace and the last DataLoader "
        "decode every photo to full-size uint8 pixels before they are timed; the other DataLoader "
        "decodes in each epoch.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[headrace, data_loader, in_memory],
        targets=[Speedup(headrace, data_loader, 6), Speedup(headrace, in_memory, 2)],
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


def worker_counts(inputs: Inputs) -> list[int]:
    return [inputs.cores, inputs.cores + max(1, inputs.cores // 2)]
