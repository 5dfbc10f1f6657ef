"""What callers hand over as images: paths, PIL images or rows of features."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from trainables.cache import digest
from trainables.data.images.arrays import ImageArrays
from trainables.data.images.decoding import upright
from trainables.data.images.files import ImageFiles
from trainables.data.images.levels import PixelRange, shared_range
from trainables.data.pool import Pictures
from trainables.errors import InputError

FILES_A_MEMO = 256
"""Files' hashes are remembered in groups, so that one changed file costs little."""

_IMAGE = str | Path | Image.Image


def as_features(given: Any, name: str) -> np.ndarray:
    try:
        rows = np.asarray(given).astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not paths, PIL images or rows of numbers ({error}).") from None
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(
            f"{name} has shape {list(rows.shape)}, and features are [rows, width]. Give pixels as "
            "PIL images."
        )
    if not (finite := np.isfinite(rows).all(1)).all():
        raise InputError(f"Row {finite.argmin()} of {name} is not finite.")
    return rows


def as_images(given: Any) -> np.ndarray | list[Any]:
    """Rows of features, or else a list, even of one image."""
    if getattr(given, "ndim", 1) > 1:
        return as_features(given, "X")
    images = [given] if isinstance(given, _IMAGE) else list(given)
    if images and not isinstance(images[0], _IMAGE):
        return as_features(images, "X")
    if not any(all(isinstance(i, kind) for i in images) for kind in (Image.Image, str | Path)):
        raise InputError("Give X as all paths, all PIL images, or an array [rows, width].")
    return images


def as_pictures(
    images: Sequence[Any], pixel_range: PixelRange | None
) -> tuple[Pictures, PixelRange | None]:
    """Also the scale of any 16-bit or float images, which is their own unless one is given."""
    if not images or not isinstance(images[0], Image.Image):
        files = ImageFiles.of(in_groups(list(map(Path, images))), pixel_range)
        return files, files.pixel_range
    for image in images:
        image.load()
    if pixel_range is None:
        pixel_range = shared_range(filter(None, (upright(image).levels() for image in images)))
    pixels = [np.asarray(upright(image).rgb(pixel_range)) for image in images]
    ids = [digest(hashlib.sha256(each.data).hexdigest(), each.shape) for each in pixels]
    return ImageArrays(pixels, ids), pixel_range


def in_groups(paths: Sequence[Path]) -> list[Sequence[Path]]:
    return [paths[start : start + FILES_A_MEMO] for start in range(0, len(paths), FILES_A_MEMO)]
