"""Every kind of image file gives the colours, grey levels and class numbers that Pillow gives."""

import io
import itertools
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import headrace as hr
from headrace import image
from image_files import bmp, bmp_rows, packed_rows, tiff
from passes import read_all
from sample_files import photo

pytestmark = pytest.mark.filterwarnings("ignore:Palette images with Transparency", "ignore:.*16")

HEIGHT, WIDTH = 45, 67
TABLE_NUMBERS = itertools.count()
PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
PNG_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
# Each pass's first row and column, and its steps down and across.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def decoded_all(paths, mode, *steps):
    """`mode` may also be "mask", which decodes each file as the mask of itself."""
    contents = [path.read_bytes() for path in paths]
    table = paths[0].with_name(f"{next(TABLE_NUMBERS)}.parquet")
    pq.write_table(pa.table({"image": contents, "mask": contents}), table)
    column, options = ("mask", {"masks": ["mask"]}) if mode == "mask" else ("image", {"mode": mode})
    return read_all(hr.read_parquet(table).decode_image("image", *steps, **options))[column]


def decoded(path, mode, *steps):
    return decoded_all([path], mode, *steps)[0]


def pillows(path):
    """What each mode should give. Pillow clips 16-bit grey, so that goes by the manual."""
    with Image.open(path) as picture:
        numbers = np.asarray(picture).astype(int)
        if picture.mode.startswith("I"):
            grey = numbers[None] >> (8 if numbers.max() > 255 else 0)
            return {
                "rgb": grey.repeat(3, 0),
                "gray": grey,
                "gray16": numbers[None],
                "mask": numbers,
            }
        expected = {
            "rgb": np.asarray(picture.convert("RGB")).transpose(2, 0, 1),
            "gray": np.asarray(picture.convert("L"))[None],
        }
        if picture.mode in ("1", "L", "P", "LA", "PA"):
            expected["mask"] = np.atleast_3d(numbers)[..., 0]
            expected["gray16"] = expected["gray"].astype(int) * 257
        return expected


def assert_as_in_pillow(folder, files):
    """`files` maps names to contents. They are decoded in each mode, whole and cropped."""
    for name, content in files.items():
        (folder / name).write_bytes(content)
    references = {folder / name: pillows(folder / name) for name in files}
    for mode in ("rgb", "gray", "gray16", "mask"):
        paths = [path for path in references if mode in references[path]]
        if not paths:
            continue
        wholes = decoded_all(paths, mode)
        crops = decoded_all(paths, mode, image.CenterCrop((9, 21)))
        for path, whole, crop in zip(paths, wholes, crops, strict=True):
            expected, case = references[path][mode], f"{path.name} as {mode}"
            top, left = (expected.shape[-2] - 9) // 2, (expected.shape[-1] - 21) // 2
            np.testing.assert_array_equal(whole, expected, case)
            np.testing.assert_array_equal(
                crop, expected[..., top : top + 9, left : left + 21], case
            )


def written(folder, content):
    (folder / "file").write_bytes(content)
    return folder / "file"


def noise(channels, bits=8, dtype=None):
    shape = HEIGHT, WIDTH, channels
    samples = np.random.default_rng(channels).integers(0, 2**bits, shape)
    return samples.astype(dtype or ("u1" if bits <= 8 else "u2"))


