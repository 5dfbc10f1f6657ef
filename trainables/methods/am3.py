"""AM3 (Xing et al. 2019), as Jackson et al. 2022 run it.

A class's text gives a second prototype w = g(t), and a weight λ = sigmoid(h(w)). The prototype is
λ·image + (1 − λ)·w. With no shots, λ is 0.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from trainables.methods.base import SCALINGS, TrainingSplit, bounded
from trainables.methods.protonet import ProtoNet, ProtoNetSettings
from trainables.nn.dense import Dense
from trainables.nn.scaling import Scaler, Scaling
from trainables.task import Episodes, Task


@dataclass(frozen=True)
class AM3Settings(ProtoNetSettings):
    hidden: int = bounded(512, ge=1)
    dropout: float = bounded(0.2, ge=0, lt=1)
    text_scaling: Scaling = "standard"
    """As `scaling`, by statistics of the training classes' text."""


class AM3(ProtoNet[AM3Settings]):
    label = "AM3"
    Settings = AM3Settings
    search_space = {
        **ProtoNet.search_space,
        "dropout": {"low": 0.0, "high": 0.5},
        "text_scaling": SCALINGS,
    }
    language = "always"
    counterpart = "protonet"
    min_shots = 0

    def __init__(self, settings: AM3Settings, task: Task) -> None:
        super().__init__(settings, task)

        def network(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                Dense(inputs, settings.hidden),
                nn.ReLU(),
                nn.Dropout(settings.dropout),
                Dense(settings.hidden, outputs),
            )

        self.g = network(task.text_width, settings.width)
        self.h = network(settings.width, 1)
        self.text_scaler = Scaler(settings.text_scaling, task.text_width)

    def fit(self, train: TrainingSplit) -> None:
        assert train.text is not None
        self.text_scaler.fit_scaling(train.text)

    def prototypes(self, episodes: Episodes) -> Tensor:
        assert episodes.text is not None
        from_text = self.g(self.text_scaler.scaled(episodes.text))
        if not len(episodes.support_labels):
            return from_text
        has_images = episodes.targets().amax(0)[:, None]
        weight = self.h(from_text).sigmoid() * has_images
        return weight * super().prototypes(episodes) + (1 - weight) * from_text
