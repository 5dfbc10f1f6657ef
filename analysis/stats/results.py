"""A study's cells joined to their trials. From here on, accuracies are percent."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Literal

from analysis.records import Cell, Search, Trial, Value
from analysis.stats import intervals
from analysis.stats.intervals import Estimate
from analysis.store import Store

Interval = Literal["seeds", "episodes"]
Axes = Mapping[str, Value]


class UsageError(ValueError):
    """The request cannot be met. The message names what is at fault, and the fix."""


class Study:
    """The trials that the manifest names, each read when first needed."""

    def __init__(self, folder: Path, split: str | None = None) -> None:
        self.store = Store(folder)
        self.manifest = self.store.manifest()
        self.card = next(iter(self.manifest.cards.values()))
        self.splits = [name for name in self.card.splits if name.startswith("test")]
        if split is not None:
            if split not in self.splits:
                raise UsageError(
                    f"{folder} has no test split {split!r}. Choose from {', '.join(self.splits)}."
                )
            self.splits = [split]
        self.searches = {search.id: search for search in self.manifest.searches if search.budget}
        self._trials: dict[str, Trial | None] = {}
        self.results = [Result(self, cell) for cell in self.manifest.cells]
        self._by_axes: dict[tuple[Value, ...], list[Result]] = {}
        for result in self.results:
            self._by_axes.setdefault(tuple(result.axes.values()), []).append(result)
        ignored = {tuple(value is None for value in axes) for axes in self._by_axes}
        self._ignored = sorted(ignored, key=lambda mask: (-sum(mask), mask))

    @property
    def complete(self) -> bool:
        return all(result.complete for result in self.results)

    def config(self, section: str, key: str) -> Value:
        return (self.manifest.config.get(section) or {}).get(key)

    def label(self, method: str) -> str:
        """A method's name in tables. Two methods never share one."""
        methods = self.manifest.methods
        label = methods[method].label
        shared = sum(other.label == label for other in methods.values()) > 1
        return method if shared or not label else label

    def trial(self, key: str) -> Trial | None:
        """The finished trial, else its last crash, else None."""
        if key not in self._trials:
            self._trials[key] = self.store.trial(key) or self.store.crash(key)
        return self._trials[key]

    def search_trials(self, search: Search) -> list[tuple[int, Trial]]:
        """Those of a search's trials that have run, each with its number."""
        found = ((number, self.trial(key)) for number, key in enumerate(search.trials))
        return [(number, trial) for number, trial in found if trial]

    def at(self, point: Axes) -> dict[str, "Result"]:
        """Each method's cell at `point`. A cell that ignores an axis stands all along it."""
        values = [point[axis] for axis in self.manifest.axes]
        found = {}
        for mask in self._ignored:
            key = tuple(None if skip else value for skip, value in zip(mask, values, strict=True))
            found.update({result.method: result for result in self._by_axes.get(key, [])})
        return {method: found[method] for method in self.manifest.methods if method in found}


class Result:
    """One cell, and what has become of each of its seeds."""

    def __init__(self, study: Study, cell: Cell) -> None:
        self.study = study
        self.cell = cell
        self.method = cell.method
        self.axes = {axis: cell.axes.get(axis) for axis in study.manifest.axes}
        self.search = study.searches.get(cell.search or "")
        self.trials: dict[int, Trial] = {}
        """The complete trials, by seed."""
        self.missing: dict[int, str] = {}
        """Why each other seed has no result: pending, crashed, diverged or search failed."""
        for seed in study.manifest.seeds:
            trial = study.trial(cell.trials[seed]) if seed in cell.trials else None
            if trial and trial.status == "complete":
                self.trials[seed] = trial
            elif trial:
                self.missing[seed] = trial.status
            else:
                self.missing[seed] = "search failed" if self._search_failed() else "pending"
        self.accuracy = {
            seed: 100 * fmean(trial.test[split].mean for split in study.splits)
            for seed, trial in self.trials.items()
        }

    @property
    def complete(self) -> bool:
        return not self.missing

    @cached_property
    def estimate(self) -> Estimate | None:
        return self._estimate(list(self.accuracy), None)

    def half_width(self, interval: Interval) -> float | None:
        if self.estimate is None:
            return None
        if interval == "seeds":
            return self.estimate.half_width
        tests = [[trial.test[name] for name in self.study.splits] for trial in self.trials.values()]
        if any(test.episodes < 2 for test in tests[0]):
            return None
        return 100 * fmean(
            intervals.episode_half_width([(test.sd, test.episodes) for test in own])
            for own in tests
        )

    def minus(self, other: "Result") -> Estimate | None:
        """The difference from `other`, paired over the seeds that both have."""
        return self._estimate([seed for seed in self.accuracy if seed in other.accuracy], other)

    def _estimate(self, seeds: Sequence[int], other: "Result | None") -> Estimate | None:
        if not seeds:
            return None
        values = [self.accuracy[seed] - (other.accuracy[seed] if other else 0) for seed in seeds]
        if not self.study.card.fixed_tasks:
            return intervals.estimate(values)
        variance = 0.0
        for split in self.study.splits:
            scores = [self._task_accuracy[seed][split] for seed in seeds]
            if other:
                scores = [
                    [a - b for a, b in zip(own, other._task_accuracy[seed][split], strict=True)]
                    for seed, own in zip(seeds, scores, strict=True)
                ]
            variance += intervals.shared_task_variance(scores)
        return intervals.estimate(values, variance * (100 / len(self.study.splits)) ** 2)

    @cached_property
    def _task_accuracy(self) -> dict[int, dict[str, list[float]]]:
        episodes = self.study.store.episodes
        return {
            seed: {split: found.accuracy for split, found in episodes(trial.key).items()}
            for seed, trial in self.trials.items()
        }

    def _search_failed(self) -> bool:
        if self.search is None or self.search.winner is not None:
            return False
        statuses = [trial.status for _, trial in self.study.search_trials(self.search)]
        return len(statuses) >= self.search.budget and "complete" not in statuses


def find_studies(folders: Sequence[Path]) -> list[Path]:
    """Each of `folders` once or, given none, every study under `runs/`."""
    found = list(folders) or sorted(path.parent for path in Path("runs").glob("*/manifest.json"))
    if not found:
        raise UsageError(
            f"There is no study under {Path('runs').absolute()}. Name a study's folder, or run "
            "one: python -m study.run --space fumi"
        )
    return list({folder.resolve(): folder for folder in found}.values())
