"""Writes the kinds of TIFF and BMP file that Pillow reads but does not write."""

import itertools
import struct
import zlib

import numpy as np


def packed_rows(samples, bits):
    """Packs each row of `[height, count]` samples from the highest bit on, in whole bytes."""
    digits = samples[..., None] >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.reshape(len(samples), -1).astype("u1"), axis=1)


def tiff(samples, photometric, *, order="<", bits=0, tile=None, planar=False, big=False, tags=()):
    """A deflated file of `[height, width, channels]` samples, in strips of 7 rows or in tiles.

    `tags` maps the numbers of further tags to lists of 16-bit values.
    """
    height, width, channels = samples.shape
    down, across = tile or (7, width)
    if tile:
        samples = np.pad(samples, [(0, -height % down), (0, -width % across), (0, 0)])
    planes = np.split(samples, channels, axis=2) if planar else [samples]
    blocks = []
    for plane, top, left in itertools.product(
        planes, range(0, height, down), range(0, width, across)
    ):
        block = plane[top : top + down, left : left + across]
        rows = block.reshape(len(block), -1)
        rows = packed_rows(rows, bits) if bits else rows.astype(rows.dtype.newbyteorder(order))
        blocks.append(zlib.compress(rows.tobytes()))

    sizes = [len(block) for block in blocks]
    offsets = list(itertools.accumulate(sizes, initial=16))
    shorts = {256: [width], 257: [height], 259: [8], 262: [photometric], 277: [channels]}
    shorts |= {258: [bits or 8 * samples.itemsize] * channels, 284: [2 if planar else 1]}
    shorts |= {339: ["uif".index(samples.dtype.kind) + 1] * channels}
    shorts |= ({322: [across], 323: [down]} if tile else {278: [down]}) | dict(tags)
    longs = dict(zip((324, 325) if tile else (273, 279), (offsets[:-1], sizes), strict=True))

    word, word_bytes = ("Q", 8) if big else ("I", 4)
    entries = sorted((shorts | longs).items())
    directory = struct.pack(order + ("Q" if big else "H"), len(entries))
    values_at = offsets[-1] + len(directory) + len(entries) * (4 + 2 * word_bytes) + word_bytes
    values = b""
    for tag, numbers in entries:
        kind, letter = (4, "I") if tag in longs else (3, "H")
        content = struct.pack(f"{order}{len(numbers)}{letter}", *numbers)
        if len(content) > word_bytes:
            content, values = struct.pack(order + word, values_at + len(values)), values + content
        directory += struct.pack(f"{order}HH{word}{word_bytes}s", tag, kind, len(numbers), content)
    version = struct.pack(order + "3H", 43, 8, 0) if big else struct.pack(order + "H", 42)
    header = (b"II" if order == "<" else b"MM") + version + struct.pack(order + word, offsets[-1])
    return header.ljust(16, b"\0") + b"".join(blocks) + directory + bytes(word_bytes) + values


def bmp(size, bits, pixels, *, compression=0, table=b"", header_bytes=40):
    """`table` is the palette or the masks. A negative height puts the top row first."""
    height, width = size
    if header_bytes == 12:
        header = struct.pack("<I4H", 12, width, height, 1, bits)
    else:
        header = struct.pack("<IiiHHI20x", header_bytes, width, height, 1, bits, compression)
    if bits <= 8:
        header = header.ljust(header_bytes, b"\0")
    header = (header + table).ljust(header_bytes, b"\0")
    start = 14 + len(header)
    return b"BM" + struct.pack("<I4xI", start + len(pixels), start) + header + pixels


def bmp_rows(samples, bits):
    rows = packed_rows(samples, bits) if bits <= 8 else samples.view("u1")
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4)]).tobytes()
