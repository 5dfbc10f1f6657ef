"""From a file's bytes to upright pixels."""

import io
import re
import sys
import threading
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pi_heif
from PIL import Image, ImageFile, ImageOps, PngImagePlugin, UnidentifiedImageError

from trainables.data.images.levels import Levels, PixelRange, eight_bit, levels_of

# Pillow tries every format that it knows, whatever the extension, and some start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM", "HEIF")
_FULL_SIZE_PIXELS = 89_478_485
"""A larger image is read at a quarter of its width and height."""
_REDUCTION = 4
_one_vast_image = threading.Lock()

pi_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS == _FULL_SIZE_PIXELS:  # Pillow's default, which phones have outgrown.
    Image.MAX_IMAGE_PIXELS = 300_000_000
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Colour profiles can be large.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # About odd metadata.


class UnreadableImageError(Exception):
    """Its message completes "The image ... "."""


class DecodedImage(NamedTuple):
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


def decode(content: bytes, at_least: int | None = None) -> DecodedImage:
    """With `at_least`, a JPEG may come out smaller, though with no side below that."""
    try:
        return _decode(content, at_least)
    except Image.DecompressionBombError:
        fault = f"is over the limit of {Image.MAX_IMAGE_PIXELS:,} pixels"
    except UnidentifiedImageError:
        fault = "is damaged (it is in no format that can be read)"
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds of error on bad bytes.
        fault = f"is damaged ({' '.join(str(error).split())})"
    raise UnreadableImageError(fault)


def upright(image: Image.Image, in_place: bool = False) -> DecodedImage:
    """An image that is loaded already."""
    image = image if in_place else image.copy()
    with suppress(Exception):  # A broken EXIF block says nothing of the pixels.
        ImageOps.exif_transpose(image, in_place=True)
    deep = image.mode.startswith("I") or image.mode == "F"
    return DecodedImage(image, np.asarray(image) if deep else None)


def _decode(content: bytes, at_least: int | None) -> DecodedImage:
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
            return DecodedImage(whole.resize(size, Image.Resampling.BOX), None)
        values = values[::_REDUCTION, ::_REDUCTION].copy()
        return DecodedImage(whole.resize(values.shape[1::-1], Image.Resampling.NEAREST), values)


def _load(image: ImageFile.ImageFile, content: bytes) -> DecodedImage:
    low_bytes = [_other_byte(tile) for tile in image.tile]
    image.load()
    decoded = upright(image, in_place=True)
    if not low_bytes or None in low_bytes:
        return decoded
    # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it gives the low one.
    again = Image.open(io.BytesIO(content), formats=_FORMATS)
    again.tile = [tile for tile in low_bytes if tile]
    again.load()
    high, low = (np.asarray(half.image)[..., :3] for half in (decoded, upright(again)))
    return DecodedImage(decoded.image, high.astype(np.uint16) << 8 | low)


def _other_byte(tile: ImageFile._Tile) -> ImageFile._Tile | None:
    layout, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)
    if not re.fullmatch(r"RGB[AX]?;16[BLN]", str(layout)):
        return None
    order = sys.byteorder[0].upper() if layout[-1] == "N" else layout[-1]
    return tile._replace(args=(layout[:-1] + ("B" if order == "L" else "L"), *rest))
