"""The training transform as torchvision does it fastest: on uint8 tensors, and to float last."""

from io import BytesIO

import torch
from PIL import Image
from torchvision import io
from torchvision.transforms import v2

from bench.contestants.photo_work import MEAN, RATIO, SCALE, SIZE, STD


def _decode_with_pillow(file: str | bytes) -> torch.Tensor:
    with Image.open(file if isinstance(file, str) else BytesIO(file)) as picture:
        rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
        pixels: torch.Tensor = v2.functional.pil_to_tensor(rgb)
    return pixels


def _decode_with_torchvision(file: str | bytes) -> torch.Tensor:
    source = file if isinstance(file, str) else torch.frombuffer(file, dtype=torch.uint8)
    pixels: torch.Tensor = io.decode_image(source, mode=io.ImageReadMode.RGB)
    return pixels


DECODERS = {"pillow": _decode_with_pillow, "torchvision": _decode_with_torchvision}
"""Each takes a path or a file's content."""

TRANSFORM = v2.Compose(
    [
        v2.RandomResizedCrop(SIZE, scale=SCALE, ratio=RATIO, antialias=True),
        # The steps below, and the stacking of a batch, are faster on planes than on pixels.
        torch.Tensor.contiguous,
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32),
        # This divides by 255 too, which saves a pass.
        v2.Normalize([255 * x for x in MEAN], [255 * x for x in STD], inplace=True),
    ]
)
