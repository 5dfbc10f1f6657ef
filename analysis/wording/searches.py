"""Searches by name, and the warnings that one was not enough."""

from collections import Counter
from collections.abc import Sequence

from analysis.measures.searches import (
    FALL,
    Edge,
    PlacedSearch,
    collapsed,
    edges,
    placed_searches,
    reruns_disagree,
    still_climbing,
    won_late,
)
from analysis.records import Value
from analysis.stats.results import Study
from analysis.wording.phrases import cell_name, place, points, setting

_MOST_GROUPS = 40


def search_warnings(study: Study) -> list[str]:
    """Of unstable winners, and then of searches and training that were still improving."""
    unstable, rising = [], []
    for result in study.results:
        trials = result.trials.values()
        if fell := sum(map(collapsed, trials)):
            unstable.append(
                f"{cell_name(result)} is unstable: in {fell} of {len(trials)} runs, validation "
                f"accuracy ended over {points(FALL)} below its best."
            )
        if 2 * sum(map(still_climbing, trials)) > len(trials):
            rising.append(
                f"{cell_name(result)} was still improving at its last step: raise `train.steps`."
            )
    for (method, where), group in search_groups(study).items():
        name = f"{study.label(method)} ({where})"
        if any(reruns_disagree(study, each.search) for each in group):
            unstable.append(f"{name} is unstable: a winner's reruns differ by over {points(FALL)}.")
        if 2 * sum(won_late(study, each.search) for each in group) >= len(group):
            rising.append(
                f"{name} was still improving in its search's last quarter: raise `search.trials`."
            )
    return unstable + rising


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


def value_range(values: Sequence[Value]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    if numbers and len(numbers) == len(values):
        return " to ".join(dict.fromkeys(map(setting, (min(numbers), max(numbers)))))
    return "/".join(setting(value) for value, _ in Counter(values).most_common())
