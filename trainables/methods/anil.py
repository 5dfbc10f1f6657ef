"""ANIL (Raghu et al. 2020): MAML's network, with only the head adapted to each episode."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from trainables.methods.base import Method
from trainables.methods.maml import MAML, MAMLSettings
from trainables.nn.dense import Dense
from trainables.nn.inner_loop import adapted_scores
from trainables.task import Episodes, Task


class ANIL(Method[MAMLSettings]):
    label = "ANIL"
    Settings = MAMLSettings
    # The head alone must move as far as MAML's whole network, so it may need longer steps.
    search_space = {**MAML.search_space, "inner_lr": {"low": 0.01, "high": 1.0, "log": True}}
    borrows_from = (MAML,)
    any_ways = False
    capturable = True

    def __init__(self, settings: MAMLSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.body = nn.Sequential(
            Dense(task.image_shape[0], settings.hidden),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            Dense(settings.hidden, settings.width),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
        )
        self.head = Dense(settings.width, task.ways)

    @classmethod
    def defaults(cls, shots: int, binary: bool, pixels: bool) -> dict[str, Any]:
        return MAML.defaults(shots, binary, pixels) | {"inner_lr": 0.3}

    def embed(self, images: Tensor) -> Tensor:
        return self.body(images)

    def scores(self, episodes: Episodes) -> Tensor:
        settings = self.settings
        head_only = replace(
            episodes,
            support=self.head(episodes.support),
            query=self.head(episodes.query),
            # The head's update is built from these, and to first order it is a constant.
            support_inputs=episodes.support.detach() if settings.first_order else episodes.support,
            query_inputs=episodes.query,
        )
        steps = settings.inner_steps if self.training else settings.test_inner_steps
        return adapted_scores(head_only, [], steps, settings.inner_lr, settings.first_order)
