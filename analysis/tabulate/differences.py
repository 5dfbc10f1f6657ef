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
    labelled = entries.counts_labels(results)

    def row(comparison: Comparison[Result]) -> list[TableEntry]:
        result = comparison.result
        stub = [*(axis.heading(comparison.point[axis.name]) for axis in axes), result.label]
        stub.append(_name(comparison, reference) if named else entries.yes_or_no([result]))
        stub += [
            " v. ".join(notes.labels_used([r]) for r in (result, comparison.reference))
        ] * labelled
        tests = [comparison.p_holm, *[comparison.p_equivalence_holm] * bool(margin)]
        verdict = entries.verdict(comparison, notes.sample_noun([result]))
        return [*plain_row(*stub), _entry(comparison), *plain_row(*map(p_value, tests), verdict)]

    blocks: list[list[list[TableEntry]]] = [[]]
    for family in found:
        if blocks[-1] and len(found) < len(comparisons):
            blocks.append([])
        blocks[-1].extend(map(row, family))
    header = [*(axis.header for axis in axes), "Method", "Against" if named else "Language at test"]
    header += ["Labels"] * labelled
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
    paired, planned = _paired_runs(comparison)
    suffix = f" ({paired}/{planned})" * (paired < planned) + entries.leak_mark([result, other])
    return TableEntry(
        difference(comparison.difference), suffix=suffix + "†" * result.cell.inherited
    )


def _paired_runs(comparison: Comparison[Result]) -> tuple[int, int]:
    result, other = comparison.result, comparison.reference
    return len(result.shared_runs(other)), len({*result.runs, *other.runs})


def _caption(
    comparisons: Sequence[Comparison[Result]], results: Sequence[Result], reference: Reference
) -> list[str]:
    pairing = "class split and seed" if results[0].study.class_splits > 1 else "seed"
    family = {
        None: "the pairs of each condition",
        "method": "the methods of each condition",
        "language": "each method's ablations",
    }.get(reference.axis, "each method's differences in one condition")
    found = [
        f"Differences are paired by {pairing}. {notes.uncertainty(results, paired=True)}",
        f"p is from a two-sided paired t-test, Holm-corrected over {family}; the intervals are "
        "not corrected. Higher and lower mean p < 0.05. "
        + entries.margin_note(comparisons[0].margin),
        "Each method is set against the same model without text, or against itself reading other "
        "classes' text, where the gain includes any harm that wrong text does."
        * (reference == CONTROLS),
        "Each method is set against itself at its default settings." * (reference == UNTUNED),
        notes.budget(results),
        notes.inheritance([comparison.result for comparison in comparisons]),
        *notes.inputs(results),
    ]
    if entries.counts_labels(results):
        found.append(notes.labels_note(results, []))
    if any(c.difference and c.difference.half_width == 0 for c in comparisons):
        noun = notes.sample_noun(results)
        found.append(
            f"± 0.0: every {noun} gave the same difference, so there is no variance to test."
        )
    if any(0 < paired < planned for paired, planned in map(_paired_runs, comparisons)):
        found.append("(k/n): only k of n seeds are in both cells.")
    return [*filter(None, found), *notes.missing_seeds(results)]
