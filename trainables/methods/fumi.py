"""Fusion by Meta-Initialization (Jackson et al. 2022).

MAML, but a hypernetwork turns each class's text into that class's initial row of the head.
"""

from dataclasses import dataclass

from torch import nn

from trainables.methods.base import bounded
from trainables.methods.maml import MAML, AdaptedNetwork, MAMLSettings
from trainables.nn.dense import Dense
from trainables.nn.inner_loop import Layer
from trainables.task import Episodes, Task


@dataclass(frozen=True)
class FuMISettings(MAMLSettings):
    text_hidden: int = bounded(256, ge=1)


class FuMI(AdaptedNetwork[FuMISettings]):
    label = "FuMI"
    Settings = FuMISettings
    language = "always"
    counterpart = "maml"
    borrows_from = (MAML,)

    def __init__(self, settings: FuMISettings, task: Task) -> None:
        super().__init__(settings, task)
        self.hypernetwork = nn.Sequential(
            Dense(task.text_width, settings.text_hidden),
            nn.ReLU(),
            Dense(settings.text_hidden, settings.width + 1),
        )

    def initial_head(self, episodes: Episodes) -> Layer:
        weights, bias = self.hypernetwork(episodes.text).mT.split([self.settings.width, 1], dim=1)
        return weights, bias
