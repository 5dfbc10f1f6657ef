"""SimpleShot (Wang et al. 2019): the nearest class mean of centred, unit-length features."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch import nn
from torch.nn.functional import normalize

from trainables.methods.base import SCALINGS, Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.nn.scaling import Scaling
from trainables.task import Episodes


@dataclass(frozen=True)
class SimpleShotSettings(Settings):
    scaling: Scaling = "unit"
    distance: Literal["euclidean", "cosine"] = "euclidean"
    scale: float = bounded(10.0, gt=0)
    """It multiplies the logits, so it changes probabilities and no label."""


class SimpleShot(Method[SimpleShotSettings]):
    Settings = SimpleShotSettings
    search_space = {"scaling": SCALINGS, "distance": {"choices": ["euclidean", "cosine"]}}
    label = "SimpleShot"

    def adapt(self, episodes: Episodes) -> QueryScorer:
        unit = partial(normalize, dim=2) if self.settings.distance == "cosine" else nn.Identity()
        means, scale = unit(episodes.class_means(episodes.support)), self.settings.scale
        # Minus the squared distance, but for the query's own length, which all classes share.
        lengths = means.square().sum(2)[:, None]
        return lambda query: scale * (2 * unit(query) @ means.mT - lengths)
