"""The entries, and the notes on them, that several kinds of table share."""

from collections.abc import Iterable, Sequence

from analysis.measures.comparisons import Comparison
from analysis.render.layout import TableEntry
from analysis.stats.results import Result
from analysis.wording import notes
from analysis.wording.phrases import count, plus_minus, points
from analysis.wording.protocols import protocol_words


def accuracy_entry(result: Result, balanced: bool = False) -> TableEntry:
    """A mean and its interval, with the count of its runs if it lacks any."""
    if result.estimate is None:
        reasons = set(result.missing.values())
        return TableEntry(reasons.pop() if len(reasons) == 1 else "no result")
    text = f"{result.estimate.mean:.1f}{plus_minus(result.half_width)}"
    suffix = f" [{result.balanced:.1f}]" if balanced and result.balanced is not None else ""
    suffix += f" ({len(result.trials)}/{len(result.runs)})" * bool(result.missing)
    return TableEntry(text, suffix=suffix + leak_mark([result]))


def leak_mark(results: Iterable[Result]) -> str:
    return notes.LEAK_MARK * any(result.leak for result in results)


def yes_or_no(results: Iterable[Result]) -> str:
    """Whether they read language at test."""
    return "yes" if any(result.language_at_test for result in results) else "no"


def counts_labels(results: Iterable[Result]) -> bool:
    return all(protocol_words(result).counts_labels for result in results)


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
    if comparison.p_holm is None:
        return f"one {noun}: no test" if found.samples == 1 else "no variance: no test"
    parts = ["higher" if found.mean > 0 else "lower"] * comparison.distinguished
    if comparison.equivalent and comparison.margin:
        parts.append(f"within {points(comparison.margin)}")
    return ", ".join(parts) or f"not distinguished at {count(found.samples, noun)}"


def margin_note(margin: float | None) -> str:
    if margin is None:
        return "Not distinguished does not mean equal."
    return (
        f"p (equiv.) is from two one-sided tests against a difference of {points(margin)} or "
        "more, corrected likewise; below 0.05, the difference is within that."
    )


def caveats(results: Sequence[Result]) -> list[str]:
    """What a reader must know of the unusual entries among `results`."""
    found = []
    if partial := [result for result in results if result.missing and result.trials]:
        lone = any(result.half_width is None for result in partial)
        seeds = "seeds" if all(len(r.cells) == 1 for r in partial) else "seeds of all class splits"
        noun = "class split" if notes.sample_noun(partial) != "seed" else ""
        reason = f"; {f'one {noun}'.strip()} gives no interval" * lone
        found.append(f"(k/n): only k of n {seeds}{reason}.")
    if level := [result.study.interval for result in results if result.half_width == 0]:
        found.append(f"± 0.0: no variation over {level[0]}, so the interval is uninformative.")
    return found + notes.missing_seeds(results)
