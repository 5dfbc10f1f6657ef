"""A study's cells joined to their trials. From here on, accuracies are percent."""

import json
import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from analysis.records import Card, Cell, Manifest, Search, Summary, Trial, Value
from analysis.stats import intervals
from analysis.stats.axes import GridPoint, built_in_axes, grid_axes
from analysis.stats.intervals import Estimate, balanced_scores
from analysis.stats.trials import SearchTrial
from analysis.store import Store

Interval = Literal["splits", "seeds", "episodes"]
Filter = Mapping[str, Collection[str]]
"""By axis, the values to keep, as `spelled` gives them."""
UNEVEN = 3
"""The most times that one test class may outnumber another before balanced accuracy decides."""
DETAILED_RUNS = 20
"""The most runs of a result that the report and the figures show one by one."""


class UsageError(ValueError):
    """The request cannot be met. The message names what is at fault, and the fix."""


class Run(NamedTuple):
    """What two results are paired by."""

    class_split: int
    seed: int


def spelled(value: object) -> str:
    """A value as filters compare it, so that `1e-3` is 0.001 and `True` is true."""
    try:
        return repr(float(str(value)))
    except ValueError:
        return str(value).lower() if str(value) in ("True", "False") else str(value)


class Study:
    """The trials that the manifest names, each read when first needed."""

    def __init__(
        self,
        folder: Path,
        split: str | None = None,
        interval: Interval | None = None,
        where: Filter | None = None,
        manifest: Manifest | None = None,
        plain: bool = False,
    ) -> None:
        self.store = Store(folder)
        self.manifest = manifest or self.store.manifest()
        self.balanced = not plain and any(map(_uneven, self.manifest.cards.values()))
        """Whether its results are the mean over classes. `plain` asks for that over images."""
        self.name = self.manifest.name
        """In the names of its tables."""
        self.axes = grid_axes(self.manifest)
        self.all_axes = built_in_axes(self.manifest) | self.axes
        """With those that tables can be laid out along, though the grid lacks them."""
        self.where = where or {}
        self._view, self._partial = (split, interval, where), any((split, interval, where, plain))
        self.test_splits = {name: self._test_splits(name, split) for name in self.manifest.cards}
        self.search_trial = cache(self._search_trial)
        self.trial = cache(self._trial)

        grouped: dict[tuple[str, tuple[Value, ...]], list[Cell]] = {}
        for cell in filter(self._kept, self.manifest.cells):
            grouped.setdefault((cell.method, tuple(self.point(cell).values())), []).append(cell)
        self.class_splits = len({cell.class_split for cells in grouped.values() for cell in cells})
        self.unit: Interval = "splits" if self.class_splits > 1 and interval != "seeds" else "seeds"
        """What gives one independent sample of a mean or a difference."""
        self.interval: Interval = "episodes" if interval == "episodes" else self.unit

        self._searches = {search.id: search for search in self.manifest.searches if search.budget}
        self.results = [Result(self, cells) for cells in grouped.values()]
        self._by_point: dict[tuple[Value, ...], list[Result]] = {}
        for result in self.results:
            self._by_point.setdefault(tuple(result.axes.values()), []).append(result)
        ignored = {tuple(value is None for value in point) for point in self._by_point}
        self._ignored = sorted(ignored, key=lambda mask: (-sum(mask), mask))

    @property
    def complete(self) -> bool:
        return all(result.complete for result in self.results)

    @cached_property
    def methods(self) -> list[str]:
        present = {result.method for result in self.results}
        return [method for method in self.manifest.methods if method in present]

    @cached_property
    def values(self) -> dict[str, list[Value]]:
        """By axis, those that some cell has, in order."""
        return {
            name: axis.ordered(result.axes[name] for result in self.results)
            for name, axis in self.axes.items()
        }

    @cached_property
    def headline(self) -> GridPoint:
        """The point of the grid that tables start from."""
        return {
            name: axis.headline(values, Counter(result.axes[name] for result in self.results))
            if (values := self.values[name])
            else None
            for name, axis in self.axes.items()
        }

    @cached_property
    def judged(self) -> "Study":
        """What its answer goes by, whatever part or view of it this is."""
        return Study(self.store.folder, manifest=self.manifest) if self._partial else self

    @cached_property
    def plain(self) -> "Study":
        """By plain accuracy, as the papers and the CSV have it."""
        return Study(self.store.folder, *self._view, self.manifest, True) if self.balanced else self

    @property
    def source(self) -> Card | None:
        """With `train_on`, the data set that trained and tuned every model."""
        return self.manifest.cards.get(self.manifest.config.get("train_on") or "")

    def config(self, section: str, key: str) -> Value:
        return (self.manifest.config.get(section) or {}).get(key)

    def label(self, method: str) -> str:
        return self.all_axes["method"].heading(method)

    def point(self, cell: Cell) -> dict[str, Value]:
        return {
            name: cell.dataset if name == "dataset" else cell.axes.get(axis.stored or name)
            for name, axis in self.axes.items()
        }

    def coordinates(self, cell: Cell) -> dict[str, Value]:
        """Its point, and its place on those of `all_axes` that every cell has one on."""
        implied: dict[str, Value] = {
            "study": self.store.folder.name,
            "method": cell.method,
            "encoder": cell.encoder,
            "test_ways": cell.ways,
            "class_split": cell.class_split,
            "transductive": self.manifest.methods[cell.method].transductive,
        }
        return implied | self.point(cell)

    def filled(self, point: GridPoint) -> dict[str, Value]:
        """`point`, at the headline on each axis that it ignores or lacks."""
        return {**self.headline, **{name: at for name, at in point.items() if at is not None}}

    def at(self, point: GridPoint) -> dict[str, "Result"]:
        """Each method's result at `point`. One that ignores an axis stands all along it."""
        values = [point[axis] for axis in self.axes]
        found = {}
        for mask in self._ignored:
            key = tuple(None if skip else value for skip, value in zip(mask, values, strict=True))
            found.update({result.method: result for result in self._by_point.get(key, [])})
        return {method: found[method] for method in self.methods if method in found}

    def by_dataset(self, point: GridPoint) -> dict[str, dict[str, "Result"]]:
        """As `at`, for each data set that has a cell there."""
        found = {str(name): self.at({**point, "dataset": name}) for name in self.values["dataset"]}
        return {name: column for name, column in found.items() if column}

    def run_trials(self) -> dict[str, Trial]:
        """By key, those of every result's runs that have ended, well or not."""
        found = (result.trial(run) for result in self.results for run in result.runs)
        return {trial.key: trial for trial in found if trial}

    def search(self, cell: Cell, seed: int) -> Search | None:
        return self._searches.get(cell.seed_searches.get(seed, cell.search or ""))

    def anchor(self, cell: Cell, search: Search) -> GridPoint:
        """Where one of this cell's searches ran."""
        return self.point(cell.model_copy(update={"axes": search.axes}))

    def search_trials(self, search: Search) -> list[tuple[int, SearchTrial]]:
        """Those of a search's trials that have run, each with its number."""
        found = enumerate(map(self.search_trial, search.trials))
        return [(number, trial) for number, trial in found if trial]

    def winner(self, search: Search) -> SearchTrial | None:
        return self.search_trial(search.winner) if search.winner else None

    def _trial(self, key: str) -> Trial | None:
        """The finished trial, else its last crash, else None."""
        return self.store.trial(key) or self.store.crash(key)

    def _search_trial(self, key: str) -> SearchTrial | None:
        return SearchTrial.of(trial) if (trial := self._trial(key)) else None

    def _kept(self, cell: Cell) -> bool:
        place = self.coordinates(cell) if self.where else {}
        return all(
            place.get(name) is None or spelled(place[name]) in values
            for name, values in self.where.items()
        )

    def _test_splits(self, dataset: str, chosen: str | None) -> list[str]:
        names = [name for name in self.manifest.cards[dataset].splits if name.startswith("test")]
        if chosen is None:
            return names
        wanted = "dataset" not in self.where or spelled(dataset) in self.where["dataset"]
        if wanted and chosen not in names:
            raise UsageError(
                f"{dataset} in {self.store.folder} has no test split {chosen!r}. "
                f"Choose from {', '.join(names)}."
            )
        return [chosen]


