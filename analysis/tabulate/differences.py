"""Tables of paired differences."""

from collections.abc import Collection, Sequence
from itertools import islice

from analysis.measures.comparisons import (
    CONTROLS,
    UNTUNED,
    Contrast,
    Family,
    Reference,
)
from analysis.measures.decisions import decisions
from analysis.measures.overall import with_averages
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import Result, Study
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import (
    capitalised,
    count,
    data_names,
    difference,
    partial_settings,
    plus_minus,
    points,
    where,
)
from analysis.wording.protocols import accuracy_name
from analysis.wording.verdicts import decision_name


def verdict_table(study: Study) -> Table | None:
    found = [(each, each.last) for each in decisions(study) if each.last]
    if not found:
        return None
    results = [result for each, _ in found for result in each.results]
    question, noun = found[0][0].question, notes.sample_noun(results)
    wider = any(last.new_classes for _, last in found)
    rows = [
        plain_row(
            decision_name(each),
            difference(last),
            *[plus_minus(last.new_half_width).strip()] * wider,
            str(last.samples),
            each.verdict,
        )
        for each, last in found
    ]
    caption = [
        f"Paired mean ± 95% sequential interval, corrected over comparisons and looks, with at "
        f"most {count(question.at_most, noun)}. Within: smaller than {points(question.margin)}.",
        "New classes: Nadeau and Bengio's interval." * wider,
    ]
    return Table(
        f"{study.name} verdicts",
        f"Verdicts on {accuracy_name(results)} (points): {data_names(results)}",
        caption + notes.inputs(results),
        ["Comparison", "Difference", *["New classes"] * wider, f"{capitalised(noun)}s", "Verdict"],
        "lr" + "r" * wider + "rp",
        [rows],
    )


def difference_table(
    found: Sequence[Family], reference: Reference, among: Collection[Result] = ()
) -> Table | None:
    """Of one study: each pair once, of the results `among` if any are given, and their averages."""
    listed, kept = set[tuple[Result, ...]](), []
    for family in with_averages(found):
        new = [c for c in family if tuple(c.results) not in listed]
        listed.update(tuple(each.results) for each in new)
        kept.append([c for c in new if not among or all(r in among for r in c.result.parts)])
    found, comparisons = list(filter(None, kept)), [c for family in kept for c in family]
    if not comparisons:
        return None
    results = list(dict.fromkeys(result for each in comparisons for result in each.results))
    study, named = results[0].study, reference.value is None
    places = {name: {c.point[name] for c in comparisons} - {None} for name in study.axes}
    axes = [a for n, a in study.axes.items() if n == reference.axis or len(places[n]) > 1]
    held = {n: at for n in places for at in places[n] if study.axes[n] not in axes}
    held = {name: at for name, at in held.items() if name not in partial_settings(results)}
    traits = entries.traits([comparison.result.parts for comparison in comparisons])
    traits.pop("Val. shots", None)
    extra = [c.results[0].cell.val_shots - c.results[-1].cell.val_shots for c in comparisons]
    if named:
        traits = {"Against": [_name(comparison, reference) for comparison in comparisons]}
    if any(extra):
        traits["Val. shots"] = [
            f"{abs(n)} {'more' if n > 0 else 'fewer'}" if n else "same" for n in extra
        ]
    tests = entries.evidence_columns(comparisons)
    rows = iter(
        [
            *plain_row(*(axis.heading(each.point[axis.name]) for axis in axes)),
            TableEntry(each.results[0].label),
            *plain_row(*(column[number] for column in traits.values())),
            _entry(each),
            *plain_row(*(column[number] for column in tests.values())),
            TableEntry(entries.verdict(each, notes.sample_noun(each.results))),
        ]
        for number, each in enumerate(comparisons)
    )
    blocks = [list(islice(rows, len(family))) for family in found if len(found) < len(comparisons)]
    header = [*(axis.header for axis in axes), "Method", *traits]
    numbers = ["Difference", *tests]
    subject = _subject(comparisons, reference).replace("{}", accuracy_name(results), 1)
    return Table(
        f"{study.name} against {reference}",
        f"{subject} (points): {where(study, held)}".removesuffix(": "),
        _caption(comparisons, results, reference),
        [*header, *numbers, "Verdict"],
        "l" * len(header) + "r" * len(numbers) + "p",
        blocks or [list(rows)],
        stub=len(axes) + 1 + named,
        latex=entries.latex_labels(results),
    )


def _subject(comparisons: Sequence[Contrast], reference: Reference) -> str:
    if reference == CONTROLS:
        return "Gain in {} from language"
    if reference == UNTUNED:
        return "Gain in {} from tuning"
    axis = comparisons[0].results[0].study.all_axes[reference.axis or ""]
    if reference.value is None:
        return f"Difference in {{}} between {axis.title}s"
    name = axis.said(reference.value)
    if axis.name == "method" and all(c.results[-1].axes["shots"] == 0 for c in comparisons):
        name = f"0-shot {name}"
    return f"Difference in {{}} from {name}"


def _name(comparison: Contrast, reference: Reference) -> str:
    other = comparison.results[-1]
    if reference.axis:
        return other.study.axes[reference.axis].heading(other.axes[reference.axis])
    return "shuffled text" if other.reads_text else other.label


def _entry(comparison: Contrast) -> TableEntry:
    if comparison.difference is None:
        return TableEntry("–")
    sides = list(zip(comparison.result.parts, comparison.reference.parts, strict=True))
    paired = sum(len(one.shared_runs(other)) for one, other in sides)
    planned = sum(len({*one.runs, *other.runs}) for one, other in sides)
    suffix = f" ({paired}/{planned})" * (paired < planned) + "†" * sides[0][0].cell.inherited
    return TableEntry(difference(comparison.difference), suffix=suffix)


def _caption(
    comparisons: Sequence[Contrast], results: Sequence[Result], reference: Reference
) -> list[str]:
    family = "each condition" if reference.axis in (None, "method") else "each method"
    shuffled = reference == CONTROLS and any(c.results[-1].reads_text for c in comparisons)
    return [
        notes.uncertainty(results, paired=True),
        f"p: two-sided paired t-test, Holm-corrected within {family}.",
        *entries.evidence_notes(comparisons),
        "A gain against shuffled text includes the harm of wrong text." * shuffled,
        notes.inheritance([result for each in comparisons for result in each.result.parts]),
        *notes.inputs(results),
        *notes.failures(results),
    ]
