"""Each method and setting across the data sets of any number of studies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.measures.comparisons import (
    Comparison,
    Reference,
    controls,
    every_pair,
    family,
    rankable,
)
from analysis.records import Value
from analysis.stats.axes import GridPoint
from analysis.stats.intervals import Estimate, holm, mean_of
from analysis.stats.pivot import merged_axis
from analysis.stats.ranks import average_ranks, wilcoxon_p
from analysis.stats.results import Result, Study, UsageError
from analysis.stats.selection import all_results


@dataclass(frozen=True, eq=False)
class Pooled:
    """One method's results at one setting, on some data sets."""

    results: dict[str, Result]
    datasets: Sequence[str]
    """Those that it is meant to have."""

    @property
    def first(self) -> Result:
        return next(iter(self.results.values()))

    @property
    def lacking(self) -> list[str]:
        found = self.results
        return [name for name in self.datasets if name not in found or not found[name].trials]

    @property
    def complete(self) -> bool:
        return not self.lacking and all(result.complete for result in self.results.values())

    @property
    def lost_runs(self) -> bool:
        return any(result.lost_runs for result in self.results.values())

    @property
    def leak(self) -> str | None:
        return next((result.leak for result in self.results.values() if result.leak), None)

    @cached_property
    def estimate(self) -> Estimate | None:
        """None if it lacks a data set, since a mean over others would not be comparable."""
        found = [result.estimate for result in self.results.values() if result.estimate]
        return None if self.lacking else mean_of(found)

    def differences(self, other: "Pooled") -> list[Estimate]:
        """On each data set, or none at all."""
        if self.lacking or any(name not in other.results for name in self.datasets):
            return []
        found = [self.results[name].minus(other.results[name]) for name in self.datasets]
        return [each for each in found if each] if all(found) else []

    def minus(self, other: "Pooled") -> Estimate | None:
        differences = self.differences(other)
        return mean_of(differences) if differences else None


@dataclass(frozen=True, eq=False)
class Ranking:
    """The methods and settings that meet the same task."""

    task: GridPoint
    rows: dict[Pooled, GridPoint]
    """Each with its method and setting."""

    @property
    def datasets(self) -> Sequence[str]:
        return next(iter(self.rows)).datasets

    @property
    def results(self) -> list[Result]:
        return [result for row in self.rows for result in row.results.values()]

    @cached_property
    def ranks(self) -> dict[Pooled, float]:
        """The average ranks of the rows that have every data set and seed, from the best."""
        ranked = [row for row in self.rows if rankable(row)]
        ranks = average_ranks(self.scores(ranked)).tolist() if ranked else []
        pairs = zip(ranked, ranks, strict=True)
        return dict(sorted(pairs, key=lambda pair: (pair[1], -self.scores([pair[0]]).mean())))

    def scores(self, rows: Sequence[Pooled]) -> np.ndarray:
        """`[rows, data sets]`."""
        estimates = [[row.results[name].estimate for name in self.datasets] for row in rows]
        return np.array([[each.mean if each else np.nan for each in row] for row in estimates])


def rankings(studies: Sequence[Study]) -> list[Ranking]:
    results = all_results(studies)
    _check_same_tests(results)
    axes = [merged_axis(studies, name) for name in _settings(studies)]
    tasks: dict[tuple[Value, ...], dict[tuple[Value, ...], dict[str, Result]]] = {}
    for result in results:
        task, setting = (
            tuple(result.coordinates.get(a.name) for a in axes if a.changes_task == of_task)
            for of_task in (True, False)
        )
        row = tasks.setdefault(task, {}).setdefault(setting, {})
        if (earlier := row.setdefault(result.cell.dataset, result)) is not result:
            raise _clash(earlier, result, f"both have {result.label} on {result.cell.dataset}")

    def ordered(keys: Sequence[tuple[Value, ...]], of_task: bool) -> Iterator[dict[str, Value]]:
        chosen = [axis for axis in axes if axis.changes_task == of_task]
        orders = [[None, *a.ordered(key[n] for key in keys)] for n, a in enumerate(chosen)]
        for key in sorted(keys, key=lambda key: list(map(list.index, orders, key))):
            yield {axis.name: value for axis, value in zip(chosen, key, strict=True)}

    found = []
    for point in ordered(list(tasks), of_task=True):
        rows = tasks[tuple(point.values())]
        datasets = list(dict.fromkeys(name for row in rows.values() for name in row))
        settings = ordered(list(rows), of_task=False)
        pooled: dict[Pooled, GridPoint] = {
            Pooled(rows[tuple(at.values())], datasets): point | at for at in settings
        }
        found.append(Ranking(point, pooled))
    return found


