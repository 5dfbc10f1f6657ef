"""A study's searches, gathered over its class splits and seeds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from analysis.records import Search, Value
from analysis.stats.axes import Point
from analysis.stats.results import Study

EDGE = 0.05
"""The share of a range, on its own scale, that counts as its edge."""


@dataclass(frozen=True, eq=False)
class PlacedSearch:
    search: Search
    point: Point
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
