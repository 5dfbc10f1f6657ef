"""Where a study went badly: its hardest test classes, text's effect on each, and failed trials."""

from collections.abc import Sequence
from statistics import fmean, median

from analysis.measures.comparisons import controls
from analysis.measures.mistakes import ClassKey, mistakes
from analysis.measures.searches import placed_searches
from analysis.records import Trial
from analysis.render.layout import Table, plain_row
from analysis.stats.results import Result, Study
from analysis.stats.trials import SearchTrial
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import cell_name, condition, data_names, signed
from analysis.wording.protocols import protocol_words
from analysis.wording.searches import search_name

_FAILED = ("diverged", "crashed")
_HARDEST = 10
_MOST_CHANGED = 5


def hardest_classes(results: Sequence[Result], split: str) -> Table:
    """`results` have finished runs, and are at one point of the grid."""
    words = protocol_words(results[0])
    scores = {result: mistakes(result).accuracy() for result in results}
    met = _met_often(results, split)
    total = len({key for found in scores.values() for key in found if key[0] == split})
    means = {key: fmean(found[key] for found in scores.values() if key in found) for key in met}
    rows = [
        plain_row(
            key[1],
            f"{met[key]:,}",
            f"{means[key]:.1f}",
            *(f"{found[key]:.1f}" if key in found else "–" for found in scores.values()),
        )
        for key in sorted(met, key=means.__getitem__)[:_HARDEST]
    ]
    caption = (
        f"Accuracy (%) on the {len(rows)} hardest of {total:,} {words.many}, leaving out any that "
        "were seldom met. The lowest of many noisy means are too low."
    )
    return Table(
        f"hardest {data_names(results)} {split}",
        f"Hardest {words.many}: {_where(results, split)}",
        [caption, *notes.inputs(results)],
        [words.one.capitalize(), _count_header(results[0]), "Mean"]
        + [result.label + entries.leak_mark([result]) for result in results],
        "lrr" + "r" * len(results),
        [rows],
        latex=entries.latex_labels(results),
    )


def text_effects(results: Sequence[Result], split: str) -> Table | None:
    """The classes that language helps and hurts most, over each method's first control."""
    pairs = {r: control for r in results for control in controls(r)[::-1] if r.shared_runs(control)}
    if not pairs:
        return None
    changes: dict[Result, dict[ClassKey, float]] = {}
    for result, control in pairs.items():
        with_text, without = (
            mistakes(result, control).accuracy(),
            mistakes(control, result).accuracy(),
        )
        changes[result] = {key: with_text[key] - without[key] for key in with_text.keys() & without}
    met = _met_often(list(pairs), split)
    known = [key for key in met if any(key in found for found in changes.values())]
    means = {key: fmean(found[key] for found in changes.values() if key in found) for key in known}
    ranked = sorted(means, key=lambda key: -means[key])
    helped = [key for key in ranked if means[key] > 0][:_MOST_CHANGED]
    hurt = [key for key in ranked if means[key] < 0][-_MOST_CHANGED:]
    if not helped + hurt:
        return None
    several = len(pairs) > 1
    blocks = [
        [
            plain_row(
                key[1],
                f"{met[key]:,}",
                *[signed(means[key])] * several,
                *(signed(found[key]) if key in found else "–" for found in changes.values()),
            )
            for key in block
        ]
        for block in (helped, hurt)
    ]
    words, both = protocol_words(results[0]), [*pairs, *pairs.values()]
    names = [
        f"{result.label} − " + ("shuffled" if control.reads_text else control.label)
        for result, control in pairs.items()
    ]
    caption = (
        f"Change in accuracy (points). Of {len(means):,} {words.many}, language helps "
        f"{sum(m > 0 for m in means.values()):,} and hurts {sum(m < 0 for m in means.values()):,}. "
        "The extremes of many noisy differences are too large."
    )
    return Table(
        f"text effects {data_names(results)} {split}",
        f"{words.many.capitalize()} that language helps and hurts most: {_where(results, split)}",
        [caption, *notes.inputs(both)],
        [words.one.capitalize(), _count_header(results[0]), *["Mean"] * several, *names],
        "lr" + "r" * (several + len(names)),
        [block for block in blocks if block],
    )


def failed_trials(study: Study) -> Table | None:
    rows: list[tuple[str, str, Trial | SearchTrial]] = [
        (search_name(study, placed), f"search trial {number}", trial)
        for placed in placed_searches(study)
        for number, trial in study.search_trials(placed.search)
        if trial.status in _FAILED
    ]
    for result in study.results:
        for run in result.runs:
            split = f"class split {run.class_split}, " * (study.class_splits > 1)
            if (trial := result.trial(run)) and trial.status in _FAILED:
                rows.append((cell_name(result), f"{split}seed {run.seed}", trial))
    if not rows:
        return None
    return Table(
        "failed",
        f"Failed trials: {data_names(study.results)}",
        ["A crashed trial is tried again when the study is next run. A diverged one is not."],
        ["Cell", "Trial", "Status", "Key", "Reason"],
        "llllp",
        [[plain_row(cell, which, t.status, t.key, t.reason or "–") for cell, which, t in rows]],
        stub=2,
    )


def _met_often(results: Sequence[Result], split: str) -> dict[ClassKey, int]:
    """The extremes would otherwise belong to whichever classes were met once or twice."""
    met: dict[ClassKey, int] = {}
    for result in results:
        for key, episodes in mistakes(result).episodes.items():
            if key[0] == split:
                met[key] = max(met.get(key, 0), episodes)
    usual = median(met.values()) / len(results[0].cells)
    return {key: episodes for key, episodes in met.items() if episodes >= usual / 2}


def _count_header(result: Result) -> str:
    return "Images × seeds" if protocol_words(result).counts_labels else "Episodes"


def _where(results: Sequence[Result], split: str) -> str:
    return condition(results) + f", split {split}" * (len(results[0].splits) > 1)
