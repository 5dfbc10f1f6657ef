"""SimpleShot (Wang et al. 2019): the nearest class mean of centred, unit-length features."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import SCALINGS, Method, Settings, bounded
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

    def scores(self, episodes: Episodes) -> Tensor:
        query, means = episodes.query, episodes.class_means(episodes.support)
        if self.settings.distance == "cosine":
            query, means = normalize(query, dim=2), normalize(means, dim=2)
        # Minus the squared distance, but for the query's own length, which all classes share.
        return self.settings.scale * (2 * query @ means.mT - means.square().sum(2)[:, None])
