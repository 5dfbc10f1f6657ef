"""From a split's files and text to cached arrays: the one way, for studies and for `predict`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from study.file.config import DataKeys
from trainables import encoders
from trainables.cache import cached_rows, digest
from trainables.data.pool import Split
from trainables.nn.pixels import stored_side, to_pixels
from trainables.text.ablations import SEEDED, other_classes
from trainables.text.class_text import TextChoice


class PixelView(NamedTuple):
    side: int
    augment: bool


def pixel_view(keys: DataKeys) -> PixelView:
    drawn = str(keys.kind).startswith("shapeworld")
    # A crop or a flip would change what is true of a drawn scene.
    augment = not drawn if keys.augment is None else keys.augment
    return PixelView(keys.pixels or (64 if drawn else 84), augment)


def image_encoding(keys: DataKeys) -> encoders.ImageEncoding:
    return encoders.ImageEncoding(
        keys.image_encoder,
        keys.image_size,
        keys.image_stage,
        keys.image_grid,
        keys.precision,
        keys.fast_jpeg,
        keys.tower_projection,
    )


def text_encoding(keys: DataKeys) -> encoders.TextEncoding:
    return encoders.TextEncoding(keys.text_encoder, keys.precision)


def text_choice(axes: Mapping[str, Any], keys: DataKeys, seed: int, described: bool) -> TextChoice:
    language, count = axes["language"], axes["descriptions"]
    return TextChoice(
        language,
        count if isinstance(count, int) else None,
        seed if language in SEEDED else 0,
        described,
        tuple(keys.template),
        keys.raw_names,
        tuple(keys.color_words or ()),
    )


def image_array(split: Split, keys: DataKeys, pixels: bool, progress: encoders.OnProgress) -> Path:
    """The split's features or, with `pixels`, its images as a backbone's stored input."""
    if not pixels:
        return encoders.image_features(split, image_encoding(keys), progress)
    pictures, side = split.pictures, stored_side(*pixel_view(keys))
    assert pictures is not None

    def blocks() -> Iterator[np.ndarray]:
        for index in range(len(pictures)):
            yield to_pixels(pictures.read(index), side)[None]
            progress("Reading images", index + 1, len(pictures))

    return cached_rows(digest(1, split.fingerprint, "pixels", side), len(pictures), blocks)


def class_text(
    split: Split, choice: TextChoice, keys: DataKeys, progress: encoders.OnProgress
) -> np.ndarray:
    """`[classes, T]`."""
    if split.text_features is None:
        return encoders.class_text_features(choice.texts(split), text_encoding(keys), progress)
    if choice.language == "shuffled_captions":
        return split.text_features[other_classes(len(split.classes), choice.seed)]
    return split.text_features
