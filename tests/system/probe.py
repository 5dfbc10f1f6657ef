"""A user's method that shows where it runs, and pauses mid-trial while told to."""

import os
import platform
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from trainables.api import Method, TrainedSettings

SIGNALS = Path(os.environ["PROBE_SIGNALS"])
PAUSE_AT_STEP = 5


@dataclass(frozen=True)
class ProbeSettings(TrainedSettings):
    train_queries: int = 2


class Probe(Method):
    Settings = ProbeSettings

    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.project = nn.Sequential(nn.Dropout(0.2), nn.Linear(task.image_shape[0], 4))
        self.steps = 0

    def embed(self, images):
        return self.project(images)

    def scores(self, episodes):
        return episodes.query @ episodes.class_means(episodes.support).mT

    def loss(self, episodes):
        if "ray" not in sys.modules:  # A rehearsal, or a local run.
            return super().loss(episodes)
        self.steps += 1
        with (SIGNALS / "steps").open("a") as file:
            file.write(".")
        if self.steps == PAUSE_AT_STEP and (SIGNALS / "hold").exists():
            gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "")
            (SIGNALS / f"paused {platform.node()} {os.getpid()} gpu={gpus}").touch()
            while (SIGNALS / "hold").exists():
                time.sleep(0.05)
        return super().loss(episodes)
