"""Images that are held in memory as their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from trainables.data.pool import Pictures


@dataclass(frozen=True)
class ImageArrays(Pictures):
    pixels: Sequence[np.ndarray]
    """Each is uint8 `[height, width, 3]`."""
    ids: Sequence[str]

    def __len__(self) -> int:
        return len(self.ids)

    def read(self, index: int, at_least: int | None = None) -> Image.Image:
        return Image.fromarray(self.pixels[index])

    def take(self, rows: np.ndarray) -> "ImageArrays":
        return ImageArrays([self.pixels[row] for row in rows], [self.ids[row] for row in rows])

    def detached(self) -> "ImageArrays":
        return self

    def content_ids(self) -> Sequence[str]:
        return self.ids

    def name(self, index: int) -> str:
        return f"image {index}"
