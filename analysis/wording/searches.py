"""Searches by name, and the warnings that one was not enough."""

from collections.abc import Sequence

from analysis.measures.searches import (
    Edge,
    PlacedSearch,
    edges,
    placed_searches,
    still_climbing,
    won_late,
)
from analysis.records import Value
from analysis.stats.results import Result, Study
from analysis.wording.phrases import listing, place, setting, value_range

_MOST_GROUPS = 40


def training_warnings(results: Sequence[Result]) -> list[str]:
    """Of the methods that were still improving in most runs of some cell."""
    found = [
        r.label for r in results if 2 * sum(map(still_climbing, r.trials.values())) > len(r.trials)
    ]
    if not found:
        return []
    return [f"Still improving when training ended: {listing(found)}. Raise `train.steps`."]


def search_warnings(study: Study) -> list[str]:
    return [
        f"{study.label(method)} ({where}) won late in its search: raise `search.trials`."
        for (method, where), group in search_groups(study).items()
        if 2 * sum(won_late(study, each.search) for each in group) >= len(group)
    ]


def search_name(study: Study, placed: PlacedSearch) -> str:
    point = {**placed.point, "class_split": placed.class_split if study.class_splits > 1 else None}
    seed = "" if placed.search.seed is None else f", seed {placed.search.seed}"
    return f"{study.label(placed.search.method)} ({place(study, point)}{seed})"


def edge_warnings(study: Study) -> list[str]:
    """For each setting whose winners are at one edge in half its searches or more."""
    warnings = []
    for (method, where), searches in search_groups(study).items():
        found: dict[tuple[str, Edge], list[Value]] = {}
        winners = [(each, trial) for each in searches if (trial := study.winner(each.search))]
        for each, winner in winners:
            for name, edge in edges(study, each.search).items():
                found.setdefault((name, edge), []).append(winner.settings.get(name))
        warnings += [
            f"{study.label(method)} ({where}): {name} = {value_range(values)} is at the "
            f"{edge.side} edge of its range, {setting(edge.low)} to {setting(edge.high)}"
            + (f", in {len(values)} of {len(winners)} searches." if len(winners) > 1 else ".")
            for (name, edge), values in found.items()
            if 2 * len(values) >= len(winners)
        ]
    return warnings


def search_groups(study: Study) -> dict[tuple[str, str], list[PlacedSearch]]:
    """By method and place: over class splits and seeds and, if too many remain, data sets."""
    searches = placed_searches(study)
    groups: dict[tuple[str, str], list[PlacedSearch]] = {}
    for merged in ({}, {"dataset": None}):
        if not groups or len(groups) > _MOST_GROUPS:
            groups = {}
            for each in searches:
                key = each.search.method, place(study, {**each.point, **merged})
                groups.setdefault(key, []).append(each)
    return groups