class Result:
    """A method at one point of the grid, over every seed and every split of the classes."""

    def __init__(self, study: Study, cells: Sequence[Cell]) -> None:
        self.study = study
        self.cells = {cell.class_split: cell for cell in cells}
        self.cell = cell = cells[0]
        """For what its cells share."""
        self.method, self.axes = cell.method, study.point(cell)
        self.card, self.info = (
            study.manifest.cards[cell.dataset],
            study.manifest.methods[cell.method],
        )
        self.splits = study.test_splits[cell.dataset]
        self.runs = [Run(number, seed) for number in self.cells for seed in study.manifest.seeds]
        self.searches: dict[Run, Search] = {}
        self.trials: dict[Run, Trial] = {}
        """The tested ones. One that diverged was tested at its best checkpoint."""
        self.missing: dict[Run, str] = {}
        """Why each other run has no result: pending, crashed, diverged or search failed."""
        for run in self.runs:
            if search := study.search(self.cells[run.class_split], run.seed):
                self.searches[run] = search
            trial = self.trial(run)
            if trial and trial.tested:
                self.trials[run] = trial
            elif trial:
                self.missing[run] = trial.status
            else:
                self.missing[run] = "search failed" if self._failed(search) else "pending"
        self.accuracy = {
            run: 100 * fmean(_accuracy(trial.test[split], study.balanced) for split in self.splits)
            for run, trial in self.trials.items()
        }

    @property
    def label(self) -> str:
        return self.study.label(self.method)

    @property
    def parts(self) -> list["Result"]:
        """As a mean over data sets has."""
        return [self]

    @property
    def complete(self) -> bool:
        return not self.missing

    @property
    def lost_runs(self) -> bool:
        """Then those that remain may be its luckier ones."""
        return any(why != "pending" for why in self.missing.values())

    @property
    def diverged(self) -> int:
        return sum(trial.status == "diverged" for trial in self.trials.values())

    @property
    def reads_text(self) -> bool:
        return self.axes["language"] is not None

    @property
    def language_at_test(self) -> bool:
        return self.reads_text and self.info.language == "always"

    @cached_property
    def coordinates(self) -> GridPoint:
        return self.study.coordinates(self.cell)

    @cached_property
    def leak(self) -> str | None:
        """Of its own trials, or of those that chose their settings."""
        trials: list[Trial | SearchTrial | None] = list(map(self.trial, self.runs))
        trials += map(self.study.winner, self.searches.values())
        return next((trial.leak for trial in trials if trial and trial.leak), None)

    @cached_property
    def test_identity(self) -> Hashable:
        """Results of different studies can be paired where this is the same."""
        parts = (splits[name] for splits in self.card.class_splits for name in self.splits)
        images = tuple(part.fingerprint or tuple(part.classes) for part in parts)
        tasks = self.card.fixed_tasks and self.study.config("episodes", "test")
        return self.card.protocol, self.study.unit, images, tasks

    @cached_property
    def estimate(self) -> Estimate | None:
        return self.minus(None)

    def score(self, balanced: bool) -> float | None:
        """Its mean by either accuracy. Only a test of all classes at once has a balanced one."""
        tests = (trial.test[name] for trial in self.trials.values() for name in self.splits)
        scores = (test.balanced if balanced else test.mean for test in tests)
        known = [score for score in scores if score is not None]
        return 100 * fmean(known) if known else None

    @property
    def half_width(self) -> float | None:
        """Of the study's kind of interval."""
        if self.study.interval != "episodes":
            return self.estimate.half_width if self.estimate else None
        variances = self.episode_variances()
        return 1.96 * fmean(map(math.sqrt, variances)) if variances else None

    def trial(self, run: Run) -> Trial | None:
        key = self.cells[run.class_split].trials.get(run.seed)
        return self.study.trial(key) if key else None

    def source_files(self) -> dict[str, str]:
        """Of an own method, by name: its file and then its modules, as a trial keeps them."""
        keys = (self.study.manifest.config.get("methods") or {}).get(self.method) or {}
        name = PureWindowsPath(str(keys.get("source")).rpartition(":")[0]).name
        for trial in self.trials.values():
            folder = self.study.store.trial_folder(trial.key)
            if (file := folder / "method.py").is_file():
                beside = folder / "modules.json"
                modules = json.loads(beside.read_bytes()) if beside.is_file() else {}
                return {name: file.read_text(encoding="utf-8"), **modules}
        return {}

    def episode_variances(self) -> list[float]:
        """For each model, what its episodes add to the variance of its accuracy."""

        def variance(run: Run, split: str) -> float:
            test = self.trials[run].test[split]
            sd = self._task_accuracy[run][split].std(ddof=1) if self.study.balanced else test.sd
            return (100 * float(sd) / len(self.splits)) ** 2 / test.episodes

        return [
            sum(variance(run, split) for split in self.splits)
            for run, trial in self.trials.items()
            if all(trial.test[split].episodes > 1 for split in self.splits)
        ]

    def first_runs(self, samples: int) -> list[Run]:
        """Those planned for its first class splits, or else its first seeds."""
        if self.study.unit == "splits":
            return [run for run in self.runs if run.class_split < samples]
        return [run for run in self.runs if run.seed in self.study.manifest.seeds[:samples]]

    def shared_runs(self, other: "Result | None") -> list[Run]:
        return [run for run in self.trials if other is None or run in other.trials]

    def minus(self, other: "Result | None", runs: Sequence[Run] = ()) -> Estimate | None:
        """The difference from `other`, paired over `runs`, or else over all that both have."""
        runs = runs or self.shared_runs(other)
        samples: dict[int, list[float]] = {}
        for run in runs:
            sample = run.class_split if self.study.unit == "splits" else run.seed
            value = self.accuracy[run] - (other.accuracy[run] if other else 0)
            samples.setdefault(sample, []).append(value)
        means = [fmean(values) for values in samples.values()]
        if not runs:
            return None
        if self.study.unit == "splits" and (ratio := self._tested_per_other):
            return intervals.over_class_splits(means, ratio)
        if not self.card.fixed_tasks:
            return intervals.estimate(means)
        variance = 0.0
        for split in self.splits:
            scores = self._task_scores(runs, split) - (
                other._task_scores(runs, split) if other else 0
            )
            variance += intervals.shared_task_variance(scores)
        return intervals.estimate(means, variance * (100 / len(self.splits)) ** 2)

    @cached_property
    def _tested_per_other(self) -> float:
        """Test classes, for each class of the other parts. 0 if no split tests other ones."""
        if len({tuple(parts["test"].classes) for parts in self.card.class_splits}) == 1:
            return 0.0
        parts = (self.study.source or self.card).splits  # A target's card lacks its other classes.
        tested = set(parts["test"].classes)
        others = {name for part in parts.values() for name in part.classes} - tested
        return len(tested) / len(others) if others else 0.0

    def _task_scores(self, runs: Sequence[Run], split: str) -> np.ndarray:
        return np.stack([self._task_accuracy[run][split] for run in runs])

    @cached_property
    def _task_accuracy(self) -> dict[Run, dict[str, np.ndarray]]:
        def accuracy(trial: Trial) -> dict[str, np.ndarray]:
            with self.study.store.episode_arrays(trial.key) as arrays:
                if self.study.balanced:
                    return {n: balanced_scores(*arrays[n].class_accuracy()) for n in self.splits}
                return {name: arrays[name].accuracy().astype(np.float32) for name in self.splits}

        return {run: accuracy(trial) for run, trial in self.trials.items()}

    def _failed(self, search: Search | None) -> bool:
        if search is None or search.winner is not None:
            return False
        statuses = [trial.status for _, trial in self.study.search_trials(search)]
        return len(statuses) >= search.budget and "complete" not in statuses


def _uneven(card: Card) -> bool:
    if card.protocol != "all_classes":
        return False
    sizes = [size for size in card.splits["test"].images_per_class if size]
    return max(sizes) > UNEVEN * min(sizes)


def _accuracy(test: Summary, balanced: bool) -> float:
    return test.balanced if balanced and test.balanced is not None else test.mean
