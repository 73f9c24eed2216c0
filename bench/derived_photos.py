"""Masks and camera-sized photos, made from the photos that the benchmark has."""

import random
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageFilter

CAMERA_SIZE = (4000, 3000)
CAMERA_QUALITY = 92

_CLASSES, _BORDER = 21, 255
"""These are as in Pascal VOC, which also draws a border around each object."""
_PALETTE = random.Random(0).randbytes(3 * 256)


def write_scenes(photos: Sequence[Path], folder: Path) -> None:
    """Writes images/, masks/ with palettes, the same class numbers in grey-masks/, and an index."""
    for kind in ("images", "masks", "grey-masks"):
        (folder / kind).mkdir(parents=True)
    lines = ["image,mask"]
    for index, path in enumerate(photos):
        image, mask = f"images/{index:07}.jpg", f"masks/{index:07}.png"
        (folder / image).symlink_to(path.resolve())
        classes = _classes(path, random.Random(index))
        classes.save(folder / f"grey-{mask}")
        classes.putpalette(_PALETTE)
        classes.save(folder / mask)
        lines.append(f"{image},{mask}")
    (folder / "scenes.csv").write_text("\n".join(lines) + "\n")


def write_mosaics(photos: Sequence[Path], folder: Path, count: int) -> None:
    """Tiles photos at their own resolution. An enlarged one would have too few bytes to decode."""
    numbers = random.Random(0)
    width, height = CAMERA_SIZE
    folder.mkdir(parents=True)
    for index in range(count):
        mosaic, top = Image.new("RGB", CAMERA_SIZE), 0
        while top < height:
            left, lowest = 0, height
            while left < width:
                with Image.open(numbers.choice(photos)) as tile:
                    mosaic.paste(tile, (left, top))
                left, lowest = left + tile.width, min(lowest, tile.height)
            top += lowest
        mosaic.save(folder / f"{index:07}.jpg", quality=CAMERA_QUALITY)


def _classes(path: Path, numbers: random.Random) -> Image.Image:
    """The photo's large dark and bright areas are two objects, and the rest is background."""
    with Image.open(path) as photo:
        size = photo.size
        photo.draft("L", (32, 32))
        shades = photo.convert("L").resize((32, 32)).filter(ImageFilter.GaussianBlur(1.5))
    dark, bright = numbers.sample(range(1, _CLASSES), 2)
    by_shade = 70 * [dark] + 4 * [_BORDER] + 86 * [0] + 4 * [_BORDER] + 92 * [bright]
    shades.info.clear()  # A mask does not carry the photo's colour profile.
    return shades.resize(size, Image.Resampling.BICUBIC).point(by_shade)
