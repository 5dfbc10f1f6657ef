"""The table across data sets: means, ranks, and two kinds of test."""

from collections.abc import Sequence

from analysis.measures.comparisons import Contrast, Reference
from analysis.measures.overall import Ranking, first_of_each, overall_family, wilcoxon_tests
from analysis.render.layout import Table, plain_row
from analysis.stats.pivot import merged_axis
from analysis.stats.pooled import Pooled
from analysis.stats.ranks import datasets_needed
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import condition, count, data_names, difference, p_value
from analysis.wording.protocols import accuracy_name


def overall_tables(
    rankings: Sequence[Ranking], reference: Reference | None = None, margin: float | None = None
) -> list[Table]:
    """One for each task."""
    return [_table(ranking, rankings, reference, margin) for ranking in rankings]


def _table(
    ranking: Ranking, others: Sequence[Ranking], reference: Reference | None, margin: float | None
) -> Table:
    results = ranking.results
    axes = [merged_axis([result.study for result in results], name) for name in ranking.varied]
    family = overall_family(ranking, others, reference, margin)
    compared, datasets = first_of_each(family), len(ranking.datasets)
    wilcoxon = wilcoxon_tests(family) if family and datasets >= datasets_needed(len(family)) else {}
    traits = entries.traits([row.parts for row in ranking.rows])
    shown = list(compared.values())
    tests = {"Difference": [difference(each.difference) for each in shown if each.difference]}
    tests |= entries.evidence_columns(shown)
    if wilcoxon:
        tests["Wilcoxon p"] = [p_value(wilcoxon[row][1]) for row in compared]
    tests["Verdict"] = [entries.verdict(each, notes.sample_noun(results)) for each in shown]
    tests = tests if shown else {}
    tested = dict(zip(compared, zip(*tests.values(), strict=True), strict=True))
    rows = []
    for (row, point), *trait in zip(ranking.rows.items(), *traits.values(), strict=True):
        stub = plain_row(*(axis.heading(point[axis.name]) for axis in axes), *trait)
        rank = f"{ranking.ranks[row]:.2f}" if row in ranking.ranks else "–"
        rows.append(
            [
                *stub,
                entries.accuracy_entry(row),
                *plain_row(rank, *tested.get(row, ["–"] * len(tests))),
            ]
        )
    first = [result for result in results if result.study is results[0].study]
    task = condition(first, but=["dataset", *ranking.varied])
    caption = [
        f"Mean of {data_names(results)} ± 95% Welch interval, for these data sets.",
        _test_note(family[0], reference) if family else "",
        "Wilcoxon's test is for other data sets." * bool(wilcoxon),
        *entries.evidence_notes(shown),
    ]
    return Table(
        f"overall {task}",
        f"Mean {accuracy_name(results)} (%) and rank over {count(datasets, 'data set')}: {task}",
        [*caption, *notes.inputs(results), *notes.failures(results)],
        [*(axis.header for axis in axes), *traits, "Mean", "Rank", *tests],
        "l" * (len(axes) + len(traits)) + "r" + "r" * max(len(tests), 1) + "p" * bool(tests),
        [rows],
        stub=len(axes),
        latex=entries.latex_labels(results),
    )


def _test_note(first: Contrast[Pooled], reference: Reference | None) -> str:
    base = first.reference.first.label
    if reference and reference.axis != "method":
        base = str(reference) if reference.axis else "each method's control without language"
    family = "the column" if reference else "all pairs"
    return f"Paired differences are from {base}, with p Holm-corrected over {family}."
