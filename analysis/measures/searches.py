"""A study's searches: where each ran, what it found, and whether it was enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from analysis.records import Search, Trial, Value
from analysis.stats.axes import GridPoint
from analysis.stats.results import Study

EDGE = 0.05
"""The share of a range, on its own scale, that counts as its edge."""
RISE = 1.0
"""The points of validation accuracy that count as still improving."""
FEWEST_TRIALS = 8
"""A smaller search says nothing of how it was going, or of which settings mattered."""


@dataclass(frozen=True, eq=False)
class PlacedSearch:
    search: Search
    point: GridPoint
    """Of the cell that it ran in."""
    encoder: str
    class_split: int


@dataclass(frozen=True)
class Edge:
    side: Literal["lower", "upper"]
    low: float
    high: float


def placed_searches(study: Study) -> list[PlacedSearch]:
    """Those that tune any of the study's results."""
    found: dict[str, PlacedSearch] = {}
    for result in study.results:
        for run, search in result.searches.items():
            if search.id not in found:
                anchor = study.anchor(result.cell, search)
                found[search.id] = PlacedSearch(
                    search, anchor, result.cell.encoder, run.class_split
                )
    return [found[search.id] for search in study.manifest.searches if search.id in found]


def score(trial: Trial) -> float | None:
    return 100 * trial.best.val_accuracy if trial.best else None


def rerun_scores(study: Study, search: Search, finalist: str | None) -> list[float]:
    """On fresh validation episodes. As in choosing the winner, a diverged run scores 0."""
    reruns = (study.trial(key) for key in search.finalists.get(finalist or "", []))
    return [100 * (t.fresh_val_accuracy or 0.0) for t in reruns if t and t.status != "crashed"]


def winning_score(study: Study, search: Search) -> float | None:
    """What it won by: the mean of its reruns, or else its own score."""
    winner, reruns = study.winner(search), rerun_scores(study, search, search.winner)
    return fmean(reruns) if reruns else score(winner) if winner else None


def expected_best(study: Study, search: Search) -> np.ndarray:
    """Of 1, 2, ... draws from its trials (Dodge et al. 2019). A failed one scores as the worst."""
    found = [score(trial) for _, trial in study.search_trials(search)]
    worst = min((each for each in found if each is not None), default=0.0)
    scores = np.sort([worst if each is None else each for each in found])
    at_most = np.linspace(0, 1, len(scores) + 1) ** np.arange(1, len(scores) + 1)[:, None]
    return np.diff(at_most) @ scores


def importance(study: Study, searches: Sequence[Search]) -> dict[str, float]:
    """For each setting, the share of the variance in the trials' ranks that it explains alone.

    This is epsilon squared, which is 0 on average for a setting that does nothing. A range is cut
    into thirds, and a trial is ranked within its own search.
    """
    trials: list[Trial] = []
    places: list[float] = []
    for search in searches:
        found = [trial for _, trial in study.search_trials(search) if trial.status != "crashed"]
        scores = np.array([score(trial) or 0.0 for trial in found])
        trials += found
        places += (np.sign(scores[:, None] - scores).sum(1) / max(len(found), 1)).tolist()
    ranks = np.array(places)
    if len(ranks) < FEWEST_TRIALS or not ranks.any():
        return {}
    shares = {}
    for name, space in searches[0].space.items():
        values: list[Any] = [trial.settings.get(name) for trial in trials]
        if "choices" not in space and None not in values:
            values = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values).tolist()
        groups = [ranks[[value == level for value in values]] for level in dict.fromkeys(values)]
        if len(groups) < len(ranks):
            within = sum(group.var() * len(group) for group in groups) / (len(ranks) - len(groups))
            shares[name] = max(1 - within / ranks.var(ddof=1), 0.0)
    return shares


def won_late(study: Study, search: Search) -> bool:
    """Its last quarter found clearly better settings than all before."""
    scores = [score(trial) or 0.0 for _, trial in study.search_trials(search)]
    if search.winner is None or len(scores) < FEWEST_TRIALS:
        return False
    early = len(scores) * 3 // 4
    return (
        search.winner in search.trials[early:] and max(scores[early:]) > max(scores[:early]) + RISE
    )


def still_climbing(trial: Trial) -> bool:
    """Its best checkpoint is its last, and clearly above those of the first three quarters."""
    last = trial.curve[-1] if trial.curve else None
    if last is None or trial.best is None or trial.best.step != last.step:
        return False
    earlier = [point.val_accuracy for point in trial.curve if 0 < point.step <= 0.75 * last.step]
    return bool(earlier) and 100 * (last.val_accuracy - max(earlier)) > RISE


def edges(study: Study, search: Search) -> dict[str, Edge]:
    """The winner's settings that a wider range might have improved on."""
    winner = study.winner(search)
    if winner is None:
        return {}
    found = {name: _edge(winner.settings.get(name), space) for name, space in search.space.items()}
    return {name: edge for name, edge in found.items() if edge}


def _edge(value: Value, space: Mapping[str, Any]) -> Edge | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if "choices" in space:
        numbers = [choice for choice in space["choices"] if isinstance(choice, int | float)]
        if len(set(numbers)) < 3:
            return None
        low, high = min(numbers), max(numbers)
        position = 0.0 if value == low else 1.0 if value == high else 0.5
    else:
        low, high = space["low"], space["high"]
        if low == high:
            return None
        scale = math.log if space.get("log") else float
        position = (scale(value) - scale(low)) / (scale(high) - scale(low))
    if position >= 1 - EDGE:
        return Edge("upper", low, high)
    # A range that starts at 0, such as dropout's, cannot be widened downward.
    return Edge("lower", low, high) if position <= EDGE and low != 0 else None
