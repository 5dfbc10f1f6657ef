"""From a file's bytes to upright pixels, whatever state its metadata is in."""

import io
import re
import sys
import threading
import warnings
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from trainables.data.images.levels import Levels, PixelRange, eight_bit, levels_of

# Pillow tries every format that it knows, whatever the extension, and some start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM", "HEIF")
_FULL_SIZE_PIXELS = 89_478_485
"""A larger image is read at a quarter of its width and height."""
_REDUCTION = 4
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_one_vast_image = threading.Lock()

pi_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS == _FULL_SIZE_PIXELS:  # Pillow's default, which phones have outgrown.
    Image.MAX_IMAGE_PIXELS = 300_000_000
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # About odd metadata.


class UnreadableImageError(Exception):
    """Its message completes "The image ... "."""


class Decoded(NamedTuple):
    image: Image.Image
    values: np.ndarray | None
    """The true values of a 16-bit, 32-bit or float image."""

    def levels(self) -> Levels | None:
        return None if self.values is None else levels_of(self.values)

    def rgb(self, pixel_range: PixelRange | None = None) -> Image.Image:
        """In 8 bits. What is transparent becomes white."""
        image = self.image
        if self.values is not None:
            image = Image.fromarray(eight_bit(self.values, pixel_range))
            if self.image.mode.startswith("RGB") and self.image.has_transparency_data:
                image.putalpha(self.image.convert("RGBA").getchannel("A"))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")


def decode(content: bytes, at_least: int | None = None) -> Decoded:
    """With `at_least`, a JPEG may come out smaller, though with no side below that."""
    reasons = []
    for attempt in _with_less_metadata(content):
        try:
            return _decode(attempt, at_least)
        except Image.DecompressionBombError:
            raise UnreadableImageError(
                f"is over the limit of {Image.MAX_IMAGE_PIXELS:,} pixels"
            ) from None
        except UnidentifiedImageError:
            reasons.append("it is in no format that can be read")
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise many kinds of error on bad bytes.
            reasons.append(" ".join(str(error).split()))
    raise UnreadableImageError(f"is damaged ({reasons[-1]})")


def upright(image: Image.Image) -> Decoded:
    """An image that is loaded already."""
    try:
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # A broken EXIF block says nothing of the pixels.
        turn = None
    image = image if turn is None else image.transpose(turn)
    deep = image.mode.startswith("I") or image.mode == "F"
    return Decoded(image, np.asarray(image) if deep else None)


def _decode(content: bytes, at_least: int | None) -> Decoded:
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    pixels = image.width * image.height
    if Image.MAX_IMAGE_PIXELS and pixels > Image.MAX_IMAGE_PIXELS:
        raise Image.DecompressionBombError
    if pixels <= _FULL_SIZE_PIXELS:
        if at_least:
            image.draft(None, (at_least, at_least))
        return _load(image, content)
    size = (max(image.width // _REDUCTION, 1), max(image.height // _REDUCTION, 1))
    if image.format in ("JPEG", "MPO"):
        image.draft(None, size)
        return _load(image, content)
    with _one_vast_image:
        whole, values = _load(image, content)
        size = (max(whole.width // _REDUCTION, 1), max(whole.height // _REDUCTION, 1))
        if values is None:
            return Decoded(whole.resize(size, Image.Resampling.BOX), None)
        values = values[::_REDUCTION, ::_REDUCTION].copy()
        return Decoded(whole.resize(values.shape[1::-1], Image.Resampling.NEAREST), values)


def _load(image: ImageFile.ImageFile, content: bytes) -> Decoded:
    low_bytes = [_other_byte(tile) for tile in image.tile]
    image.load()
    decoded = upright(image)
    if not low_bytes or None in low_bytes:
        return decoded
    # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it gives the low one.
    again = Image.open(io.BytesIO(content), formats=_FORMATS)
    again.tile = [tile for tile in low_bytes if tile]
    again.load()
    high, low = (np.asarray(half.image)[..., :3] for half in (decoded, upright(again)))
    return Decoded(decoded.image, high.astype(np.uint16) << 8 | low)


def _other_byte(tile: ImageFile._Tile) -> ImageFile._Tile | None:
    layout, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)
    if not re.fullmatch(r"RGB[AX]?;16[BLN]", str(layout)):
        return None
    order = sys.byteorder[0].upper() if layout[-1] == "N" else layout[-1]
    return tile._replace(args=(layout[:-1] + ("B" if order == "L" else "L"), *rest))


def _with_less_metadata(content: bytes) -> Iterator[bytes]:
    """The file; then with no metadata but its EXIF, which may turn it; then with none."""
    yield content
    for exif in (True, False):
        if content.startswith(b"\x89PNG"):
            yield b"".join(_png_chunks(content, exif))
        elif content.startswith(b"\xff\xd8"):
            yield b"".join(_jpeg_segments(content, exif))


def _png_chunks(content: bytes, exif: bool) -> Iterator[bytes]:
    yield content[: (at := 8)]
    while at < len(content):
        chunk = content[at : (at := at + 12 + int.from_bytes(content[at : at + 4]))]
        kind, whole = chunk[4:8], zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if kind[:1].isupper() or kind == b"tRNS" or (exif and whole and kind == b"eXIf"):
            yield chunk


def _jpeg_segments(content: bytes, exif: bool) -> Iterator[bytes]:
    yield content[: (at := 2)]
    while b"\xff\xe0" <= (marker := content[at : at + 2]) <= b"\xff\xef":
        segment = content[at : (at := at + 2 + int.from_bytes(content[at + 2 : at + 4]))]
        colour_space = marker in (b"\xff\xe0", b"\xff\xee")  # JFIF's and Adobe's.
        if colour_space or (exif and segment[4:8] == b"Exif"):
            yield segment
    yield content[at:]
