"""Random splits of any size, for tests and benchmarks that must run with torch alone."""

import numpy as np

from trainables.protocols.base import SplitArrays
from trainables.text.vocabulary import END, PAD, SPECIAL, START


def vocabulary(size: int) -> tuple[str, ...]:
    return (*SPECIAL, *(f"w{number}" for number in range(size - len(SPECIAL))))


def random_split(
    seed: int,
    classes: int,
    images: int,
    width: int = 32,
    *,
    side: int | None = None,
    text_width: int = 0,
    words: int = 0,
    caption_words: int = 6,
    signal: float = 1.0,
) -> SplitArrays:
    """`images` per class: features `width` wide, or pixels if `side` is given.

    Images scatter around their class's centre, whose length is `signal`; text features are a
    linear map of it, the same in every split. Captions are drawn if `words`, the vocabulary's size,
    is given, and average `caption_words` long.
    """
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((classes, 8), dtype=np.float32)
    shared = np.random.default_rng(0).standard_normal((8, width + text_width), dtype=np.float32)
    means = signal * centres @ shared[:, :width] / 8**0.5
    stored: np.ndarray
    if side is None:
        stored = rng.standard_normal((classes, images, width), dtype=np.float32)
        stored += means[:, None]
    else:
        tint = (64 + 20 * means[:, None, None, None, :3]).clip(0, 127).astype(np.uint8)
        stored = rng.integers(0, 128, (classes, images, side, side, 3), dtype=np.uint8) + tint
    captions = None
    if words:
        places = np.arange(2 * caption_words + 2)
        ends = rng.integers(2, 2 * caption_words + 1, (classes, 20, 1))
        captions = rng.integers(len(SPECIAL), words, (classes, 20, len(places)))
        captions = np.where(places < ends, captions, np.where(places == ends, END, PAD))
        captions[..., 0] = START
    return SplitArrays(
        stored.reshape(classes * images, *stored.shape[2:]),
        members=np.arange(classes * images),
        offsets=np.arange(classes + 1) * images,
        text=centres @ shared[:, width:] / 8**0.5 if text_width else None,
        captions=captions,
    )
