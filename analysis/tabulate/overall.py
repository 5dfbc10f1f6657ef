"""The table across data sets: means, ranks, and two kinds of test."""

from collections.abc import Sequence

from analysis.measures.comparisons import Comparison, Reference
from analysis.measures.overall import Pooled, Ranking, first_of_each, overall_family, wilcoxon_tests
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.pivot import merged_axis
from analysis.stats.ranks import datasets_needed
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import count, data_names, difference, p_value, plus_minus
from analysis.wording.protocols import accuracy_name


def overall_tables(
    rankings: Sequence[Ranking], reference: Reference | None = None, margin: float | None = None
) -> list[Table]:
    """One for each task."""
    return [_table(ranking, rankings, reference, margin) for ranking in rankings]


def _table(
    ranking: Ranking, others: Sequence[Ranking], reference: Reference | None, margin: float | None
) -> Table:
    results, points = ranking.results, list(ranking.rows.values())
    studies = [result.study for result in results]
    varied = [name for name in points[0] if len({at[name] for at in points} - {None}) > 1]
    axes = [merged_axis(studies, name) for name in dict.fromkeys(["method", *varied])]
    family = overall_family(ranking, others, reference, margin)
    compared, datasets = first_of_each(family), len(ranking.datasets)
    wilcoxon = wilcoxon_tests(family) if family and datasets >= datasets_needed(len(family)) else {}
    traits = entries.traits([list(row.results.values()) for row in ranking.rows])
    tests = ["Difference", "p (Holm)", *["p (equiv.)"] * bool(margin)]
    tests = [*tests, *["Wilcoxon p"] * bool(wilcoxon), "Verdict"] * bool(family)
    rows = []
    for (row, point), *trait in zip(ranking.rows.items(), *traits.values(), strict=True):
        stub = plain_row(*(axis.heading(point[axis.name]) for axis in axes), *trait)
        rank = f"{ranking.ranks[row]:.2f}" if row in ranking.ranks else "–"
        found = ["–"] * len(tests)
        if (each := compared.get(row)) and each.difference:
            ps = [
                each.p_holm,
                *[each.p_equivalence_holm] * bool(margin),
                *wilcoxon.get(row, [])[1:],
            ]
            verdict = entries.verdict(each, notes.sample_noun([row.first]))
            found = [difference(each.difference), *map(p_value, ps), verdict]
        rows.append([*stub, _mean(row), *plain_row(rank, *found)])
    constant = {n: at for point in points for n, at in point.items() if at is not None}
    task = ", ".join(
        phrase
        for name, value in constant.items()
        if name not in ("method", *varied) and (phrase := merged_axis(studies, name).phrase(value))
    )
    caption = [
        f"Mean of {data_names(results)} ± 95% Welch interval, for these data sets.",
        _test_note(family[0], reference) if family else "",
        "Wilcoxon's test is for other data sets." * bool(wilcoxon),
        entries.margin_note(margin),
    ]
    return Table(
        f"overall {task}",
        f"Mean {accuracy_name(results)} (%) and rank over {count(datasets, 'data set')}: {task}",
        [*caption, *notes.inputs(results), *notes.failures(results)],
        [*(axis.header for axis in axes), *traits, "Mean", "Rank", *tests],
        "l" * (len(axes) + len(traits)) + "rr" + "r" * len(tests[1:]) + "p" * bool(tests),
        [rows],
        stub=len(axes),
        latex=entries.latex_labels(results),
    )


def _mean(row: Pooled) -> TableEntry:
    if row.estimate is None:
        return TableEntry(f"lacks {len(row.lacking)} of {len(row.datasets)}")
    text = f"{row.estimate.mean:.1f}{plus_minus(row.estimate.half_width)}"
    return TableEntry(text, suffix=entries.run_marks(list(row.results.values())))


def _test_note(first: Comparison[Pooled], reference: Reference | None) -> str:
    base = first.reference.first.label
    if reference and reference.axis != "method":
        base = str(reference) if reference.axis else "each method's control without language"
    family = "the column" if reference else "all pairs"
    return f"Paired differences are from {base}, with p Holm-corrected over {family}."
