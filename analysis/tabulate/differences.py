"""Tables of paired differences."""

from collections.abc import Sequence

from analysis.measures.comparisons import (
    CONTROLS,
    FULL_LANGUAGE,
    Comparison,
    Family,
    Reference,
    against_method,
    all_pairs,
    families,
)
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import Result, Study
from analysis.stats.sweeps import Sweep, sweeps_along
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import difference, p_value, place, where
from analysis.wording.protocols import accuracy_name

UNTUNED = Reference("val_shots", 0)


def method_differences(sweep: Sweep, reference: Reference, margin: float | None) -> Table | None:
    found = against_method(sweep, str(reference.value), margin)
    return difference_table(found, reference, [sweep.axis.name])


def study_differences(study: Study, reference: Reference, margin: float | None) -> Table | None:
    found = list(families(study, reference, margin))
    return difference_table(found, reference, [reference.axis] if reference.axis else [])


def encoder_table(study: Study, margin: float | None, everywhere: bool = False) -> Table | None:
    """Every pair of encoders: on each data set at the headline, or at every point of the grid."""
    found = sweeps_along(study, "encoder")
    near = [s for s in found if study.filled({**s.point, "dataset": None}) == study.headline]
    chosen = found if everywhere else near or found[:1]
    pairs = [each for sweep in chosen for each in all_pairs(sweep, margin)]
    return difference_table(pairs, Reference("encoder"), ["encoder"])


def difference_table(
    found: Sequence[Family], reference: Reference, shown: Sequence[str] = ()
) -> Table | None:
    """Of one study. Each axis in `shown`, and each other that varies, gets a column."""
    comparisons = [comparison for family in found for comparison in family]
    if not comparisons:
        return None
    results = list(dict.fromkeys(r for c in comparisons for r in (c.result, c.reference)))
    study, margin = results[0].study, comparisons[0].margin
    used = [name for name in study.axes if any(r.axes[name] is not None for r in results)]
    places = {name: {c.point[name] for c in comparisons} - {None} for name in used}
    axes = [study.axes[name] for name in used if name in shown or len(places[name]) > 1]
    held = {n: at for n in used for at in places[n] if study.axes[n] not in axes}
    named = reference.value is None
    traits = entries.traits([[comparison.result] for comparison in comparisons])
    traits.pop("Validation shots", None)
    extra = [c.result.cell.val_shots - c.reference.cell.val_shots for c in comparisons]
    if named:
        traits = {"Against": [_name(comparison, reference) for comparison in comparisons]}
    if any(extra):
        traits["Validation shots"] = [
            f"{abs(n)} {'more' if n > 0 else 'fewer'}" if n else "same" for n in extra
        ]
    columns = zip(*traits.values(), strict=True)

    def row(comparison: Comparison[Result]) -> list[TableEntry]:
        result = comparison.result
        stub = [axis.heading(comparison.point[axis.name]) for axis in axes]
        stub += [result.label, *next(columns, ())]
        tests = [comparison.p_holm, *[comparison.p_equivalence_holm] * bool(margin)]
        verdict = entries.verdict(comparison, notes.sample_noun([result]))
        return [*plain_row(*stub), _entry(comparison), *plain_row(*map(p_value, tests), verdict)]

    blocks: list[list[list[TableEntry]]] = [[]]
    for family in found:
        if blocks[-1] and len(found) < len(comparisons):
            blocks.append([])
        blocks[-1].extend(map(row, family))
    header = [*(axis.header for axis in axes), "Method", *traits]
    numbers = ["Difference", "p (Holm)", *["p (equiv.)"] * bool(margin)]
    subject = _subject(comparisons, reference).replace("{}", accuracy_name(results), 1)
    return Table(
        f"{study.store.folder.name} {' '.join(shown)} {place(study, held)} against {reference}",
        f"{subject} (points): {where(study, held)}".removesuffix(": "),
        _caption(comparisons, results, reference),
        [*header, *numbers, "Verdict"],
        "l" * len(header) + "r" * len(numbers) + "p",
        blocks,
        stub=len(axes) + 1 if len(header) + len(numbers) > 6 else 0,
        latex=entries.latex_labels(results),
    )


def _subject(comparisons: Sequence[Comparison[Result]], reference: Reference) -> str:
    if reference == CONTROLS:
        return "Gain in {} from language"
    if reference == UNTUNED:
        return "Gain in {} from tuning"
    axis = comparisons[0].result.study.all_axes[reference.axis or ""]
    if reference.value is None:
        return f"Difference in {{}} between {axis.title}s"
    name = axis.phrase(reference.value) or axis.heading(reference.value)
    if reference == FULL_LANGUAGE:
        name = "full language"
    elif axis.name == "method" and all(c.reference.axes["shots"] == 0 for c in comparisons):
        name = f"0-shot {name}"
    return f"Difference in {{}} from {name}"


def _name(comparison: Comparison[Result], reference: Reference) -> str:
    other = comparison.reference
    if reference.axis:
        return other.study.axes[reference.axis].heading(other.axes[reference.axis])
    return "shuffled text" if other.reads_text else other.label


def _entry(comparison: Comparison[Result]) -> TableEntry:
    result, other = comparison.result, comparison.reference
    if comparison.difference is None:
        return TableEntry("–")
    paired, planned = len(result.shared_runs(other)), len({*result.runs, *other.runs})
    suffix = f" ({paired}/{planned})" * (paired < planned) + "†" * result.cell.inherited
    return TableEntry(difference(comparison.difference), suffix=suffix)


def _caption(
    comparisons: Sequence[Comparison[Result]], results: Sequence[Result], reference: Reference
) -> list[str]:
    family = "each condition" if reference.axis in (None, "method") else "each method"
    shuffled = reference == CONTROLS and any(c.reference.reads_text for c in comparisons)
    return [
        notes.uncertainty(results, paired=True),
        f"p: two-sided paired t-test, Holm-corrected within {family}.",
        entries.margin_note(comparisons[0].margin),
        "A gain against shuffled text includes the harm of wrong text." * shuffled,
        notes.inheritance([comparison.result for comparison in comparisons]),
        *notes.inputs(results),
        *notes.failures(results),
    ]
