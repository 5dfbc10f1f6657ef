"""What callers hand over as images (paths, PIL images or rows of features) and as labels."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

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
        rows = check_array(given, dtype=np.float32, ensure_all_finite=False, allow_nd=True)
    except ValueError as error:
        reason = f"{str(error).splitlines()[0][:200]} Reshape your data"
        raise InputError(f"{name}: {reason} as paths, PIL images or [rows, width].") from None
    if rows.ndim != 2:
        raise InputError(
            f"{name} has shape {list(rows.shape)}, and features are [rows, width]. Give pixels as "
            "PIL images."
        )
    if not (finite := np.isfinite(np.einsum("ij,ij->i", rows, rows))).all():
        raise InputError(
            f"Row {finite.argmin()} of {name} is not finite: it holds NaN or inf, or its length "
            "overflows."
        )
    return np.ascontiguousarray(rows)


def as_labels(given: Any, count: int) -> np.ndarray:
    if given is None and count:
        raise InputError("This requires y to be passed, but the target y is None. Give labels.")
    labels = np.asarray(() if given is None else given)
    if labels.shape == (count, 1):
        labels = column_or_1d(labels, warn=True)
    if labels.shape != (count,):
        raise InputError(f"y has shape {list(labels.shape)}. Give a label for each of {count}.")
    # Among strings, NumPy would turn NaN into "nan".
    if (missing := pd.isna(np.asarray(given, object) if count else labels).ravel()).any():
        raise InputError(f"y[{missing.argmax()}] is NaN or None. Leave unlabelled images out.")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError("Unknown label type: y is continuous. Give whole numbers or names.")
    return labels


def as_images(given: Any) -> np.ndarray | list[Any]:
    """Rows of features, or else a list, even of one image."""
    if issparse(given) or (hasattr(given, "__array__") and np.asarray(given).ndim > 1):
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
