"""A group-sequential t test with quadratic alpha spending. It knows nothing of studies.

Lan and DeMets (1983) and Kim and DeMets (1987) give the levels. Each look has one interval, from
which every verdict is read (Jennison and Turnbull's repeated confidence interval).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import ndtr

from analysis.records.manifest import ROUND
from analysis.stats.intervals import Estimate, solve_rising

UNDECIDED = "undecided"
_CELLS = 400


@cache
def levels(cap: int, alpha: float) -> tuple[float, ...]:
    """Each look's two-sided level, such that n samples have spent alpha · (n / cap)²."""
    count, found = cap // ROUND, []
    # A running sum of standard normals: where it may be, among the paths that crossed no bound.
    places, mass = np.zeros(1), np.ones(1)
    for look in range(1, count + 1):
        bound = _bound(places, mass, alpha * (2 * look - 1) / count**2)
        found.append(2 * float(ndtr(-bound / look**0.5)))
        width = 2 * bound / _CELLS
        cells = (np.arange(_CELLS) + 0.5) * width - bound
        density = np.exp(-((cells[:, None] - places) ** 2) / 2) @ mass / (2 * np.pi) ** 0.5
        places, mass = cells, density * width
    return tuple(found)


def looks(
    of_first: Callable[[int], Estimate | None], cap: int, alpha: float, margin: float
) -> list[Estimate]:
    """Up to the first verdict. `of_first(n)` is None until the first n samples are all there."""
    found: list[Estimate] = []
    for number, level in enumerate(levels(cap, alpha), 1):
        if (estimate := of_first(number * ROUND)) is None:
            break
        found.append(replace(estimate, level=level))
        if read_verdict(found[-1], margin) != UNDECIDED:
            break
    return found


def read_verdict(found: Estimate, margin: float) -> str:
    """`above`, `below` or `within`; one of the first two and the third; or `undecided`."""
    side = ["above" if found.mean > 0 else "below"] * found.excludes_zero
    return ", ".join(side + ["within"] * found.within(margin)) or UNDECIDED


def _bound(places: np.ndarray, mass: np.ndarray, chance: float) -> float:
    """That which the next sum crosses, on either side, with this chance."""
    return solve_rising(lambda bound: -2 * float(mass @ ndtr(places - bound)), -chance)
