"""What a trial is asked to do, and what it gives back. Plain values only."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from trainables.methods.registry import MethodSource

SEARCH_SEED = 1_000_000
"""The seed of every search trial, and of every trial's validation episodes."""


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
    """`[classes, descriptions, L]`; the training split only."""
    word_vectors: np.ndarray | None = None


@dataclass(frozen=True)
class TrialSpec:
    method: MethodSource
    settings: dict[str, Any]
    seed: int = 0
    ways: int = 5
    shots: int = 1
    queries: int = 20
    val_episodes: int = 200
    test_episodes: int = 1000
    binary: bool = False
    side: int = 84
    """Of the pixels that a backbone sees."""
    augment: bool = False
    vocabulary: tuple[str, ...] = ()
    steps: int = 1200
    eval_every: int = 200
    select: Literal["accuracy", "loss"] = "accuracy"
    patience: int | None = None
    precision: Literal["float32", "bfloat16"] = "float32"
    thresholds: dict[int, float] = field(default_factory=dict)
    """The trial is pruned at a step where its best validation accuracy is below this."""
    cuda_graph: bool = True
    checkpoint_seconds: float = 60.0


@dataclass(frozen=True)
class Validation:
    step: int
    train_loss: float | None
    val_loss: float
    val_accuracy: float


@dataclass(frozen=True)
class Evaluation:
    loss: float
    classes: np.ndarray
    """`[episodes, ways]`."""
    class_accuracy: np.ndarray
    """`[episodes, ways]`."""

    @property
    def accuracy(self) -> np.ndarray:
        """`[episodes]`."""
        return self.class_accuracy.mean(1)


@dataclass(frozen=True)
class Description:
    """What a decoder said of one validation class, given these images."""

    class_number: int
    images: list[int]
    text: str


@dataclass(frozen=True)
class Progress:
    curve: list[Validation]
    checkpoint: bytes | None


@dataclass(frozen=True)
class Outcome:
    status: Literal["complete", "pruned", "diverged", "crashed"]
    reason: str | None = None
    curve: list[Validation] = field(default_factory=list)
    best: Validation | None = None
    test: dict[str, Evaluation] = field(default_factory=dict)
    weights: bytes | None = None
    descriptions: list[Description] = field(default_factory=list)
    task: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
