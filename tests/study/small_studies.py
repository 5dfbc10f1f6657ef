"""Studies of generated features, whose trials take milliseconds."""

import numpy as np

from tests.study.study_files import write_study

MINE = """
import ctypes, os, signal, sys, time
from dataclasses import dataclass
from trainables.api import Method, Settings

@dataclass(frozen=True)
class MineSettings(Settings):
    knob: float = 0.5

class Mine(Method):
    Settings = MineSettings
    search_space = {{"knob": {{"low": 0.0, "high": 1.0}}}}

    def scores(self, episodes):
        knob, query = self.settings.knob, episodes.query
        {}
        return -(query[:, :, None] - episodes.class_means(episodes.support)[:, None]).abs().pow(
            0.2 + 3 * knob
        ).sum(-1)
"""
FAULTY_LINE = 16


def write_features(path, seed=0, classes=15):
    rng = np.random.default_rng(seed)
    labels = np.arange(classes).repeat(20)
    features = rng.normal(size=(classes, 6))[labels] + rng.normal(size=(len(labels), 6))
    np.savez(path, features=features.astype(np.float32), labels=labels)
    return {"kind": "features", "path": str(path)}


def features_study(folder, line="pass", **keys):
    """Of all classes at once, by a method whose `scores` begins with `line`."""
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(MINE.format(line))
    defaults = {
        "protocol": "all_classes",
        "data": write_features(folder / "features.npz"),
        "grid": {"shots": [2]},
        "seeds": 2,
        "search": {"trials": 9},
        "methods": {"mine": {"source": "mine.py:Mine"}},
    }
    return write_study(folder / "study.yaml", **(defaults | keys))
