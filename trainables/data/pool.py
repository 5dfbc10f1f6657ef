"""What every reader returns: splits of classes, with their images still unread.

Reading a data set is cheap. It loads no encoder and, once its hashes are remembered, no image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image


class Pictures(Protocol):
    def __len__(self) -> int: ...

    def read(self, index: int) -> "Image":
        """One upright RGB image."""


class Features(Protocol):
    """Image features that come with the data set."""

    def __len__(self) -> int: ...

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 `[rows, width]` blocks that together give every image, in order."""


@dataclass(frozen=True)
class Split:
    """Classes and their images. Images are numbered from 0 within the split.

    In a binary data set a class is a concept, and its members are all the split's scenes that
    satisfy it. Where `queries` is given the tasks are fixed instead: a class is one task, and its
    members are that task's support scenes.
    """

    classes: tuple[str, ...]
    members: tuple[np.ndarray, ...]
    """For each class, its images' numbers."""
    texts: tuple[tuple[str, ...], ...]
    """For each class, its descriptions, so ordered that D descriptions are the first D."""
    fingerprint: str
    """A hash of the images' content, `members` and `queries`; of no path and no text."""
    pictures: Pictures | None = None
    features: Features | None = None
    queries: np.ndarray | None = None
    """`[classes, 2]`: each fixed task's query image, and 1 if that satisfies the concept."""


@dataclass(frozen=True)
class Dataset:
    label: str
    """What tables call it."""
    splits: dict[str, Split]
    """`train`, `val` and `test`, and any further `val_*` and `test_*`."""
    binary: bool = False
    """True where a task is one concept and a yes-or-no query, not a choice among N classes."""
    generated: bool = False
