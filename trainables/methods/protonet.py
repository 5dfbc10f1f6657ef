"""Prototypical networks (Snell et al. 2017), as Jackson et al. 2022 run them on frozen features.

A class's prototype is the mean of its projected support images, and a query's score is minus its
squared distance from that.

Training projects no query: -|Wq + b - p|² is 2q·Wᵀp + 2b·p - |p|², less a term that all classes
share and so the loss ignores. There are far fewer prototypes than queries.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor

from trainables.methods.base import SCALINGS, Method, TrainedSettings, bounded
from trainables.nn.dense import Dense, linear
from trainables.task import Episodes, Task


@dataclass(frozen=True)
class ProtoNetSettings(TrainedSettings):
    weight_decay: float = bounded(5e-4, ge=0)
    width: int = bounded(512, ge=1)


S = TypeVar("S", bound=ProtoNetSettings)


class ProtoNet(Method[S]):
    label = "ProtoNet"
    Settings = ProtoNetSettings
    search_space = {
        "lr": {"low": 3e-5, "high": 3e-3, "log": True},
        "weight_decay": {"low": 1e-5, "high": 1e-2, "log": True},
        "scaling": SCALINGS,
    }
    capturable = True

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__(settings, task)
        self.project = Dense(task.image_shape[0], settings.width)

    @classmethod
    def defaults(cls, shots: int, binary: bool, pixels: bool) -> dict[str, Any]:
        batch = 5 if shots < 3 else 3 if shots < 5 else 2 if shots < 10 else 1
        return {"batch": batch, "train_queries": 10 if shots < 3 else 8}

    def embed(self, images: Tensor) -> Tensor:
        return images if self.training else self.project(images)

    def prototypes(self, episodes: Episodes) -> Tensor:
        """`[B, N, width]`."""
        means = episodes.class_means(episodes.support)
        return self.project(means) if self.training else means

    def scores(self, episodes: Episodes) -> Tensor:
        query, prototypes = episodes.query, self.prototypes(episodes)
        if self.training:
            offsets = (prototypes * (2 * self.project.bias - prototypes)).sum(-1)[:, None]
            return offsets.baddbmm(query, linear(prototypes, self.project.weight.T).mT, alpha=2)
        lengths = query.norm(dim=-1).square()[:, :, None] + prototypes.square().sum(-1)[:, None]
        return (-lengths).baddbmm(query, prototypes.mT, alpha=2)
