"""Means with their 95% intervals and tests. It knows nothing of studies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

ALPHA = 0.05
ROUNDING = 1e-9
"""A difference below this, in points, is floating-point noise."""


@dataclass(frozen=True)
class Estimate:
    """The mean of independent samples: one per seed, or one per split of the classes."""

    mean: float
    samples: int
    variance: float
    """Of the mean, from the samples' spread."""
    freedom: float
    """The degrees of freedom of `variance`."""
    task_variance: float = 0.0
    """The variance of the mean that is due to test tasks which every sample shares."""

    @property
    def error(self) -> float:
        error = math.sqrt(self.variance + self.task_variance)
        return error if error > ROUNDING else 0.0

    @property
    def half_width(self) -> float | None:
        """None for one sample, which says nothing of how samples vary."""
        if not self.freedom:
            return None
        t = float(stdtrit(self.freedom, 1 - ALPHA / 2))
        return self._critical(t) * self.error if self.error else 0.0

    @property
    def p(self) -> float | None:
        """Two-sided, against a mean of 0. None where there is no variance to test with."""
        if not self.freedom:
            return None
        if not self.error:
            return 1.0 if abs(self.mean) <= ROUNDING else None
        t = abs(self.mean) / self.error
        if self.task_variance:
            t = _solve(self._critical, t)
        return 2 * float(stdtr(self.freedom, -t))

    def p_equivalence(self, margin: float) -> float | None:
        """Schuirmann's two one-sided tests, against a mean at least `margin` from 0."""
        room = margin - abs(self.mean)
        two_sided = replace(self, mean=room).p if self.error else None
        if two_sided is None:
            return None
        return two_sided / 2 if room > 0 else 1 - two_sided / 2

    def _critical(self, t: float) -> float:
        """Cochran and Cox's blend of `t` and the normal quantile with the same tails."""
        if not self.task_variance:
            return t
        z = -float(ndtri(max(float(stdtr(self.freedom, -t)), 1e-300)))
        share = self.task_variance / (self.variance + self.task_variance)
        return (1 - share) * t + share * z


def estimate(values: Sequence[float], task_variance: float = 0.0) -> Estimate:
    count = len(values)
    return Estimate(fmean(values), count, sample_variance(values) / count, count - 1, task_variance)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """The plain mean of independent estimates, with Welch and Satterthwaite's freedom."""
    if len(estimates) == 1:
        return estimates[0]
    variance = math.fsum(each.variance for each in estimates)
    freedom = min(each.freedom for each in estimates)
    if freedom and variance > ROUNDING**2:
        freedom = variance**2 / math.fsum(each.variance**2 / each.freedom for each in estimates)
    return Estimate(
        fmean(each.mean for each in estimates),
        min(each.samples for each in estimates),
        variance / len(estimates) ** 2,
        freedom,
        math.fsum(each.task_variance for each in estimates) / len(estimates) ** 2,
    )


def shared_task_variance(scores: np.ndarray) -> float:
    """What drawing the tasks adds to the variance of the mean of `scores`, `[seeds, tasks]`.

    Only the part that seeds have in common counts, which is their mean covariance over tasks. The
    rest already shows in the spread of the seeds' means.
    """
    seeds, tasks = scores.shape
    if seeds < 2 or tasks < 2:
        return 0.0
    of_totals = scores.sum(0, dtype=float).var(ddof=1)
    covariance = (of_totals - scores.var(1, float, ddof=1).sum()) / (seeds * (seeds - 1))
    return max(float(covariance), 0.0) / tasks


def balanced_scores(labels: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Scores of test images whose plain mean varies as balanced accuracy does."""
    counts = np.bincount(labels)
    sizes, means = counts[labels], np.bincount(labels, right)[labels] / counts[labels]
    weights = len(labels) / np.count_nonzero(counts) / np.sqrt(sizes * np.maximum(sizes - 1, 1))
    return weights * (right - means)


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A test that could not be made stays None and is not counted."""
    ranked = sorted((p, position) for position, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, position) in enumerate(ranked):
        highest = max(highest, min(1.0, (len(ranked) - rank) * p))
        adjusted[position] = highest
    return adjusted


def sample_variance(values: Sequence[float]) -> float:
    """0 for one value."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)


def _solve(rising: Callable[[float], float], target: float) -> float:
    """The t ≥ 0 at which `rising` reaches `target`, by bisection on its arctangent."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(math.tan(middle)) < target else (low, middle)
    return math.tan(low)
