"""`decode_image(exif_orientation=True)`, against Pillow's `exif_transpose`."""

import pickle
import shutil
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

import headrace as hr
from headrace import image
from passes import read_all
from sample_files import photo

STEPS = {
    "whole": [],
    "cropped": [image.RandomCrop((11, 20))],
    "padded": [image.RandomCrop(50, padding=6, padding_mode="reflect")],
    "training": [image.RandomResizedCrop(16), image.RandomHorizontalFlip()],
    "validation": [image.Resize(24), image.CenterCrop(20), image.Normalize([0.5], [0.2])],
}


def exif(orientation, order=">", kind="H"):
    """A TIFF directory with a width and then the orientation, as a SHORT or a LONG."""
    head = struct.pack(f"{order}2sHIH", b"MM" if order == ">" else b"II", 42, 8, 2)
    width = struct.pack(f"{order}HHII", 0x100, 4, 1, 6)
    entry = struct.pack(f"{order}HHI{kind}", 0x112, 3 if kind == "H" else 4, 1, orientation)
    return b"Exif\0\0" + head + width + entry.ljust(12, b"\0") + bytes(4)


def assert_turned_as_in_pillow(folder, steps=()):
    """Pillow's upright pixels go through the same steps, as PNG files without metadata."""
    upright = folder / ".upright"
    upright.mkdir()
    for number, path in enumerate(sorted(folder.glob("[!.]*"))):
        with Image.open(path) as picture:
            pixels = np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
        Image.fromarray(pixels).save(upright / f"{number:03}.png", compress_level=0)
    found = read_all(hr.read_images(folder).decode_image("image", *steps, exif_orientation=True))
    np.testing.assert_equal(found, read_all(hr.read_images(upright).decode_image("image", *steps)))


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_every_orientation_is_turned_before_the_steps(tmp_path, steps):
    picture = photo(45, 83)
    for orientation in range(1, 9):
        for ending in ("jpg", "png", "webp"):
            picture.save(tmp_path / f"{orientation}.{ending}", exif=exif(orientation))
    assert_turned_as_in_pillow(tmp_path, steps)


def test_each_way_to_state_an_orientation_is_understood(tmp_path):
    picture = photo(10, 14)
    picture.save(tmp_path / "little-endian.jpg", exif=exif(6, "<"))
    picture.save(tmp_path / "long.jpg", exif=exif(6, kind="I"))
    picture.save(tmp_path / "out of range.jpg", exif=exif(9))
    picture.save(tmp_path / "attribute.jpg", xmp=b'<a tiff:Orientation="6"/>')
    picture.save(tmp_path / "element.webp", xmp=b"<tiff:Orientation>8</tiff:Orientation>")
    picture.save(tmp_path / "both.jpg", exif=exif(3), xmp=b'<a tiff:Orientation="6"/>')
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<a tiff:Orientation="5"/>')
    picture.save(tmp_path / "text.png", pnginfo=text)

    late = tmp_path / "after the pixels.png"
    picture.save(late, exif=exif(7))
    content = late.read_bytes()
    start, end = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4
    late.write_bytes(content[:start] + content[end:-12] + content[start:end] + content[-12:])
    assert_turned_as_in_pillow(tmp_path)


def test_damaged_exif_means_no_turn(tmp_path):
    whole = exif(6)
    damaged = [whole[:length] for length in range(6, len(whole) - 4)]
    damaged += [whole.replace(b"MM", b"XX"), whole[:10] + b"\xff" * 4 + whole[14:]]
    for number, content in enumerate(damaged):
        photo(10, 14).save(tmp_path / f"{number}.jpg", exif=content)
    dataset = hr.read_images(tmp_path)
    found = read_all(dataset.decode_image("image", exif_orientation=True))
    np.testing.assert_equal(found, read_all(dataset.decode_image("image")))


def test_the_option_is_off_by_default_and_part_of_the_plan(tmp_path):
    photo(10, 14).save(tmp_path / "0.jpg", exif=exif(6))
    stored = hr.read_images(tmp_path).decode_image("image").cache()
    turned = hr.read_images(tmp_path).decode_image("image", exif_orientation=True).cache()
    datasets = stored, turned, pickle.loads(pickle.dumps(turned))
    shapes = [read_all(dataset)["image"][0].shape for dataset in datasets]
    assert shapes == [(3, 10, 14), (3, 14, 10), (3, 14, 10)]


@pytest.mark.parametrize("steps", ["whole", "cropped"])
def test_other_programs_files_are_turned(corpus, tmp_path, steps):
    for pattern in ("hopper_orientation_*", "exif.png", "flower.*"):
        for path in (corpus / "images" / "pillow").glob(pattern):
            shutil.copy(path, tmp_path)
    assert_turned_as_in_pillow(tmp_path, STEPS[steps])
