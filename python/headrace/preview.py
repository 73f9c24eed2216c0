"""What `Dataset.preview` returns. The engine draws the sheet, and Pillow letters and encodes it."""

import bisect
import contextlib
import functools
import io
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError

if TYPE_CHECKING:
    from PIL import Image, ImageDraw, ImageFont

    Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

# Pillow looks for these among the system's fonts. Its own font has only English letters.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "NotoSans-Regular.ttf")


class Preview:
    """A sheet of pictures. A notebook shows it if it is the last line of a cell.

    Attributes:
        image: The sheet as a Pillow image.
        ids: The numbers of the rows that it shows.
        captions: The texts on it, of which the sheet may have room for only the start.
    """

    def __init__(self, image: "Image.Image", ids: list[int], captions: list[str]) -> None:
        self.image = image
        self.ids = ids
        self.captions = captions

    def save(self, path: arguments.Path) -> None:
        """Writes a .png or .jpg file."""
        self.image.save(os.fsdecode(path), _format_of(path), quality=92, subsampling=0)

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.image.save(file, "PNG")
        return file.getvalue()

    def __repr__(self) -> str:
        width, height = self.image.size
        return f"<Preview of {len(self.ids)} rows, {width}x{height} pixels; save(path) writes it>"


def draw_preview(
    plan: _native.Dataset,
    path: arguments.Path | None,
    columns: str | Iterable[str] | None,
    font: arguments.Path | None,
    **given: Any,
) -> Preview:
    """`given` has fields of `SheetOptions`, where None stands for the default."""
    try:
        from PIL import Image, ImageDraw
    except ImportError as error:
        raise ArgumentError("preview needs Pillow: pip install 'headrace[preview]'") from error
    if path is not None:
        _format_of(path)
    options = _native.SheetOptions()
    for name, value in given.items():
        if value is not None:
            options.set(name, value)
    if columns is not None:
        options.columns = arguments.names("columns", columns)
    font_of_size = functools.cache(functools.partial(_load_font, font))
    font_of_size(12)  # A bad font is refused before any row is read.

    sheet = _native.draw_sheet(plan, options)
    image = Image.frombytes("RGB", sheet.size, sheet.rgb)
    pen = ImageDraw.Draw(image)
    captions = sheet.captions
    for caption in captions:
        _letter(pen, caption, font_of_size(caption.height * 3 // 4))
    preview = Preview(image, sheet.ids, [caption.text for caption in captions])
    if path is not None:
        preview.save(path)
    return preview


def _format_of(path: arguments.Path) -> str:
    name = os.fsdecode(arguments.path("preview's file", path))
    ending = os.path.splitext(name)[1].lower()
    if ending not in _FORMATS:
        raise ArgumentError(f"a preview is written to a .png or .jpg file, not {name!r}")
    return _FORMATS[ending]


def _load_font(chosen: arguments.Path | None, size: int) -> "Font":
    from PIL import ImageFont

    if chosen is not None:
        name = os.fsdecode(arguments.path("font", chosen))
        try:
            return ImageFont.truetype(name, size)
        except OSError as error:
            raise ArgumentError(f"cannot load the font {name!r}: {error}") from error
    for name in _SYSTEM_FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _letter(pen: "ImageDraw.ImageDraw", caption: _native.Caption, font: "Font") -> None:
    margin = 0 if caption.background is None else 2
    text = _shortened(caption.text, font, caption.width - 2 * margin)
    if caption.background is not None and text:
        right = caption.left + round(font.getlength(text)) + 2 * margin
        corners = (caption.left, caption.top, right - 1, caption.top + caption.height - 1)
        pen.rectangle(corners, tuple(caption.background))
    middle = (caption.left + margin, caption.top + caption.height // 2)
    pen.text(middle, text, tuple(caption.color), font, anchor="lm")


def _shortened(text: str, font: "Font", width: float) -> str:
    if font.getlength(text) <= width:
        return text
    fitting = bisect.bisect(
        range(len(text)), width, key=lambda end: font.getlength(text[:end] + "…")
    )
    return text[: fitting - 1] + "…" if fitting else ""
