"""Where a study went badly: its hardest test classes, text's effect on each, and failed trials."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from statistics import fmean, median

from analysis.measures.comparisons import controls
from analysis.measures.mistakes import ClassKey, mistakes
from analysis.measures.searches import placed_searches
from analysis.records import Trial
from analysis.render.layout import Table, TableEntry, plain_row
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
_Columns = dict[str, dict[ClassKey, float]]


def hardest_classes(results: Sequence[Result], split: str) -> Table:
    """`results` have finished runs, and are at one point of the grid."""
    many = protocol_words(results[0]).many
    columns = {r.label + entries.leak_mark([r]): mistakes(r).accuracy() for r in results}
    means = _means(results, columns, split)
    hardest = sorted(means, key=means.__getitem__)[:_HARDEST]
    caption = (
        f"Accuracy (%) on the hardest of the {len(means):,} {many} that were met often. The lowest "
        "of many noisy means are too low."
    )
    return _class_table(f"Hardest {many}", caption, results, columns, [hardest], "{:.1f}".format)


def text_effects(results: Sequence[Result], split: str) -> Table | None:
    """The classes that language helps and hurts most, over each method's first control."""
    pairs = {r: control for r in results for control in controls(r)[::-1] if r.shared_runs(control)}
    columns: _Columns = {}
    for result, control in pairs.items():
        with_text = mistakes(result, control).accuracy()
        without = mistakes(control, result).accuracy()
        name = f"{result.label} − {'shuffled' if control.reads_text else control.label}"
        columns[name] = {key: with_text[key] - without[key] for key in with_text.keys() & without}
    means = _means(list(pairs), columns, split) if pairs else {}
    ranked = sorted(means, key=lambda key: -means[key])
    helped, hurt = [k for k in ranked if means[k] > 0], [k for k in ranked if means[k] < 0]
    if not helped + hurt:
        return None
    many = protocol_words(results[0]).many
    caption = (
        f"Change in accuracy (points). Of {len(means):,} {many}, language helps {len(helped):,} "
        f"and hurts {len(hurt):,}. The extremes of many noisy differences are too large."
    )
    title = f"{many.capitalize()} that language helps and hurts most"
    blocks = filter(None, [helped[:_MOST_CHANGED], hurt[-_MOST_CHANGED:]])
    return _class_table(title, caption, list(pairs), columns, list(blocks), signed)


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


def _met(results: Sequence[Result]) -> Counter[ClassKey]:
    return reduce(or_, (mistakes(result).episodes for result in results))


def _means(results: Sequence[Result], columns: _Columns, split: str) -> dict[ClassKey, float]:
    """Of the classes met often: the extremes would otherwise be those met once or twice."""
    met = {key: episodes for key, episodes in _met(results).items() if key[0] == split}
    usual = median(met.values()) / len(results[0].cells)
    scores = {key: [found[key] for found in columns.values() if key in found] for key in met}
    return {key: fmean(found) for key, found in scores.items() if found and met[key] >= usual / 2}


def _class_table(
    title: str,
    caption: str,
    results: Sequence[Result],
    columns: _Columns,
    blocks: Sequence[Sequence[ClassKey]],
    form: Callable[[float], str],
) -> Table:
    words, met, split = protocol_words(results[0]), _met(results), blocks[0][0][0]
    where = condition(results) + f", split {split}" * (len(results[0].splits) > 1)
    shown = [("Mean", _means(results, columns, split))] * (len(columns) > 1) + [*columns.items()]
    counted = "Images × seeds" if words.counts_labels else "Episodes"

    def row(key: ClassKey) -> list[TableEntry]:
        scores = (form(found[key]) if key in found else "–" for _, found in shown)
        return plain_row(key[1], f"{met[key]:,}", *scores)

    return Table(
        f"{title.split()[0]} {data_names(results)} {split}",
        f"{title}: {where}",
        [caption, *notes.inputs(results)],
        [words.one.capitalize(), counted, *(name for name, _ in shown)],
        "lr" + "r" * len(shown),
        [list(map(row, block)) for block in blocks],
        latex=entries.latex_labels(results),
    )
