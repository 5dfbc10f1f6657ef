"""Tables of differences paired by seed."""

from collections.abc import Sequence

from analysis.render.layout import Entry, Table
from analysis.stats.comparisons import Comparison, against_full_language, against_method
from analysis.stats.sweeps import Sweep
from analysis.tabulate import captions

_HEADINGS = {"shots": "Shots", "language": "Language", "descriptions": "D"}


def method_table(sweep: Sweep, method: str) -> Table | None:
    families = against_method(sweep, method)
    if not families:
        return None
    blocks = [[(captions.heading(sweep.axis, at), c) for c in own] for at, own in families.items()]
    reference = sweep.study.label(method)
    if all(c.reference.axes["shots"] == 0 for block in blocks for _, c in block):
        reference = f"0-shot {reference}"
    return _table(sweep, reference, "the methods of each condition", blocks)


def ablation_table(sweep: Sweep) -> Table | None:
    blocks = [
        [(captions.heading(sweep.axis, c.result.axes[sweep.axis]), c) for c in own]
        for own in against_full_language(sweep).values()
    ]
    return _table(sweep, "full language", "each method's ablations", blocks) if blocks else None


def _table(
    sweep: Sweep, reference: str, family: str, blocks: Sequence[Sequence[tuple[str, Comparison]]]
) -> Table:
    study = sweep.study
    comparisons = [comparison for block in blocks for _, comparison in block]
    results = [result for c in comparisons for result in (c.result, c.reference)]
    notes = [
        f"Differences are paired by seed. {captions.uncertainty(study)}",
        f"p is from a two-sided paired t-test, Holm-corrected over {family}; the intervals are "
        "not corrected. Higher and lower mean p < 0.05. Not distinguished does not mean equal.",
        captions.budget(study, results),
    ]
    if inherited := captions.inheritance([c.result for c in comparisons]):
        notes.append(inherited)
    if any(c.difference and c.difference.half_width == 0 for c in comparisons):
        notes.append("± 0.0: every seed gave the same difference, so there is no variance to test.")
    if any(c.difference and c.difference.seeds < len(study.manifest.seeds) for c in comparisons):
        notes.append("(k/n): only k of n seeds are in both cells.")
    return Table(
        f"{study.store.folder.name} {sweep.axis} {captions.place(sweep.held)} against {reference}",
        f"Difference in {captions.task_name(study).lower()} test accuracy from {reference} "
        f"(points): {captions.where(sweep)}",
        notes + captions.missing_seeds(results),
        [
            _HEADINGS.get(sweep.axis, sweep.axis),
            *("Method", "Language at test", "Difference", "p (Holm)", "Verdict"),
        ],
        "lllrrp",
        [[_row(heading, comparison) for heading, comparison in block] for block in blocks],
    )


def _row(heading: str, comparison: Comparison) -> list[Entry]:
    result, difference, p = comparison.result, comparison.difference, comparison.p_holm
    study = result.study
    start = [
        Entry(heading),
        Entry(study.label(result.method)),
        Entry(captions.language_at_test(study, result.method)),
    ]
    if difference is None:
        return [*start, Entry("–"), Entry("–"), Entry("no seed in common")]
    text = f"{difference.mean:+z.1f}".replace("-", "−")
    text += captions.plus_minus(difference.half_width)
    planned = len(study.manifest.seeds)
    suffix = f" ({difference.seeds}/{planned})" * (difference.seeds < planned)
    if p is None:
        verdict = "one seed: no test" if difference.seeds == 1 else "no variance: no test"
    elif comparison.distinguished:
        verdict = "higher" if difference.mean > 0 else "lower"
    else:
        verdict = f"not distinguished at {difference.seeds} seeds"
    return [
        *start,
        Entry(text, suffix=suffix + "†" * result.cell.inherited),
        Entry("–" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"),
        Entry(verdict),
    ]
