"""Differences paired by seed, in the families that Holm's correction runs over."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from analysis.records import Value
from analysis.stats.intervals import ALPHA, Estimate, holm
from analysis.stats.results import Result, Study, UsageError
from analysis.stats.sweeps import Sweep

BASELINES = {"fumi": "maml", "am3": "protonet", "l3": "meta", "lsl": "meta"}
"""For a method that uses language, the same model without it."""


@dataclass(frozen=True)
class Comparison:
    result: Result
    reference: Result
    difference: Estimate | None
    """None where the two have no finished seed in common."""
    p_holm: float | None

    @property
    def distinguished(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA


def family(pairs: Iterable[tuple[Result, Result]]) -> list[Comparison]:
    found = [(result, reference, result.minus(reference)) for result, reference in pairs]
    adjusted = holm([difference.p if difference else None for _, _, difference in found])
    return [Comparison(*pair, p) for pair, p in zip(found, adjusted, strict=True)]


def against_method(sweep: Sweep, method: str) -> dict[Value, list[Comparison]]:
    """Each column's other methods against `method`."""
    study = sweep.study
    text_only = all(r.axes["shots"] == 0 for r in study.results if r.method == method)
    families = {}
    for value, column in sweep.columns.items():
        point = {**sweep.point, sweep.axis: value}
        reference = study.at(point | {"shots": 0} if text_only else point).get(method)
        others = [result for result in column.values() if result is not reference]
        if reference and others:
            families[value] = family((result, reference) for result in others)
    return families


def against_full_language(sweep: Sweep) -> dict[str, list[Comparison]]:
    """In a sweep of `language`, each method's ablations against its own full-language cell."""
    families = {}
    for method, full in sweep.columns.get("full", {}).items():
        ablations = [result for result in sweep.series(method).values() if result is not full]
        if sweep.axis == "language" and ablations:
            families[method] = family((result, full) for result in ablations)
    return families


def leaders(column: Iterable[Result]) -> tuple[list[Result], list[Result]]:
    """The highest means, and the cells not distinguished from them.

    A cell that lacks a seed is not ranked: the seeds that survive may be its luckier ones.
    """
    means = {r: r.estimate.mean for r in column if r.complete and r.estimate}
    if len(means) < 2:
        return [], []
    top = max(means, key=means.__getitem__)
    best = [result for result, mean in means.items() if means[top] - mean < 1e-9]
    tests = family((result, top) for result in means if result is not top)
    return best, [t.result for t in tests if not t.distinguished and t.result not in best]


def find_method(studies: Sequence[Study], name: str) -> str:
    """The method that `name` stands for: its name or its label, in any letter case."""
    methods = {
        method: study.label(method) for study in studies for method in study.manifest.methods
    }
    if name in methods:
        return name
    for method, label in methods.items():
        if name.casefold() in (method.casefold(), label.casefold()):
            return method
    nearest = difflib.get_close_matches(name.casefold(), methods, n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    raise UsageError(f"No method {name!r} to compare with. {hint}Choose from {', '.join(methods)}.")
