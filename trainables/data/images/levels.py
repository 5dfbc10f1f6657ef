"""Bringing 16-bit, 32-bit and float images to 8 bits, on one scale for a data set."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from trainables.errors import InputError

PixelRange = tuple[float, float]
"""The values that become black and white."""

_OUTLIERS = 1000
"""One value in so many, at each end, may be a hot or dead pixel."""


class Levels(NamedTuple):
    low: float
    high: float
    white: float
    """The top of its type's usual range: 65,535, or for floats 1 or 255."""


def levels_of(values: np.ndarray) -> Levels:
    white = _usual_white(values)
    # Beyond 1e30 lie the marks that maps use for "no data".
    known = values[np.abs(values) < 1e30] if values.dtype.kind == "f" else values.ravel()
    if not known.size:
        return Levels(np.inf, -np.inf, white)
    ends = [known.size // _OUTLIERS, known.size - 1 - known.size // _OUTLIERS]
    low, high = np.partition(known, ends)[ends].tolist()
    if low == high:  # Its few bright points are all that it shows.
        low, high = known.min(), known.max()
    return Levels(float(low), float(high), white)


def shared_range(images: Iterable[Levels]) -> PixelRange | None:
    """Their type's usual range if together they fill half of it; otherwise the range they use.

    None leaves each image on its type's usual range.
    """
    if not (filled := [levels for levels in images if levels.low <= levels.high]):
        return None
    whole = [levels for levels in filled if levels.white == 65535]
    floats = [levels for levels in filled if levels.white != 65535]
    if whole and floats:
        if all(_range_of(kind) == (0, kind[0].white) for kind in (whole, floats)):
            return None
        raise InputError(
            f"{len(whole)} images hold 16-bit or 32-bit whole numbers and {len(floats)} hold "
            "floats, so their units cannot be told. Save them all as one type."
        )
    return _range_of(filled)


def _range_of(images: Sequence[Levels]) -> PixelRange:
    low, high = min(each.low for each in images), max(each.high for each in images)
    white = max(each.white for each in images)
    fits = low >= 0 and high <= white
    return (0.0, white) if low == high or (fits and high - low >= white / 2) else (low, high)


def eight_bit(values: np.ndarray, pixel_range: PixelRange | None) -> np.ndarray:
    black, white = pixel_range or (0, _usual_white(values))
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = (values - np.float64(black)).astype(np.float32) * np.float32(255 / (white - black))
    return np.nan_to_num(scaled).round().clip(0, 255).astype(np.uint8)


def _usual_white(values: np.ndarray) -> float:
    if values.dtype.kind != "f":
        return 65535.0
    return 1.0 if values.max() <= 1 else 255.0
