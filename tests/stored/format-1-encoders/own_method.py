"""Prototypes whose text says which features matter: a class is compared through its own gate."""

from dataclasses import dataclass

from torch import Tensor, nn

from trainables.api import Episodes, Method, Task, TrainedSettings, bounded


@dataclass(frozen=True)
class GatedSettings(TrainedSettings):
    width: int = bounded(128, ge=1)


class GatedPrototypes(Method):
    label = "Gated prototypes"
    language = "always"
    Settings = GatedSettings
    search_space = {
        "lr": {"low": 1e-4, "high": 1e-2, "log": True},
        "scaling": {"choices": ["none", "center", "standard"]},
    }

    def __init__(self, settings: GatedSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.project = nn.Linear(task.image_shape[0], settings.width)
        self.gate = nn.Linear(task.text_width, settings.width)

    def embed(self, images: Tensor) -> Tensor:
        return self.project(images)

    def scores(self, episodes: Episodes) -> Tensor:
        prototypes = episodes.class_means(episodes.support)[:, None]  # [B, 1, N, width]
        gates = self.gate(episodes.text).softmax(-1)[:, None]  # [B, 1, N, width]
        queries = episodes.query[:, :, None]  # [B, Q, 1, width]
        return -(gates * (queries - prototypes).square()).sum(-1)  # [B, Q, N]
