"""What Python callers hand over (paths, PIL images, features, labels), as a pool."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from trainables.cache import digest
from trainables.data.descriptions import plain, read_descriptions
from trainables.data.features import FeatureRows
from trainables.data.images.arrays import ImageArrays
from trainables.data.images.decoding import upright
from trainables.data.images.files import ImageFiles
from trainables.data.images.levels import PixelRange, shared_range
from trainables.data.names import listed
from trainables.data.pool import Pictures, Pool, consecutive
from trainables.errors import InputError


def is_features(given: Any) -> bool:
    if getattr(given, "ndim", 1) > 1:
        return True
    return isinstance(given, Sequence) and len(given) > 0 and not _is_image(given[0])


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


def as_images(given: Any) -> list[Any]:
    """One image or many, as a list."""
    images = [given] if _is_image(given) else list(given)
    if not any(all(isinstance(i, kind) for i in images) for kind in (Image.Image, str | Path)):
        raise InputError("Give X as all paths, all PIL images, or an array [rows, width].")
    return images


def as_pictures(
    images: Sequence[Any], pixel_range: PixelRange | None
) -> tuple[Pictures, PixelRange | None]:
    """Also the scale of any 16-bit or float images, which is their own unless one is given."""
    if not images or not isinstance(images[0], Image.Image):
        files = ImageFiles.of([list(map(Path, images))] if images else [], pixel_range)
        return files, files.pixel_range
    for image in images:
        image.load()
    if pixel_range is None:
        pixel_range = shared_range(filter(None, (upright(image).levels() for image in images)))
    pixels = [np.asarray(upright(image).rgb(pixel_range)) for image in images]
    ids = [digest(hashlib.sha256(each.data).hexdigest(), each.shape) for each in pixels]
    return ImageArrays(pixels, ids), pixel_range


def labelled_pool(
    examples: Any, labels: Any, descriptions: Any, text: Any
) -> tuple[Pool, np.ndarray, list[str]]:
    """A pool numbered class by class; its classes' labels; and its images' names."""
    features = as_features(examples, "X") if is_features(examples) else None
    images = as_images(examples) if features is None else []
    count = len(images if features is None else features)
    labels = np.asarray(() if labels is None else labels)
    if labels.shape != (count,):
        raise InputError(f"y has shape {list(labels.shape)}. Give a label for each of {count}.")
    if count:
        classes, numbers = np.unique(labels, return_inverse=True)
    else:
        named = next((each for each in (text, descriptions) if isinstance(each, Mapping)), ())
        classes, numbers = np.array(sorted(named)), np.empty(0, np.int64)
    if not len(classes):
        raise InputError("There are no classes. Give examples, or descriptions by label.")
    order = np.argsort(numbers, kind="stable")
    pool = Pool(
        label="",
        classes=tuple(map(str, classes)),
        members=consecutive(np.bincount(numbers, minlength=len(classes)).tolist()),
        texts=_texts(descriptions, classes),
        text_features=None if text is None else _text_features(text, classes),
        described=descriptions is not None,
    )
    names = [f"X[{row}]" for row in order]
    if features is not None:
        return replace(pool, features=FeatureRows.of(features[order])), classes, names
    pictures, pixel_range = as_pictures([images[row] for row in order], None)
    if isinstance(pictures, ImageFiles):
        names = list(map(pictures.name, range(count)))
    return replace(pool, pictures=pictures, pixel_range=pixel_range), classes, names


def _is_image(given: Any) -> bool:
    return isinstance(given, str | Path | Image.Image)


def _by_label(given: Mapping[Any, Any], classes: np.ndarray, name: str) -> list[Any]:
    if missing := [str(label) for label in classes.tolist() if not len(given.get(label, ()))]:
        raise InputError(f"`{name}` has nothing for {listed(missing)}. Add each.")
    return [given[label] for label in classes.tolist()]


def _texts(descriptions: Any, classes: np.ndarray) -> tuple[tuple[str, ...], ...]:
    if descriptions is None:
        return ((),) * len(classes)
    if not isinstance(descriptions, Mapping):
        return read_descriptions(Path(descriptions), list(map(str, classes)))
    return tuple(
        tuple(
            plain(each, "descriptions") for each in ([texts] if isinstance(texts, str) else texts)
        )
        for texts in _by_label(descriptions, classes, "descriptions")
    )


def _text_features(text: Any, classes: np.ndarray) -> np.ndarray:
    rows = _by_label(text, classes, "text") if isinstance(text, Mapping) else text
    if len(features := as_features(rows, "text")) != len(classes):
        raise InputError(f"`text` has {len(features)} rows for {len(classes)} classes.")
    return features
