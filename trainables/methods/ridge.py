"""R2D2 (Bertinetto et al. 2019): ridge regression on the support, trained through its solution."""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor, nn

from trainables.methods.base import SCALINGS, Method, TrainedSettings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.nn.dense import Dense
from trainables.nn.kernels import excess
from trainables.nn.scaling import Scaling
from trainables.task import Episodes, Task


@dataclass(frozen=True)
class RidgeSettings(TrainedSettings):
    scaling: Scaling = "unit"
    lr: float = bounded(3e-4, gt=0)
    batch: int = bounded(4, ge=1)
    width: int = bounded(512, ge=1)
    dropout: float = bounded(0.2, ge=0, lt=1)
    """On the features, before the projection."""
    ridge: float = bounded(1.0, gt=0)
    """Where the learned ridge strength starts."""
    scale: float = bounded(10.0, gt=0)
    """Where the learned scale of the logits starts."""


class Ridge(Method[RidgeSettings]):
    """With projected support X and one-hot labels Y, a query q scores α·qXᵀ(XXᵀ + λI)⁻¹Y."""

    Settings = RidgeSettings
    search_space = {
        "lr": {"low": 3e-5, "high": 3e-3, "log": True},
        "dropout": {"low": 0.0, "high": 0.5},
        "scaling": SCALINGS,
    }
    label = "Ridge (R2D2)"

    def __init__(self, settings: RidgeSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.dropout = nn.Dropout(settings.dropout)
        self.projection = Dense(task.image_shape[0], settings.width)
        self.log_ridge = nn.Parameter(torch.tensor(log(settings.ridge)))
        self.log_scale = nn.Parameter(torch.tensor(log(settings.scale)))

    def embed(self, images: Tensor) -> Tensor:
        return self.projection(self.dropout(images))

    def adapt(self, episodes: Episodes) -> QueryScorer:
        support = episodes.support
        gram = support @ support.mT + (self.log_ridge.exp() * excess(episodes.balance())).diag()
        targets = episodes.targets().expand(len(support), -1, -1)
        # solve_ex neither waits on a GPU nor raises when training diverges.
        weights = support.mT @ torch.linalg.solve_ex(gram, targets).result
        return lambda query: self.log_scale.exp() * (query @ weights)
