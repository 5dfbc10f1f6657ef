"""MAML (Finn et al. 2017), as Jackson et al. 2022 run it on frozen features.

Three dense layers take a few gradient steps on each episode's support. Training learns the
initialisation from which those steps do best on the queries.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor, nn

from trainables.methods.base import Method, TrainedSettings, bounded
from trainables.nn.dense import Dense
from trainables.nn.inner_loop import Layer, adapted_scores, draw_masks
from trainables.task import Episodes, Task


@dataclass(frozen=True)
class MAMLSettings(TrainedSettings):
    lr: float = bounded(5e-4, gt=0)
    weight_decay: float = bounded(5e-4, ge=0)
    batch: int = bounded(4, ge=1)
    train_queries: int = bounded(32, ge=1)
    hidden: int = bounded(256, ge=1)
    width: int = bounded(64, ge=1)
    dropout: float = bounded(0.25, ge=0, lt=1)
    inner_lr: float = bounded(0.1, gt=0)
    inner_steps: int = bounded(5, ge=0)
    test_inner_steps: int = bounded(50, ge=0)
    first_order: bool = False


S = TypeVar("S", bound=MAMLSettings)


def shared(layer: nn.Linear, episodes: Episodes) -> Layer:
    """A layer as every episode's starting point."""
    batch = len(episodes.query)
    return layer.weight.T.expand(batch, -1, -1), layer.bias.expand(batch, 1, -1)


class AdaptedNetwork(Method[S]):
    """The body and the inner loop. A subclass says where the head starts."""

    Settings = MAMLSettings
    search_space = {
        "lr": {"low": 3e-5, "high": 3e-3, "log": True},
        "inner_lr": {"low": 0.01, "high": 0.3, "log": True},
        "scaling": {"choices": ["none", "center", "standard"]},
    }
    keeps_inputs = True
    capturable = True

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__(settings, task)
        self.first = Dense(task.image_shape[0], settings.hidden)
        self.second = Dense(settings.hidden, settings.width)

    @classmethod
    def defaults(cls, shots: int, binary: bool, pixels: bool) -> dict[str, Any]:
        return {"test_inner_steps": 50 if shots < 5 else 100}

    @property
    def head_penalty(self) -> float:
        return 0.0

    def initial_head(self, episodes: Episodes) -> Layer:
        raise NotImplementedError

    def embed(self, images: Tensor) -> Tensor:
        return self.first(images)

    def scores(self, episodes: Episodes) -> Tensor:
        settings = self.settings
        steps = settings.inner_steps if self.training else settings.test_inner_steps
        steps = steps if len(episodes.support_labels) else 0
        masks = None
        if self.training and settings.dropout:
            masks = draw_masks(episodes, [settings.hidden, settings.width], steps, settings.dropout)
        layers = [shared(self.second, episodes), self.initial_head(episodes)]
        return adapted_scores(
            episodes,
            layers,
            steps,
            settings.inner_lr,
            settings.first_order,
            masks,
            self.head_penalty,
        )


class MAML(AdaptedNetwork[MAMLSettings]):
    label = "MAML"
    any_ways = False

    def __init__(self, settings: MAMLSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.head = Dense(settings.width, task.ways)

    def initial_head(self, episodes: Episodes) -> Layer:
        return shared(self.head, episodes)
