"""What each search tried and chose, and whether its range held it back."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from analysis.measures.searches import Edge, PlacedSearch, edges, placed_searches
from analysis.records import Value
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import Study
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import count, data_names, place, setting
from analysis.wording.protocols import protocol_words

_MOST_ROWS = 40


def settings_table(study: Study) -> Table | None:
    groups = _grouped(study)
    if not groups:
        return None
    blocks: dict[str, list[list[TableEntry]]] = {}
    for (method, where), searches in groups.items():
        winners = [trial for each in searches if (trial := study.winner(each.search))]
        scores = [100 * trial.best.val_accuracy for trial in winners if trial.best]
        at_edge = Counter(name for each in searches for name in edges(study, each.search))
        chosen = ", ".join(
            f"{name}={_range([trial.settings.get(name) for trial in winners])}"
            + "‡" * (2 * at_edge[name] >= len(winners))
            for name in dict.fromkeys(name for each in searches for name in each.search.space)
        )
        score = f"{fmean(scores):.1f}" if scores else "–"
        leak = notes.LEAK_MARK * any(trial.leak for trial in winners)
        row = [*plain_row(study.label(method), where), TableEntry(score, suffix=leak)]
        row.append(TableEntry(chosen if winners else "no winner yet"))
        blocks.setdefault(method, []).append(row)
    episodes = count(int(study.config("episodes", "val") or 0), "validation episode")
    validation = protocol_words(study.results[0]).validation.format(episodes=episodes)
    caption = [
        notes.budget(study.results),
        f"Val. is the winning trial's accuracy (%) on {validation}. It was selected for being "
        "high, so it is optimistic and has no interval.",
    ]
    several = any(len(searches) > 1 for searches in groups.values())
    if several:
        caption.append("A row of several searches has their mean, and the range of their winners.")
    if any("‡" in row[-1].text for block in blocks.values() for row in block):
        often = ", in half the searches or more" * several
        caption.append(f"‡ At the edge of its range{often}: a wider range may do better.")
    return Table(
        f"{study.store.folder.name} settings",
        f"Chosen settings: {data_names(study.results)}",
        caption + notes.inputs(study.results),
        ["Method", "Searched at", "Val.", "Settings"],
        "llrp",
        list(blocks.values()),
        latex=entries.latex_labels(study.results),
    )


def search_name(study: Study, placed: PlacedSearch) -> str:
    point = {**placed.point, "class_split": placed.class_split if study.class_splits > 1 else None}
    seed = "" if placed.search.seed is None else f", seed {placed.search.seed}"
    return f"{study.label(placed.search.method)} ({place(study, point)}{seed})"


def edge_warnings(study: Study) -> list[str]:
    """For each setting whose winners are at one edge in half its searches or more."""
    warnings = []
    for (method, where), searches in _grouped(study).items():
        found: dict[tuple[str, Edge], list[Value]] = {}
        winners = [(each, trial) for each in searches if (trial := study.winner(each.search))]
        for each, winner in winners:
            for name, edge in edges(study, each.search).items():
                found.setdefault((name, edge), []).append(winner.settings.get(name))
        warnings += [
            f"{study.label(method)} ({where}): {name} = {_range(values)} is at the {edge.side} "
            f"edge of its range, {setting(edge.low)} to {setting(edge.high)}"
            + (f", in {len(values)} of {len(winners)} searches." if len(winners) > 1 else ".")
            for (name, edge), values in found.items()
            if 2 * len(values) >= len(winners)
        ]
    return warnings


def _grouped(study: Study) -> dict[tuple[str, str], list[PlacedSearch]]:
    """By method and place: over class splits and seeds and, if too many rows remain, data sets."""
    searches = placed_searches(study)
    groups: dict[tuple[str, str], list[PlacedSearch]] = {}
    for merged in ({}, {"dataset": None}):
        if not groups or len(groups) > _MOST_ROWS:
            groups = {}
            for each in searches:
                key = each.search.method, place(study, {**each.point, **merged})
                groups.setdefault(key, []).append(each)
    return groups


def _range(values: Sequence[Value]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    if numbers and len(numbers) == len(values):
        return " to ".join(dict.fromkeys(map(setting, (min(numbers), max(numbers)))))
    return "/".join(setting(value) for value, _ in Counter(values).most_common())