def in_modes(*modes):
    colour = photo(HEIGHT, WIDTH)
    special = {"P": colour.quantize(200), "I;16": Image.fromarray(noise(1, 16)[..., 0])}
    special |= {mode: with_four_channels(mode) for mode in ("RGBA", "CMYK")}
    return {mode: special.get(mode) or colour.convert(mode) for mode in modes}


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
    rows = b"".join(
        b"\0" + row.tobytes()
        for top, left, down, across in (ADAM7 if interlaced else [(0, 0, 1, 1)])
        for row in packed_rows(samples[top::down, left::across], depth)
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


def test_png_masks_of_flat_areas(tmp_path):
    blobs = np.asarray(photo(HEIGHT, WIDTH).resize((9, 7)).resize((301, 45), Image.Resampling.BOX))
    grey = Image.fromarray(blobs[..., 0] // 16).rotate(20)
    files = {"grey.png": saved(grey, "PNG"), "optimized.png": saved(grey, "PNG", optimize=True)}
    files |= {f"{bits}.png": saved(grey.quantize(2**bits), "PNG", bits=bits) for bits in (1, 4, 8)}
    assert_as_in_pillow(tmp_path, files)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_16_bit_grey_that_fits_a_byte_keeps_its_values(tmp_path, kind):
    levels = noise(1, dtype="u2")[..., 0]
    path = written(tmp_path, saved(Image.fromarray(levels), kind))
    np.testing.assert_array_equal(decoded(path, "gray")[0], levels)


def test_16_bit_colour_gives_grey_at_full_depth(tmp_path):
    samples = noise(3, 16)
    grey = decoded(written(tmp_path, tiff(samples, 2)), "gray16")[0]
    np.testing.assert_allclose(grey, samples @ [0.299, 0.587, 0.114], atol=1.5)


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM", "JPEG"])
def test_a_mask_in_true_colour_must_be_grey_everywhere(tmp_path, kind):
    mask = photo(HEIGHT, WIDTH).convert("L").convert("RGB")
    path = written(tmp_path, saved(mask, kind))
    np.testing.assert_array_equal(decoded(path, "mask"), pillows(path)["rgb"][0])
    mask.putpixel((WIDTH - 1, HEIGHT - 1), (255, 0, 0))
    with pytest.raises(hr.DataError, match="colours and not class numbers"):
        decoded(written(tmp_path, saved(mask, kind)), "mask", image.CenterCrop(3))


@pytest.mark.parametrize("kind", ["BMP", "GIF", "PPM"])
def test_simple_formats_as_pillow_saves_them(tmp_path, kind):
    modes = {"BMP": ("P", "RGBA"), "GIF": ("P",), "PPM": ("I;16",)}[kind]
    pictures = in_modes("1", "L", "RGB", *modes)
    assert_as_in_pillow(tmp_path, {mode: saved(pictures[mode], kind) for mode in pictures})


def test_tiff_compressions(tmp_path):
    pictures = in_modes("1", "L", "LA", "P", "PA", "I;16", "RGB", "RGBA", "CMYK")
    kinds = [*itertools.product(pictures, ("raw", "tiff_lzw"))]
    kinds += itertools.product(("1", "RGB"), ("packbits", "tiff_adobe_deflate"))
    kinds += itertools.product(("1",), ("group3", "group4", "tiff_ccitt"))
    kinds += itertools.product(("L", "RGB", "CMYK", "YCbCr"), ("jpeg",))
    kinds += [("YCbCr", "tiff_lzw")]
    pictures |= in_modes("YCbCr")
    files = {
        f"{mode}-{name}": saved(pictures[mode], "TIFF", compression=name, strip_size=2000)
        for mode, name in kinds
    }
    files["predicted"] = saved(pictures["I;16"], "TIFF", compression="tiff_lzw", tiffinfo={317: 2})
    files["low bit first"] = saved(pictures["1"], "TIFF", compression="group4", tiffinfo={266: 2})
    files["pages"] = saved(pictures["RGB"], "TIFF", save_all=True, append_images=[pictures["L"]])
    assert_as_in_pillow(tmp_path, files)


@pytest.mark.parametrize(
    "layout", [{}, {"order": ">", "tile": (16, 32)}, {"planar": True, "big": True}], ids=str
)
def test_tiff_samples(tmp_path, layout):
    files = {"grey16": tiff(noise(1, 16), 1, **layout)}
    for bits in (1, 2, 4, 8):
        colours = {320: np.random.default_rng(0).integers(0, 2**16, 3 << bits).tolist()}
        for photometric, tags in ((0, {}), (1, {}), (3, colours)):
            content = tiff(noise(1, bits), photometric, bits=bits, tags=tags, **layout)
            files[f"{photometric}-{bits}"] = content
    for bits in (8, 16):
        files[f"rgb{bits}"] = tiff(noise(3, bits), 2, **layout)
        files[f"cmyk{bits}"] = tiff(noise(4, bits), 5, **layout)
        for alpha in (1, 2):
            files[f"alpha{alpha}-{bits}"] = tiff(noise(4, bits), 2, tags={338: [alpha]}, **layout)
    if "order" not in layout:
        files["grey12"] = tiff(noise(1, 12), 1, bits=12, **layout)
        files["white16"] = tiff(noise(1, 16), 0, **layout)
    assert_as_in_pillow(tmp_path, files)


def test_tiff_is_always_turned_upright_and_only_once(tmp_path):
    files = {f"{turn}.tif": tiff(noise(3), 2, tags={274: [turn]}) for turn in range(1, 9)}
    files["bilevel.tif"] = tiff(noise(1, 1), 0, bits=1, tags={274: [6]})
    assert_as_in_pillow(tmp_path, files)
    dataset = hr.read_images([tmp_path / "6.tif"]).decode_image("image", exif_orientation=True)
    np.testing.assert_array_equal(read_all(dataset)["image"][0], pillows(tmp_path / "6.tif")["rgb"])


@pytest.mark.parametrize("dtype", ["i2", "i4", "u4", "i8"])
def test_tiff_of_other_integers_is_read_only_if_they_fit_16_bits(tmp_path, dtype):
    samples = noise(1, 15, dtype)
    path = written(tmp_path, tiff(samples, 1, order=">"))
    np.testing.assert_array_equal(decoded(path, "mask"), samples[..., 0])
    samples[-1, -1] = 65536 if dtype == "u4" else -1
    with pytest.raises(hr.DataError, match="outside 0 to 65535"):
        decoded(written(tmp_path, tiff(samples, 1)), "gray16", image.CenterCrop(3))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (tiff(noise(1, dtype="f4"), 1), "floating-point"),
        (tiff(noise(13, 16), 1, tags={338: [0] * 12}), "13 bands"),
        (tiff(noise(3), 8), "Lab colours"),
        (tiff(noise(3, 7, "i2"), 2), "signed"),
        (tiff(noise(1), 1, tile=(16, 16), tags={322: [65520], 323: [65520]}), "tiles of 65520"),
        (tiff(noise(1), 1, tags={256: [60000], 257: [60000], 278: [60000]}), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tiff_that_cannot_be_read_rightly_says_why(tmp_path, content, reason):
    with pytest.raises(hr.DataError, match=reason):
        decoded(written(tmp_path, content), "rgb")


def test_bmp_layouts(tmp_path):
    size, random = (HEIGHT, WIDTH), np.random.default_rng(0)
    files = {"top down": bmp((-HEIGHT, WIDTH), 24, bmp_rows(noise(3).reshape(HEIGHT, -1), 24))}
    for bits, (header, entry) in itertools.product((1, 4, 8), ((12, 3), (40, 4), (124, 4))):
        rows, table = bmp_rows(noise(1, bits)[..., 0], bits), random.bytes(entry << bits)
        files[f"{bits}-{header}"] = bmp(size, bits, rows, table=table, header_bytes=header)
    fields = [(16, 0xF800, 0x7E0, 0x1F, 0), (32, 0xFF0000, 0xFF00, 0xFF, 0)]
    fields += [(32, 0xFF000000, 0xFF0000, 0xFF00, 0)]
    for (bits, *masks), header in itertools.product(fields, (40, 108)):
        rows = bmp_rows(noise(bits // 8).reshape(HEIGHT, -1), bits)
        table = struct.pack("<4I", *masks)
        files[f"{bits}"] = bmp(size, bits, rows)
        files[f"{masks}-{header}"] = bmp(
            size, bits, rows, compression=3, table=table, header_bytes=header
        )
    for bits, compression in ((8, 1), (4, 2)):
        literal = b"\0\6" + random.bytes(6) if bits == 8 else b"\0\6" + random.bytes(4)
        row = b"\x15\x27" + literal + b"\0\2\5\0" + b"\x1e\x91" + b"\0\0"
        codes = row * 20 + b"\0\2\0\3" + row * (HEIGHT - 23) + b"\0\1"
        table = random.bytes(4 << bits)
        files[f"runs{bits}"] = bmp(size, bits, codes, compression=compression, table=table)
    assert_as_in_pillow(tmp_path, files)


def test_gif_gives_its_first_frame_on_its_canvas(tmp_path):
    first, second = (photo(HEIGHT - 6, WIDTH - 8, seed).quantize(60) for seed in (0, 1))
    files = {"animated": saved(first, "GIF", save_all=True, append_images=[second], comment="a")}
    for interlace, options in itertools.product((False, True), ({}, {"transparency": 5})):
        file = bytearray(saved(first, "GIF", interlace=interlace, **options))
        frame = file.index(b",\0\0\0\0" + struct.pack("<2H", *first.size))
        struct.pack_into("<2H", file, frame + 1, 4, 2)
        files[f"overhanging-{interlace}-{len(options)}"] = bytes(file)
        struct.pack_into("<2H", file, 6, WIDTH, HEIGHT)
        files[f"inset-{interlace}-{len(options)}"] = bytes(file)
    assert_as_in_pillow(tmp_path, files)


def test_pnm_as_text_and_with_any_largest_value(tmp_path):
    size = f" # a comment\n{WIDTH}\t{HEIGHT}#another\r\n"
    files = {"bits": f"P1{size}{''.join(map(str, noise(1, 1).flat))}".encode()}
    for (kind, channels), largest in itertools.product(((2, 1), (3, 3)), (6, 255, 1023, 65535)):
        samples = noise(channels, 16, int) % (largest + 1)
        text = " ".join(map(str, samples.flat))
        binary = samples.astype(">u2" if largest > 255 else "u1").tobytes()
        files[f"{kind}-{largest}"] = f"P{kind}{size}{largest}\n{text}".encode()
        files[f"{kind + 3}-{largest}"] = f"P{kind + 3}{size}{largest}\n".encode() + binary
    assert_as_in_pillow(tmp_path, files)