def overall_family(
    ranking: Ranking, others: Sequence[Ranking], reference: Reference | None, margin: float | None
) -> list[Comparison[Pooled]]:
    """Each row against its reference. Without one: every pair, those with the best rank first."""
    if reference is None:
        return every_pair(ranking.ranks, margin)
    everywhere = {row: point for each in others for row, point in each.rows.items()}
    bases = {row: _reference_of(row, reference, everywhere) for row in ranking.rows}
    pairs = [(row, base) for row, base in bases.items() if base and base is not row]
    return family(((row, base, {}) for row, base in pairs if row.minus(base)), margin)


def first_of_each(found: Sequence[Comparison[Pooled]]) -> dict[Pooled, Comparison[Pooled]]:
    return {comparison.result: comparison for comparison in reversed(found)}


def wilcoxon_tests(found: Sequence[Comparison[Pooled]]) -> dict[Pooled, list[float | None]]:
    """For each row's first comparison, p over the data sets, before and after Holm's correction."""
    ps = [
        wilcoxon_p([each.mean for each in c.result.differences(c.reference)])
        if c.result.complete and c.reference.complete
        else None
        for c in found
    ]
    return {c.result: both for c, *both in reversed([*zip(found, ps, holm(ps), strict=True)])}


def _reference_of(
    row: Pooled, reference: Reference, rows: dict[Pooled, GridPoint]
) -> Pooled | None:
    if reference.axis is None:
        wanted = controls(row.first)[:1]
        return next((each for each in rows if set(wanted) & set(each.results.values())), None)
    point = dict(rows[row])
    if point.get(reference.axis) is None:
        return None
    point[reference.axis] = reference.value
    if all(at["shots"] == 0 for at in rows.values() if at["method"] == point["method"]):
        point["shots"] = 0
    point = row.first.study.filled(point)
    fitting = [
        each for each, at in rows.items() if all(v in (None, point.get(n)) for n, v in at.items())
    ]
    return min(fitting, key=lambda each: list(rows[each].values()).count(None), default=None)


def _settings(studies: Sequence[Study]) -> list[str]:
    """The axes that tell rows apart. One with a single value per data set is part of the data."""
    results = all_results(studies)

    def varies(name: str) -> bool:
        places = {(result.cell.dataset, result.coordinates.get(name)) for result in results}
        datasets = [dataset for dataset, value in places if value is not None]
        return len(set(datasets)) < len(datasets)

    names = dict.fromkeys(["encoder", "test_ways", *(name for s in studies for name in s.axes)])
    return ["method", *(name for name in names if name in ("shots", "language") or varies(name))]


def _check_same_tests(results: Sequence[Result]) -> None:
    first: dict[str, Result] = {}
    for result in results:
        earlier = first.setdefault(result.cell.dataset, result)
        if earlier.study is not result.study and earlier.test_identity != result.test_identity:
            raise _clash(earlier, result, f"test {result.cell.dataset} in different ways")


def _clash(one: Result, other: Result, fault: str) -> UsageError:
    return UsageError(
        f"{one.study.store.folder} and {other.study.store.folder} {fault}. Name only one of the "
        "folders or, if they are different data sets, give each its own `data.label`."
    )
