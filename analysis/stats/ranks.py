"""Ranks and rank tests over data sets (Demšar 2006). It knows nothing of studies."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from analysis.stats.intervals import ALPHA, ROUNDING, holm


def average_ranks(scores: np.ndarray) -> np.ndarray:
    """For `[methods, data sets]`. The highest score ranks 1, and ties share their places."""
    lead = scores[None] - scores[:, None]
    beaten, level = (lead > ROUNDING).sum(1), (abs(lead) <= ROUNDING).sum(1)
    return (beaten + (level + 1) / 2).mean(1)


def wilcoxon_p(differences: Sequence[float] | np.ndarray) -> float:
    """The two-sided signed-rank test. Differences of 0 are dropped."""
    from scipy.stats import wilcoxon

    rounded = np.round(differences, 9)
    nonzero = rounded[rounded != 0]
    return float(wilcoxon(nonzero).pvalue) if len(nonzero) > 1 else 1.0


def datasets_needed(comparisons: int) -> int:
    """The fewest with which Wilcoxon's test can reject, Holm-corrected over so many comparisons."""
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1


def cliques(scores: np.ndarray) -> list[tuple[int, int]]:
    """The first and last of each longest run of rows in which no two differ.

    Every pair is tested by Wilcoxon with Holm's correction, as Benavoli et al. (2016) advise.
    """
    methods = len(scores)
    pairs = list(itertools.combinations(range(methods), 2))
    adjusted = holm([wilcoxon_p(scores[a] - scores[b]) for a, b in pairs])
    differing = [pair for pair, p in zip(pairs, adjusted, strict=True) if p and p < ALPHA]
    runs: list[tuple[int, int]] = []
    for first in range(methods):
        last = min((b for a, b in differing if a >= first), default=methods) - 1
        if last > max([first, *(end for _, end in runs)]):
            runs.append((first, last))
    return runs
