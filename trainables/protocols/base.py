"""What every protocol answers, and the arrays that it draws from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from trainables.data.pool import Split
from trainables.protocols.sampler import Draw
from trainables.protocols.splitting import SplitRule

SEARCH_SEED = 1_000_000
"""The seed of a search that serves all seeds, and of the episodes that choose checkpoints."""


@dataclass(frozen=True)
class SplitArrays:
    """One prepared split. The arrays may be read-only maps of shared memory."""

    images: np.ndarray
    """Float32 features `[images, F]`, or uint8 pixels `[images, side, side, 3]`."""
    members: np.ndarray
    offsets: np.ndarray
    """Class c's images are `members[offsets[c]:offsets[c + 1]]`."""
    queries: np.ndarray | None = None
    """As `Split.queries`."""
    text: np.ndarray | None = None
    """`[classes, T]`."""
    captions: np.ndarray | None = None
    """`[classes, descriptions, L]`. Beyond the training split, for `captions_at_test` alone."""
    image_captions: np.ndarray | None = None
    """As `TextChoice.image_captions`, with `language: per_image`."""
    word_vectors: np.ndarray | None = None


@dataclass(frozen=True)
class EpisodeSet:
    """A fixed set of episodes, any range of which can be drawn."""

    count: int
    draw: Callable[[np.ndarray], Draw]
    """The episodes with these indices."""
    queries: SplitArrays
    """Where the queries, and the classes' text, are."""
    support: SplitArrays
    origins: np.ndarray | None = None
    """As `Episodes.origins`."""
    shots: np.ndarray | None = None
    """Each class's number of support images, where they differ."""


@dataclass(frozen=True)
class Protocol(ABC):
    """One way to put methods to the test, at one size."""

    shots: int

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Part of every trial's key. Raise it when what is drawn, or how it is scored, changes."""
    default_shots: ClassVar[int] = 1
    binary: ClassVar[bool] = False
    """As `Task.binary`."""
    has_training_classes: ClassVar[bool] = True
    searches_each_seed: ClassVar[bool] = False
    """A search needs the seed's own support, so no search can serve all seeds."""
    keeps_predictions: ClassVar[bool] = False
    """Its test is of each image once, so a seed stores the label that it gave to each."""

    @classmethod
    @abstractmethod
    def split(cls, pool: Any, rule: SplitRule) -> dict[str, Split]:
        """`train`, `test` and any others."""

    @abstractmethod
    def check(self, splits: Mapping[str, Split], train_queries: int) -> str | None:
        """What these splits lack, if anything. A method that does not train has no queries."""

    def given(self, splits: Mapping[str, Split], seed: int, test: bool) -> dict[str, Split]:
        """What a trial is handed. Without `test`, no test split is among it."""
        return {name: split for name, split in splits.items() if test or not is_test(name)}

    @abstractmethod
    def ways(self, train_classes: int) -> int:
        """The classes of the episodes that a model is built for."""

    @abstractmethod
    def episodes(self, name: str, splits: Mapping[str, SplitArrays], seed: int) -> EpisodeSet:
        """Those of a validation or test split, for this seed."""

    def training_episodes(self, train: SplitArrays, seed: int, queries: int) -> EpisodeSet:
        """An endless stream."""
        raise NotImplementedError(f"The protocol {self.name} has no training episodes.")

    def training_classes(self, train: SplitArrays) -> list[np.ndarray]:
        """The images of each."""
        return np.split(train.members, train.offsets[1:-1])

    def captions_per_class(self, queries: int) -> int:
        """How many a training episode draws."""
        return self.shots + queries


def is_test(split: str) -> bool:
    return split.startswith("test")


def is_validation(split: str) -> bool:
    return split.startswith("val")
