"""The table across data sets: means, ranks, and two kinds of test."""

from collections.abc import Mapping, Sequence

from analysis.measures.comparisons import Reference
from analysis.measures.overall import (
    OverallComparison,
    Pooled,
    Ranking,
    overall_comparisons,
)
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.pivot import merged_axis
from analysis.stats.ranks import datasets_needed
from analysis.stats.results import Result
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import count, data_names, difference, p_value, plus_minus, where
from analysis.wording.protocols import accuracy_name


def overall_tables(
    rankings: Sequence[Ranking], reference: Reference | None = None, margin: float | None = None
) -> list[Table]:
    """One for each task."""
    return [
        _table(
            ranking, overall_comparisons(ranking, rankings, reference, margin), reference, margin
        )
        for ranking in rankings
    ]


def _table(
    ranking: Ranking,
    compared: Mapping[Pooled, OverallComparison],
    reference: Reference | None,
    margin: float | None,
) -> Table:
    results, points = ranking.results, list(ranking.rows.values())
    studies = [result.study for result in results]
    varied = [name for name in points[0] if len({at[name] for at in points} - {None}) > 1]
    axes = [merged_axis(studies, name) for name in dict.fromkeys(["method", *varied])]
    labelled = entries.counts_labels(results)
    rows, labels = [], []
    for row, point in ranking.rows.items():
        found = list(row.results.values())
        labels.append(notes.labels_used(found))
        stub = [*(axis.heading(point[axis.name]) for axis in axes), entries.yes_or_no(found)]
        rank = f"{ranking.ranks[row]:.2f}" if row in ranking.ranks else "–"
        tests = _tests(compared.get(row), margin) if compared else []
        rows.append(
            [*plain_row(*stub, *labels[-1:] * labelled), _mean(row), *plain_row(rank, *tests)]
        )
    header = [*(axis.header for axis in axes), "Language at test", *["Labels"] * labelled]
    numbers = ["Mean", "Rank"]
    if compared:
        numbers += ["Difference", "p (Holm)", *["p (equiv.)"] * bool(margin), "Wilcoxon p"]
    constant = {n: at for point in points for n, at in point.items() if at is not None}
    task = ", ".join(
        phrase
        for name, value in constant.items()
        if name not in ("method", *varied) and (phrase := merged_axis(studies, name).phrase(value))
    )
    datasets = count(len(ranking.datasets), "data set")
    caption = [_scope(ranking), *_test_notes(ranking, compared, reference, margin)]
    caption += [notes.labels_note(results, labels)] * labelled
    return Table(
        f"overall {task}",
        f"Mean {accuracy_name(results)} (%) over {datasets}: {task}",
        [*caption, notes.budget(results), *notes.inputs(results), *notes.missing_seeds(results)],
        [*header, *numbers, *["On these data sets"] * bool(compared)],
        "l" * len(header) + "r" * len(numbers) + "p" * bool(compared),
        [rows],
        stub=len(axes),
        latex=entries.latex_labels(results),
    )


def _mean(row: Pooled) -> TableEntry:
    if row.estimate is None:
        return TableEntry(f"lacks {len(row.lacking)} of {len(row.datasets)}")
    results = row.results.values()
    done, planned = sum(len(r.trials) for r in results), sum(len(r.runs) for r in results)
    return TableEntry(
        f"{row.estimate.mean:.1f}{plus_minus(row.estimate.half_width)}",
        suffix=f" ({done}/{planned})" * (done < planned) + entries.leak_mark(results),
    )


def _tests(found: OverallComparison | None, margin: float | None) -> list[str]:
    if found is None or found.on_these.difference is None:
        return ["–"] * (4 + bool(margin))
    comparison = found.on_these
    ps = [comparison.p_holm, *[comparison.p_equivalence_holm] * bool(margin), found.wilcoxon_holm]
    noun = notes.sample_noun([comparison.result.first])
    return [
        difference(found.on_these.difference),
        *map(p_value, ps),
        entries.verdict(comparison, noun),
    ]


def _scope(ranking: Ranking) -> str:
    results = ranking.results

    def conditions(results: Sequence[Result]) -> str:
        """With what the data set alone decides."""
        first, named = results[0], {*next(iter(ranking.rows.values())), "dataset", "encoder"}
        fixed = {
            n: at for r in results for n, at in r.axes.items() if n not in named and at is not None
        }
        return ", ".join(filter(None, [notes.sample(results), where(first.study, fixed)])) + "."

    fixed_tasks = " and test tasks" * any(result.card.fixed_tasks for result in results)
    return (
        f"The plain mean of {data_names(results)} ± a 95% interval that is conditional on these "
        f"data sets: their variances over {notes.sample_noun(results)}s{fixed_tasks} are added, "
        f"with Welch's degrees of freedom. {notes.by_dataset(results, conditions)} Rank: the "
        "average over the data sets, 1 being best. A row that lacks a data set or a seed is not "
        "ranked."
    )


def _test_notes(
    ranking: Ranking,
    compared: Mapping[Pooled, OverallComparison],
    reference: Reference | None,
    margin: float | None,
) -> list[str]:
    if not compared:
        return []
    first = next(iter(compared.values()))
    if reference is None:
        base = (
            f"{first.on_these.reference.first.label}, the best rank. That was picked after seeing "
            "the results, so for a claim name a baseline with --against"
        )
    elif reference.axis is None:
        base = "the method's counterpart without text, or else itself with shuffled text"
    else:
        base = (
            first.on_these.reference.first.label if reference.axis == "method" else str(reference)
        )
    found = [
        f"Differences are paired, from {base}. p is a Welch t-test's, for these data sets. "
        "Wilcoxon p is the signed-rank test's over data sets, for a claim about others. Both are "
        f"Holm-corrected down the column. {entries.margin_note(margin)}"
    ]
    datasets, size = len(ranking.datasets), first.family_size
    if size and datasets < datasets_needed(size):
        found.append(
            f"With {count(datasets, 'data set')} there are too few for Wilcoxon's test ever to "
            f"reject: its smallest p is {2 / 2**datasets:.3f} before correction, and with "
            f"{count(size, 'comparison')} it needs {datasets_needed(size)} data sets."
        )
    return found
