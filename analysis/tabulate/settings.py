"""What each search chose, and whether its range held it back."""

import math
from collections.abc import Mapping
from typing import Any

from analysis.records import Search, Value
from analysis.render.layout import Entry, Table
from analysis.stats.results import Study
from analysis.tabulate import captions

_EDGE = 0.05
"""The share of a range, on its own scale, that counts as its edge."""


def settings_table(study: Study) -> Table | None:
    if not study.searches:
        return None
    blocks: dict[str, list[list[Entry]]] = {}
    for search in study.searches.values():
        winner = study.trial(search.winner) if search.winner else None
        score, chosen = "–", "no winner yet"
        if winner and winner.best:
            edges = _edges(study, search)
            score = f"{100 * winner.best.val_accuracy:.1f}"
            chosen = ", ".join(
                f"{name}={captions.setting(winner.settings.get(name))}{'‡' * (name in edges)}"
                for name in search.space
            )
        row = [study.label(search.method), captions.place(search.axes), score, chosen]
        blocks.setdefault(search.method, []).append([Entry(text) for text in row])
    episodes = captions.count(int(study.config("episodes", "val") or 0), "validation episode")
    notes = [
        captions.budget(study, study.results),
        f"Val. is the winning trial's accuracy (%) on {episodes}. It was selected for being high, "
        "so it is optimistic and has no interval.",
    ]
    if edge_warnings(study):
        notes.append("‡ At the edge of its range: a wider range may do better.")
    return Table(
        f"{study.store.folder.name} settings",
        f"Chosen settings: {captions.data_name(study)}",
        notes,
        ["Method", "Searched at", "Val.", "Settings"],
        "llrp",
        list(blocks.values()),
    )


def search_name(study: Study, search: Search) -> str:
    return f"{study.label(search.method)} ({captions.place(search.axes)})"


def edge_warnings(study: Study) -> list[str]:
    return [
        f"{search_name(study, search)}: {warning}"
        for search in study.searches.values()
        for warning in _edges(study, search).values()
    ]


def _edges(study: Study, search: Search) -> dict[str, str]:
    winner = study.trial(search.winner) if search.winner else None
    if winner is None:
        return {}
    warnings = {}
    for name, space in search.space.items():
        value = winner.settings.get(name)
        if found := _edge(value, space):
            side, low, high = found
            warnings[name] = (
                f"{name} = {captions.setting(value)} is at the {side} edge of its range, "
                f"{captions.setting(low)} to {captions.setting(high)}."
            )
    return warnings


def _edge(value: Value, space: Mapping[str, Any]) -> tuple[str, float, float] | None:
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
    if position >= 1 - _EDGE:
        return "upper", low, high
    # A range that starts at 0, such as dropout's, cannot be widened downward.
    return ("lower", low, high) if position <= _EDGE and low != 0 else None
