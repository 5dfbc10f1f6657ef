"""The entries, and the notes on them, that several kinds of table share."""

from collections.abc import Iterable, Sequence

from analysis.measures.comparisons import Comparison
from analysis.render.layout import TableEntry
from analysis.stats.results import Result
from analysis.wording import notes
from analysis.wording.phrases import count, plus_minus, points, value_range


def accuracy_entry(result: Result, balanced: bool = False) -> TableEntry:
    """A mean and its interval, with what is unusual about its runs."""
    if result.estimate is None:
        reasons = set(result.missing.values())
        return TableEntry(reasons.pop() if len(reasons) == 1 else "no result")
    text = f"{result.estimate.mean:.1f}{plus_minus(result.half_width)}"
    suffix = f" [{result.balanced:.1f}]" if balanced and result.balanced is not None else ""
    return TableEntry(text, suffix=suffix + run_marks([result]))


def run_marks(results: Sequence[Result]) -> str:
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
        "Validation shots": [value_range([r.cell.val_shots for r in row]) for row in rows],
    }
    return {header: column for header, column in found.items() if len(set(column)) > 1}


def unbalanced(results: Iterable[Result]) -> bool:
    """Whether balanced accuracy tells anything that accuracy does not."""
    return any(
        r.balanced is not None and r.estimate and abs(r.balanced - r.estimate.mean) > 1e-6
        for r in results
    )


def latex_labels(results: Iterable[Result]) -> dict[str, str]:
    found = ((r.label, r.study.manifest.methods[r.method].latex) for r in results)
    return {label: latex for label, latex in found if latex}


def verdict(comparison: Comparison, noun: str) -> str:
    """`noun` is what the test is over."""
    found = comparison.difference
    if found is None:
        return "no seed in common"
    if comparison.tested is None:
        return "a run failed: no test"
    if comparison.p_holm is None:
        return f"one {noun}: no test" if found.samples == 1 else "no variance: no test"
    parts = ["higher" if found.mean > 0 else "lower"] * comparison.distinguished
    if comparison.equivalent and comparison.margin:
        parts.append(f"within {points(comparison.margin)}")
    return ", ".join(parts) or f"not distinguished at {count(found.samples, noun)}"


def margin_note(margin: float | None) -> str:
    return f"p (equiv.): two one-sided tests against {points(margin)}." if margin else ""
