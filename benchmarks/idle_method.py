"""A method that only waits, so that all the rest of a study's time is its machinery's."""

import time
from dataclasses import dataclass

from torch import Tensor

from trainables.api import Episodes, Method, Settings, Task


@dataclass(frozen=True)
class IdleSettings(Settings):
    seconds: float = 0.0
    knob: float = 0.5


class Idle(Method[IdleSettings]):
    Settings = IdleSettings
    search_space = {"knob": {"low": 0.0, "high": 1.0}}

    def __init__(self, settings: IdleSettings, task: Task) -> None:
        super().__init__(settings, task)
        time.sleep(settings.seconds)

    def scores(self, episodes: Episodes) -> Tensor:
        return episodes.query @ episodes.class_means(episodes.support).mT
