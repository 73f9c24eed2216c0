"""JPEG files through ImageNet's training transform."""

from bench.case import Case, Contestant, Speedup
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.inputs import Inputs


def training_transform(inputs: Inputs) -> Case:
    photos = inputs.photos((100 if inputs.quick else 1000) * inputs.cores)
    folder = {"folder": str(photos.folder)}
    headrace = Contestant("Headrace", "headrace_photos.uncached", {**folder, "epochs": 2})
    data_loader = Contestant(
        "DataLoader, torchvision v2",
        "torch_photos.data_loader",
        folder,
        variants=[
            {"decoder": "torchvision", "workers": inputs.cores},
            {"decoder": "torchvision", "workers": inputs.cores + max(1, inputs.cores // 2)},
            {"decoder": "pillow", "workers": inputs.cores},
        ],
    )
    ray = Contestant("Ray Data", "ray_photos.map_batches", {**folder, "decoder": "torchvision"})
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
        work=f"{photos.count:,} JPEG files ({photos.origin}), shuffled, through a random resized "
        f"crop to {SIZE}, a flip and normalisation, as float32 batches of {BATCH_ROWS}. Nothing "
        "decoded is kept, and start-up is not timed.",
        unit="images",
        rows_per_epoch=photos.count,
        contestants=[headrace, data_loader, ray, decode],
        targets=[Speedup(headrace, data_loader, 2)],
    )
