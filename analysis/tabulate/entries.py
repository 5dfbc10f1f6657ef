"""The entries, and the notes on them, that several kinds of table share."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from analysis.measures.comparisons import Contrast
from analysis.render.layout import TableEntry
from analysis.stats.pooled import Pooled
from analysis.stats.results import Result
from analysis.wording import notes
from analysis.wording.phrases import count, p_value, plus_minus, points, value_range


def accuracy_entry(found: Result | Pooled, other_accuracy: bool = False) -> TableEntry:
    """A mean and its interval, with what is unusual about its runs."""
    results = found.parts
    if found.estimate is None:
        reasons = {why for result in results for why in result.missing.values()}
        return TableEntry(reasons.pop() if len(reasons) == 1 else "no result" if reasons else "–")
    half_width = found.half_width if isinstance(found, Result) else found.estimate.half_width
    if len(results) > 1 and results[0].study.interval == "episodes":
        half_width = None
    scores = other_accuracies(results) if other_accuracy else {}
    suffix = f" [{fmean(scores.values()):.1f}]" if len(scores) == len(results) else ""
    text = f"{found.estimate.mean:.1f}{plus_minus(half_width)}"
    return TableEntry(text, suffix=suffix + _run_marks(results))


def _run_marks(results: Sequence[Result]) -> str:
    """How many of their runs have a result, unless all do; how many diverged; and any leak."""
    done, planned = sum(len(r.trials) for r in results), sum(len(r.runs) for r in results)
    diverged = sum(result.diverged for result in results)
    counts = f" ({done}/{planned})" * (done < planned) + f" ({diverged} diverged)" * bool(diverged)
    return counts + leak_mark(results)


def leak_mark(results: Iterable[Result]) -> str:
    return notes.LEAK_MARK * any(result.leak for result in results)


def traits(rows: Sequence[Sequence[Result]]) -> dict[str, list[str]]:
    """By header, the columns that tell these rows apart by what their methods were given."""
    found = {
        "Language at test": [
            "yes" if any(r.language_at_test for r in row) else "no" for row in rows
        ],
        "Transductive": ["yes" if any(r.info.transductive for r in row) else "no" for row in rows],
        "Val. shots": [value_range([r.cell.val_shots for r in row]) for row in rows],
    }
    return {header: column for header, column in found.items() if len(set(column)) > 1}


def other_accuracies(results: Iterable[Result]) -> dict[Result, float]:
    """Balanced accuracy or, where a study goes by that, the plain one."""
    return {r: score for r in results if (score := r.score(not r.study.balanced)) is not None}


def latex_labels(results: Iterable[Result]) -> dict[str, str]:
    return {result.label: result.info.latex for result in results if result.info.latex}


def verdict(comparison: Contrast, noun: str) -> str:
    """`noun` is what the test is over."""
    found = comparison.difference
    if found is None:
        return "no seed in common"
    if comparison.tested is None:
        return "a run failed: no test"
    if comparison.p_holm is None and not found.level:
        return f"one {noun}: no test" if found.samples == 1 else "no variance: no test"
    parts = ["higher" if found.mean > 0 else "lower"] * comparison.distinguished
    if comparison.equivalent and comparison.margin:
        parts.append(f"within {points(comparison.margin)}")
    if found.level:
        return f"{', '.join(parts) or 'undecided'} at {count(found.samples, noun)}, sequentially"
    return ", ".join(parts) or "not distinguished"


def evidence_columns(comparisons: Sequence[Contrast]) -> dict[str, list[str]]:
    """By header, what follows each difference: its interval for new classes, and its tests."""
    wider = [each.difference and each.difference.new_classes for each in comparisons]
    found = {}
    if any(wider):
        found["New classes"] = [plus_minus(e.half_width).strip() if e else "–" for e in wider]
    found["p (Holm)"] = [p_value(each.p_holm) for each in comparisons]
    if any(each.margin for each in comparisons):
        found["p (equiv.)"] = [p_value(each.p_equivalence_holm) for each in comparisons]
    return found


def evidence_notes(comparisons: Sequence[Contrast]) -> list[str]:
    """On those of `evidence_columns` that need one."""
    wider = any(each.difference and each.difference.new_classes for each in comparisons)
    margin = comparisons[0].margin if comparisons else None
    return [
        "New classes: Nadeau and Bengio's interval." * wider,
        f"p (equiv.): two one-sided tests against {points(margin)}." if margin else "",
    ]
