"""How long the tables and the report take, as whole processes, on made-up studies.

python -m benchmarks.tables [PART OF A STUDY'S NAME]
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.records.manifest import Cell, Manifest, Search, SplitCard
from analysis.records.trial import Point, Summary, Trial, Value
from analysis.store import EPISODES, Store

CLASSES, WAYS = 100, 5
SPACE = {name: {"low": 1e-4, "high": 1.0, "log": True} for name in ("lr", "decay", "alpha")}
COMMANDS = (
    ["analysis.tables"],
    ["analysis.tables", "--format", "latex", "--against", "method0"],
    ["analysis.report"],
)


@dataclass(frozen=True)
class Shape:
    methods: int
    shots: tuple[int, ...]
    seeds: int
    depths: tuple[int, ...] = (20,)
    datasets: int = 1
    episodes: int = 1000
    budget: int = 0
    """With any, each class split has a search. With one split, all classes are tested at once."""
    class_splits: int = 1

    @property
    def all_classes(self) -> bool:
        return bool(self.budget) and self.class_splits == 1


STUDIES = {
    "4 methods × 2 shot counts": Shape(4, (1, 5), 3),
    "10 methods × 10 shot counts × 20 values of D": Shape(
        10, (1, 2, 3, 4, 5, 6, 8, 10, 15, 20), 5, tuple(range(5, 105, 5))
    ),
    "All classes: 7 methods × 5 shot counts × 5 data sets": Shape(
        7, (1, 2, 4, 8, 16), 3, datasets=5, budget=20
    ),
    "2 methods, 1,000,000 episodes a seed": Shape(2, (1,), 2, episodes=1_000_000),
    "2 methods, 100 class splits": Shape(2, (1,), 1, budget=18, class_splits=100),
    "2 methods, 1,000 class splits": Shape(2, (1,), 1, budget=18, class_splits=1000),
}


class MadeUpStudy:
    def __init__(self, folder: Path, shape: Shape) -> None:
        self.store, self.shape, self.rng = Store(folder), shape, random.Random(0)
        self.searches: list[Search] = []
        self.trials = 0
        self._scores = folder / EPISODES
        self._scores.write_text(self._episodes())
        self.store.save_manifest(self._manifest())

    def _episodes(self) -> str:
        ways, repeats = (1 if self.shape.all_classes else WAYS), self.shape.episodes // 1000
        scores = [[self.rng.randint(10, 20) / 20 for _ in range(ways)] for _ in range(1000)]
        lists: dict[str, list[Any]] = {
            "classes": [self.rng.sample(range(CLASSES), ways) for _ in scores],
            "accuracy": [round(sum(row) / ways, 4) for row in scores],
            "class_accuracy": scores,
        }
        texts = {
            name: ", ".join([json.dumps(rows)[1:-1]] * repeats) for name, rows in lists.items()
        }
        pairs = itertools.product(range(CLASSES), range(20))
        texts["confusions"] = json.dumps([[*pair, self.rng.randint(1, 50)] for pair in pairs])[1:-1]
        texts["calibration"] = json.dumps([[100, 10 * n + 5, 9 * n] for n in range(10)])[1:-1]
        fields = ", ".join(f'"{name}": [{text}]' for name, text in texts.items())
        return f'{{"test": {{{fields}}}}}'

    def _trial(self, kind: str, method: str, seed: int) -> str:
        score, key = self.rng.gauss(0.8, 0.01), f"{self.trials:020x}"
        steps = [0] if self.shape.all_classes else range(2500, 50_001, 2500)
        curve = [Point(step=n, train_loss=1, val_loss=1, val_accuracy=score) for n in steps]
        test = Summary(mean=score, sd=0.1, episodes=self.shape.episodes)
        trial = Trial.model_validate(
            {"key": key, "kind": kind, "status": "complete", "method": method, "shots": 1}
            | {"seed": seed, "settings": {name: 10 ** self.rng.uniform(-4, 0) for name in SPACE}}
            | {"curve": curve, "best": curve[-1], "test": {"test": test} if kind == "seed" else {}}
        )
        # Not `save_trial`, which waits for the disk each time.
        folder = self.store.trial_folder(key)
        folder.mkdir(parents=True)
        (folder / "trial.json").write_text(trial.model_dump_json(indent=1))
        os.link(self._scores, folder / EPISODES)
        self.trials += 1
        return key

    def _search(self, method: str, axes: dict[str, Value], seed: int) -> str:
        name, budget = str(len(self.searches)), self.shape.budget
        keys = [self._trial("search", method, seed) for _ in range(budget)]
        search = Search(id=name, method=method, axes=axes, space=SPACE, budget=budget)
        search.seed, search.trials, search.winner = seed, keys, self.rng.choice(keys)
        self.searches.append(search)
        return name

    def _cell(self, method: str, dataset: str, shots: int, depth: int, split: int) -> Cell:
        seeds, searched = range(self.shape.seeds), bool(self.shape.budget)
        axes: dict[str, Value] = {"dataset": dataset, "shots": shots}
        axes |= {"language": "full", "descriptions": depth}
        return Cell(
            id=f"{method} {axes} {split}",
            class_split=split,
            method=method,
            axes=axes,
            dataset=dataset,
            encoder="none",
            ways=CLASSES if self.shape.all_classes else WAYS,
            seed_searches={seed: self._search(method, axes, seed) for seed in seeds if searched},
            trials={seed: self._trial("seed", method, seed) for seed in seeds},
        )

    def _manifest(self) -> Manifest:
        shape = self.shape
        methods = [f"method{number}" for number in range(shape.methods)]
        datasets = [f"data{number}" for number in range(shape.datasets)]
        places = itertools.product(
            methods, datasets, shape.shots, shape.depths, range(shape.class_splits)
        )
        split = SplitCard(
            classes=[f"class {number}" for number in range(CLASSES)],
            images=50 * CLASSES,
            images_per_class=[50] * CLASSES,
            description_words={10: CLASSES},
        )
        card = {
            "kind": "folder",
            "generated": True,
            "protocol": "all_classes" if shape.all_classes else "episodes",
            "fixed_tasks": shape.all_classes,
            "class_splits": [{"test": split}] * shape.class_splits,
            "example": [],
        }
        encoders: dict[str, object] = {
            "encoder": "none",
            "keys": {},
            "image_encoder": None,
            "text_encoder": None,
        }
        return Manifest.model_validate(
            {
                "name": "benchmark",
                "version": "",
                "command": "",
                "config": {"episodes": {"ways": WAYS, "test": shape.episodes}},
                "cards": {name: {"label": name, **card} for name in datasets},
                "encodings": [{"dataset": name, **encoders} for name in datasets],
                "axes": ["dataset", "shots", "language", "descriptions"],
                "setting_axes": [],
                "seeds": range(shape.seeds),
                "methods": {name: {"label": name, "language": "always"} for name in methods},
                "cells": [self._cell(*place) for place in places],
                "searches": self.searches,
            }
        )


def measure(arguments: list[str]) -> tuple[float, float]:
    """Seconds of CPU, and the most memory in MB."""
    with subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main() -> None:
    print("| Study | Trials | Command | CPU seconds | Memory, MB | Report, MB |")
    print("|---|---|---|---|---|---|")
    for name, shape in STUDIES.items():
        if " ".join(sys.argv[1:]) not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            trials, report = MadeUpStudy(Path(folder), shape).trials, Path(folder, "report.html")
            for command in COMMANDS:
                seconds, memory = measure([*command, folder])
                size = f"{report.stat().st_size / 1e6:.1f}" if report.exists() else ""
                cells = (name, f"{trials:,}", " ".join(command), f"{seconds:.1f}", f"{memory:.0f}")
                print(f"| {' | '.join(cells)} | {size} |", flush=True)


if __name__ == "__main__":
    main()
