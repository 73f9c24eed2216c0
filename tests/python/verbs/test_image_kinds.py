"""Every kind of image file gives the three channels that Pillow gives."""

import io
import itertools
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import headrace as hr
from headrace import image
from passes import read_all
from sample_files import photo

pytestmark = pytest.mark.filterwarnings("ignore:Palette images with Transparency")

HEIGHT, WIDTH = 45, 67
PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
PNG_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
# Each pass's first row and column, and its steps down and across.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def assert_as_in_pillow(folder, files):
    """`files` maps names to contents. They are decoded whole and cropped."""
    for name, content in files.items():
        (folder / name).write_bytes(content)
    dataset = hr.read_images(folder)
    wholes = read_all(dataset.decode_image("image"))["image"]
    crops = read_all(dataset.decode_image("image", image.CenterCrop((9, 21))))["image"]
    for name, whole, crop in zip(sorted(files), wholes, crops, strict=True):
        with Image.open(folder / name) as picture:
            expected = np.asarray(picture.convert("RGB")).transpose(2, 0, 1)
        np.testing.assert_array_equal(whole, expected, name)
        np.testing.assert_array_equal(crop, expected[:, 18:27, 23:44], name)


def with_four_channels(mode):
    bands = *photo(HEIGHT, WIDTH).split(), photo(HEIGHT, WIDTH, 1).getchannel(0)
    return Image.merge(mode, bands)


def png_chunk(kind, content):
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def random_png(colour, depth, interlaced, transparent):
    """Pillow writes neither interlaced files nor 16-bit colour."""
    random = np.random.default_rng(0)
    shape = HEIGHT, WIDTH, PNG_CHANNELS[colour]
    samples = random.integers(0, 2**depth, shape) >> random.integers(0, depth, shape)
    bits = (samples[..., None] >> np.arange(depth)[::-1] & 1).astype("u1")
    rows = b"".join(
        b"\0" + np.packbits(row).tobytes()
        for top, left, down, across in (ADAM7 if interlaced else [(0, 0, 1, 1)])
        for row in bits[top::down, left::across]
    )
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, colour, 0, 0, interlaced))]
    if colour == 3:
        chunks.append((b"PLTE", random.bytes(3 * 2**depth)))
    if transparent:
        chunks.append((b"tRNS", bytes(2 * PNG_CHANNELS[colour])))
    chunks += [(b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(itertools.starmap(png_chunk, chunks))


def test_jpeg_colour_spaces(tmp_path):
    colour, inks = photo(HEIGHT, WIDTH), with_four_channels("CMYK")
    files = {}
    for progressive, subsampling in itertools.product((False, True), (0, 2)):
        options = {"progressive": progressive, "subsampling": subsampling}
        cmyk = saved(inks, "JPEG", **options)
        transform = cmyk.index(b"Adobe") + 11
        kinds = {
            "grey": saved(colour.convert("L"), "JPEG", **options),
            "rgb": saved(colour, "JPEG", keep_rgb=True, progressive=progressive),
            "cmyk": cmyk,
            "ycck": cmyk[:transform] + b"\2" + cmyk[transform + 1 :],
            "unmarked-cmyk": cmyk.replace(b"Adobe", b"Other"),
        }
        files |= {f"{kind}-{progressive}-{subsampling}.jpg": kinds[kind] for kind in kinds}
    assert_as_in_pillow(tmp_path, files)


def test_every_jpeg_subsampling(tmp_path):
    cjpeg = Path(sys.executable).with_name("cjpeg")
    if not cjpeg.exists():
        pytest.skip("libjpeg-turbo's cjpeg is not installed")
    source = saved(photo(HEIGHT, WIDTH), "PPM")
    factors = [f"{h}x{v}" for h in range(1, 5) for v in range(1, 5) if h * v <= 8]
    factors += ["2x2,2x1,1x2", "1x1,2x2,2x2", "2x1,2x1,2x1"]
    files = {
        f"{factor} {mode}.jpg": subprocess.check_output(
            [cjpeg, "-sample", factor, mode], input=source
        )
        for factor in factors
        for mode in ("-baseline", "-progressive")
    }
    assert_as_in_pillow(tmp_path, files)


def test_every_png_depth_and_colour_type(tmp_path):
    files = {
        f"{colour}-{depth}-{interlaced}-{transparent}.png": random_png(
            colour, depth, interlaced, transparent
        )
        for colour, depths in PNG_DEPTHS.items()
        for depth, interlaced, transparent in itertools.product(depths, (0, 1), (0, 1))
        if colour < 4 or not transparent
    }
    assert_as_in_pillow(tmp_path, files)


def test_the_content_decides_the_format_and_alpha_is_dropped(tmp_path):
    picture = with_four_channels("RGBA")
    files = {
        "png.JPEG": saved(picture, "PNG"),
        "jpeg.Png": saved(picture.convert("RGB"), "JPEG"),
        "lossy.jpg": saved(picture, "WEBP"),
        "lossless.WEBP": saved(picture, "WEBP", lossless=True),
    }
    assert_as_in_pillow(tmp_path, files)
