"""What each search tried and chose, and whether its range held it back."""

from collections import Counter
from statistics import fmean

from analysis.measures.searches import edges, winning_score
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import Study
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import data_names, value_range
from analysis.wording.searches import search_groups


def settings_table(study: Study) -> Table | None:
    groups = search_groups(study)
    if not groups:
        return None
    blocks: dict[str, list[list[TableEntry]]] = {}
    for (method, where), searches in groups.items():
        winners = [trial for each in searches if (trial := study.winner(each.search))]
        scores = [s for each in searches if (s := winning_score(study, each.search)) is not None]
        at_edge = Counter(name for each in searches for name in edges(study, each.search))
        chosen = ", ".join(
            f"{name}={value_range([trial.settings.get(name) for trial in winners])}"
            + "‡" * (2 * at_edge[name] >= len(winners))
            for name in dict.fromkeys(name for each in searches for name in each.search.space)
        )
        score = f"{fmean(scores):.1f}" if scores else "–"
        leak = notes.LEAK_MARK * any(trial.leak for trial in winners)
        row = [*plain_row(study.label(method), where), TableEntry(score, suffix=leak)]
        row.append(TableEntry(chosen if winners else "no winner yet"))
        blocks.setdefault(method, []).append(row)
    caption = [
        notes.search_budget(study.results),
        "Score: the validation accuracy (%) that won, which is optimistic.",
    ]
    if any(len(searches) > 1 for searches in groups.values()):
        caption.append("A row has the mean and range of several searches.")
    if any("‡" in row[-1].text for block in blocks.values() for row in block):
        caption.append("‡ At the edge of its range.")
    return Table(
        f"{study.name} settings",
        f"Chosen settings: {data_names(study.results)}",
        caption + notes.inputs(study.results),
        ["Method", "Searched at", "Score", "Settings"],
        "llrp",
        list(blocks.values()),
        stub=2,
        latex=entries.latex_labels(study.results),
    )
