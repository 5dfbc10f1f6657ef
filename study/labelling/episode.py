"""The one episode that labelling is, scored by the evaluator that scores a study's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from trainables.data.names import listed
from trainables.errors import InputError
from trainables.protocols.base import EpisodeSet, SplitArrays
from trainables.protocols.sampler import Draw
from trainables.task import Episodes
from trainables.training.evaluation import Evaluator
from trainables.training.feed import EpisodeBuilder
from trainables.training.model import Model

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Examples:
    """The support as arrays, class by class."""

    images: np.ndarray
    """Features or pixels, as in `SplitArrays`."""
    shots: np.ndarray
    text: np.ndarray | None

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self.shots)).repeat(self.shots)

    def only(self, kept: np.ndarray) -> "Examples":
        shots = np.bincount(self.labels[kept], minlength=len(self.shots))
        return replace(self, images=self.images[kept], shots=shots)

    def scores(self, model: Model, queries: np.ndarray) -> Tensor:
        """`[queries, classes]`."""
        return Evaluator(self._episode(queries), _CPU).scores(model)[0]

    def batch(self) -> Episodes:
        """As a method with no `embed` is given them, with no query."""
        support = torch.tensor(self.images)
        builder = EpisodeBuilder(self._episode(self.images[:0]), _CPU)
        return builder.build(torch.arange(len(self.shots))[None], (support, support[:0]), None)

    def _episode(self, queries: np.ndarray) -> EpisodeSet:
        def arrays(rows: np.ndarray) -> SplitArrays:
            return SplitArrays(rows, np.arange(len(rows)), np.array([0, len(rows)]), text=self.text)

        classes, support, query = (
            np.arange(len(part))[None] for part in (self.shots, self.images, queries)
        )
        draw = Draw(classes, support, query, 0 * query)
        known = arrays(self.images if len(self.images) else queries)
        return EpisodeSet(1, lambda _: draw, arrays(queries), known, shots=self.shots)


def check_shots(label: str, shots: Mapping[str, int], fewest: int, most: int | None) -> None:
    if few := [name for name, count in shots.items() if count < fewest]:
        raise InputError(
            f"{label} needs at least {fewest} example image(s) of each class in --support. "
            f"These have fewer: {listed(few)}."
        )
    if many := [name for name, count in shots.items() if most is not None and count > most]:
        raise InputError(
            f"{label} takes at most {most} example image(s) of each class. "
            f"These have more: {listed(many)}."
        )


def check_several(classes: Sequence[str], advice: str = "") -> None:
    if len(classes) < 2:
        raise InputError(
            f"There is only one class, {listed(classes)}. {advice or 'Give two or more'}."
        )
