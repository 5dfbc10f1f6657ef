"""Means over seeds, with their 95% intervals and tests. It knows nothing of studies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean

ALPHA = 0.05
_ROUNDING = 1e-9
"""A standard error below this, in points, is floating-point noise."""


@dataclass(frozen=True)
class Estimate:
    """The mean of one value per seed."""

    mean: float
    seeds: int
    seed_variance: float
    """The variance of the mean that is due to the seeds."""
    task_variance: float = 0.0
    """The variance of the mean that is due to test tasks which every seed shares."""

    @property
    def error(self) -> float:
        error = math.sqrt(self.seed_variance + self.task_variance)
        return error if error > _ROUNDING else 0.0

    @property
    def half_width(self) -> float | None:
        """None for one seed, which says nothing of how seeds vary."""
        if self.seeds < 2:
            return None
        return self._critical(_t_critical(self.seeds - 1)) * self.error if self.error else 0.0

    @property
    def p(self) -> float | None:
        """Two-sided, against a mean of 0. None where there is no variance to test with."""
        if self.seeds < 2:
            return None
        if not self.error:
            return 1.0 if abs(self.mean) <= _ROUNDING else None
        t = abs(self.mean) / self.error
        if self.task_variance:
            t = _solve(self._critical, t)
        return _t_tails(t, self.seeds - 1)

    def _critical(self, t: float) -> float:
        """Cochran and Cox's blend of `t` and the normal quantile with the same tails."""
        if not self.task_variance:
            return t
        z = -NormalDist().inv_cdf(max(_t_tails(t, self.seeds - 1), 1e-16) / 2)
        share = self.task_variance / (self.seed_variance + self.task_variance)
        return (1 - share) * t + share * z


def estimate(values: Sequence[float], task_variance: float = 0.0) -> Estimate:
    return Estimate(fmean(values), len(values), _variance(values) / len(values), task_variance)


def shared_task_variance(scores: Sequence[Sequence[float]]) -> float:
    """What drawing the tasks adds to the variance of the mean of `scores`, `[seeds][tasks]`.

    Only the part that seeds have in common counts, which is their mean covariance over tasks. The
    rest already shows in the spread of the seeds' means.
    """
    seeds = len(scores)
    if seeds < 2:
        return 0.0
    totals = [sum(task) for task in zip(*scores, strict=True)]
    covariance = (_variance(totals) - sum(map(_variance, scores))) / (seeds * (seeds - 1))
    return max(covariance, 0.0) / len(totals)


def episode_half_width(splits: Sequence[tuple[float, int]]) -> float:
    """1.96·sd/√episodes for one model's mean over splits, each given as (sd, episodes)."""
    return 1.96 * math.sqrt(sum(sd**2 / episodes for sd, episodes in splits)) / len(splits)


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A test that could not be made stays None and is not counted."""
    ranked = sorted((p, position) for position, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, position) in enumerate(ranked):
        highest = max(highest, min(1.0, (len(ranked) - rank) * p))
        adjusted[position] = highest
    return adjusted


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)


def _t_tails(t: float, freedom: int) -> float:
    """P(|T| > t), by the finite series that whole degrees of freedom allow.

    Importing scipy for this alone would take longer than everything else that a table needs.
    """
    angle = math.atan2(t, math.sqrt(freedom))
    cosine, odd = math.cos(angle), freedom % 2
    total, term = 0.0, cosine**odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


@cache
def _t_critical(freedom: int) -> float:
    return _solve(lambda t: -_t_tails(t, freedom), -ALPHA)


def _solve(rising: Callable[[float], float], target: float) -> float:
    """The t ≥ 0 at which `rising` reaches `target`, by bisection on its arctangent."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(math.tan(middle)) < target else (low, middle)
    return math.tan(low)
