"""What each search tried and chose, and whether its range held it back."""

from collections import Counter
from statistics import fmean

from analysis.measures.searches import edges, expected_best, importance, winning_score
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import Study
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import count, data_names
from analysis.wording.protocols import protocol_words
from analysis.wording.searches import search_groups, search_warnings, value_range

_MATTERS = 0.1
_MOST_WARNINGS = 3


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
    episodes = count(int(study.config("episodes", "val") or 0), "validation episode")
    validation = protocol_words(study.results[0]).validation.format(episodes=episodes)
    caption = [
        notes.budget(study.results),
        f"Val. is the winning trial's accuracy (%) on {validation}. It was selected for being "
        "high, so it is optimistic and has no interval.",
    ]
    if any(each.search.finalists for searches in groups.values() for each in searches):
        caption[1] = (
            f"Val. is the winner's mean accuracy (%) over its reruns, each on {validation} that "
            "did not choose its checkpoint. It is the best of a few, so a little optimistic."
        )
    several = any(len(searches) > 1 for searches in groups.values())
    if several:
        caption.append("A row of several searches has their mean, and the range of their winners.")
    if any("‡" in row[-1].text for block in blocks.values() for row in block):
        often = ", in half the searches or more" * several
        caption.append(f"‡ At the edge of its range{often}: a wider range may do better.")
    warnings = search_warnings(study)
    caption += warnings[:_MOST_WARNINGS]
    if more := len(warnings[_MOST_WARNINGS:]):
        caption.append(f"The report has {count(more, 'more warning')}.")
    return Table(
        f"{study.store.folder.name} settings",
        f"Chosen settings: {data_names(study.results)}",
        caption + notes.inputs(study.results),
        ["Method", "Searched at", "Val.", "Settings"],
        "llrp",
        list(blocks.values()),
        latex=entries.latex_labels(study.results),
    )


def sufficiency_table(study: Study) -> Table | None:
    """What a smaller budget would have found, and which settings mattered."""
    rows = []
    for (method, where), group in search_groups(study).items():
        ended = [each.search for each in group if each.search.winner and each.search.budget > 1]
        curves = [curve for search in ended if len(curve := expected_best(study, search))]
        if not curves:
            continue
        spent = min(map(len, curves))
        expected = (fmean(curve[n - 1] for curve in curves) for n in (1, -(-spent // 2), spent))
        shares = importance(study, ended)
        mattered = [f"{name} ({share:.0%})" for name, share in shares.items() if share >= _MATTERS]
        verdict = ", ".join(mattered) or ("none" if shares else "too few trials, or no variation")
        rows.append(
            plain_row(
                study.label(method), where, str(spent), *(f"{e:.1f}" for e in expected), verdict
            )
        )
    if not rows:
        return None
    caption = [
        "The expected best validation accuracy (%) of one, half and all as many trials, drawn at "
        "random from those that ran. A large step from half to all asks for more trials.",
        "A pruned trial counts with its score when it was stopped, and Optuna's later trials are "
        "better than random ones, so this is a guide.",
        f"A setting is listed if it alone explains {_MATTERS:.0%} or more of the variance in the "
        "trials' ranks. With few trials that can be chance.",
    ]
    return Table(
        f"{study.store.folder.name} search budget",
        f"Expected best against the budget: {data_names(study.results)}",
        caption + notes.inputs(study.results),
        ["Method", "Searched at", "Trials", "One", "Half", "All", "Settings that mattered"],
        "llrrrrp",
        [rows],
        latex=entries.latex_labels(study.results),
    )
