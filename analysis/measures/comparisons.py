"""Paired differences, in the families that Holm's correction runs over."""

import itertools
import math
import typing
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from analysis.records import Value
from analysis.stats.axes import GridPoint
from analysis.stats.intervals import ALPHA, ROUNDING, Estimate, holm
from analysis.stats.results import Result, Study, UsageError
from analysis.stats.selection import all_results, find_value
from analysis.stats.sweeps import Sweep, sweeps, sweeps_along

NO_LANGUAGE = "no-language"
SHUFFLED = "shuffled_captions"
WRONG_TEXT = (SHUFFLED, "mixed_captions")
"""The ablations that leave no class its own text. The first that a study has is the control."""


class Scored(typing.Protocol):
    @property
    def complete(self) -> bool: ...

    @property
    def lost_runs(self) -> bool: ...

    @property
    def leak(self) -> str | None: ...

    @property
    def estimate(self) -> Estimate | None: ...

    def minus(self, other: Self) -> Estimate | None: ...


S = TypeVar("S", bound=Scored)


@dataclass(frozen=True)
class Comparison(Generic[S]):
    result: S
    reference: S
    point: GridPoint
    """Where in the grid it was made."""
    difference: Estimate | None
    """None where the two have no finished run in common."""
    tested: Estimate | None
    """The difference, unless either has lost a run."""
    p_holm: float | None
    margin: float | None
    p_equivalence_holm: float | None

    @property
    def distinguished(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA

    @property
    def equivalent(self) -> bool:
        return self.p_equivalence_holm is not None and self.p_equivalence_holm < ALPHA


Family = list[Comparison[Result]]


@dataclass(frozen=True)
class Reference:
    """What differences are taken from: one value of an axis, or each method's controls."""

    axis: str | None
    """`method` is an axis too."""
    value: Value = None

    def __str__(self) -> str:
        if self == FULL_LANGUAGE:
            return "full language"
        if self.axis is None:
            return NO_LANGUAGE
        return str(self.value) if self.axis == "method" else f"{self.axis}={self.value}"


FULL_LANGUAGE, CONTROLS = Reference("language", "full"), Reference(None)


def family(
    pairs: Iterable[tuple[S, S, GridPoint]], margin: float | None = None
) -> list[Comparison[S]]:
    """A pair in which either fails the leak check is left out."""
    pairs = [(one, other, point) for one, other, point in pairs if not (one.leak or other.leak)]
    differences = [one.minus(other) for one, other, _ in pairs]
    tested = [
        None if one.lost_runs or other.lost_runs else difference
        for (one, other, _), difference in zip(pairs, differences, strict=True)
    ]
    ps = holm([each.p if each else None for each in tested])
    within = holm([each.p_equivalence(margin) if each and margin else None for each in tested])
    found = zip(pairs, differences, tested, ps, itertools.repeat(margin), within)
    return [Comparison(*pair, *rest) for pair, *rest in found]


def rankable(result: Scored) -> bool:
    """One that lacks a seed is not: the seeds that survive may be its luckier ones."""
    return result.complete and not result.leak


def every_pair(ranked: Iterable[S], margin: float | None = None) -> list[Comparison[S]]:
    """Each against every earlier one. A winner is picked afterwards, so all pairs are a family."""
    return family(((b, a, {}) for a, b in itertools.combinations(ranked, 2)), margin)


def leaders(column: Iterable[S]) -> tuple[list[S], list[S]]:
    """The highest means, and those not distinguished from them."""
    means = {r: r.estimate.mean for r in column if rankable(r) and r.estimate}
    if len(means) < 2:
        return [], []
    top, *others = sorted(means, key=lambda result: -means[result])
    best = [result for result, mean in means.items() if means[top] - mean < ROUNDING]
    tests = (test for test in every_pair([top, *others]) if test.reference is top)
    return best, [t.result for t in tests if not t.distinguished and t.result not in best]


def against_method(sweep: Sweep, method: str, margin: float | None = None) -> list[Family]:
    """Each column's other methods against `method`."""
    study = sweep.study
    text_only = all(r.axes["shots"] == 0 for r in study.results if r.method == method)
    families = []
    for value, column in sweep.columns.items():
        point = sweep.point_at(value)
        reference = study.at({**point, "shots": 0} if text_only else point).get(method)
        others = [result for result in column.values() if result is not reference]
        if reference:
            families.append(family(((r, reference, point) for r in others), margin))
    return [each for each in families if each]


def against_value(sweep: Sweep, value: Value, margin: float | None = None) -> list[Family]:
    """Each method's other results along the sweep against its own at `value`."""
    families = []
    for method, reference in sweep.columns.get(value, {}).items():
        series = sweep.series(method).items()
        pairs = [(r, reference, sweep.point_at(at)) for at, r in series if r is not reference]
        families.append(family(pairs, margin))
    return [each for each in families if each]


def all_pairs(sweep: Sweep, margin: float | None = None) -> list[Family]:
    """Each method's results along the sweep, every later one against every earlier one."""
    families = []
    for method in sweep.study.methods:
        pairs = itertools.combinations(dict.fromkeys(sweep.series(method).values()), 2)
        families.append(family(((b, a, b.axes) for a, b in pairs), margin))
    return [each for each in families if each]


def controls(result: Result) -> list[Result]:
    """What differs from it by language alone: its counterpart, and itself with shuffled text."""
    if not result.reads_text or result.axes["language"] in WRONG_TEXT or result.leak:
        return []
    study = result.study
    point = study.filled(result.axes)
    counterpart = study.at(point).get(study.manifest.methods[result.method].counterpart or "")
    found = [counterpart] if counterpart and not counterpart.reads_text else []
    # What is shuffled is the full text, so it is the control of nothing less.
    if result.axes["language"] == "full":
        shuffled = (study.at(point | {"language": each}).get(result.method) for each in WRONG_TEXT)
        found += itertools.islice(filter(None, shuffled), 1)
    return [control for control in found if not control.leak]


def gains(study: Study, margin: float | None = None) -> list[Family]:
    """At each point of the grid, every method that reads text against each of its controls."""
    pairs: dict[tuple[Value, ...], list[tuple[Result, Result, GridPoint]]] = {}
    for result in study.results:
        point = study.filled(result.axes)
        for control in controls(result):
            pairs.setdefault(tuple(point.values()), []).append((result, control, point))
    return [family(pairs[key], margin) for key in study.in_order(pairs)]


def families(study: Study, reference: Reference, margin: float | None) -> Iterator[Family]:
    if reference.axis is None:
        yield from gains(study, margin)
    elif reference.axis == "method":
        for sweep in sweeps(study):
            yield from against_method(sweep, str(reference.value), margin)
    else:
        for sweep in sweeps_along(study, reference.axis):
            yield from against_value(sweep, reference.value, margin)


def find_reference(
    studies: Sequence[Study],
    against: str | None,
    full_language: bool,
    margin: float | None,
    overall: bool = False,
) -> Reference | None:
    """`against` is a method, `AXIS=VALUE` or `no-language`.

    A margin alone asks for the last, but across data sets, where there is always a difference.
    """
    if margin is not None and not (math.isfinite(margin) and margin > 0):
        raise UsageError(f"The margin must be a number of points above 0, not {margin:g}.")
    if full_language:
        if against is not None:
            raise UsageError("Give either against or against_full_language, not both.")
        return FULL_LANGUAGE
    if against is None:
        return None if margin is None or overall else CONTROLS
    if any(against in study.manifest.methods for study in studies):
        axis, value = "method", against
    elif against == NO_LANGUAGE:
        return CONTROLS
    else:
        axis, _, value = against.partition("=") if "=" in against else ("method", "", against)
    if axis in ("dataset", "study", "class_split"):
        raise UsageError(f"Results are paired within one {axis}, so none can be the reference.")
    reference = Reference(axis, find_value(studies, axis, value))
    there = [r for r in all_results(studies) if r.coordinates.get(axis) == reference.value]
    if all(result.leak for result in there):
        fault = "fails the leak check" if there else "is left out by the filter"
        raise UsageError(f"{reference} {fault}, so nothing can be compared with it.")
    return reference


def check_pairs(studies: Sequence[Study], reference: Reference) -> None:
    """Refuse a reference along an axis, or of controls, that nothing can be set against."""
    if reference.axis == "method" or any(any(families(s, reference, None)) for s in studies):
        return
    advice = f"Add them to the study file's grid, as in `language: [full, {SHUFFLED}]`."
    if reference == FULL_LANGUAGE:
        raise UsageError(f"No method has both full language and an ablation. {advice}")
    if reference == CONTROLS:
        raise UsageError(
            f"No method has both language and a control without it. {advice} "
            "Or name a method with --against."
        )
    raise UsageError(f"No method of one study has both {reference} and another {reference.axis}.")
