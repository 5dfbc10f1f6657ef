"""Results as one row per cell, for the CSV and the data frames."""

from collections.abc import Sequence

from analysis.render.spreadsheet import Row, as_csv, escape_formula
from analysis.stats.comparisons import Comparison, against_full_language, against_method
from analysis.stats.results import Axes, Interval, Result, Study
from analysis.stats.sweeps import sweeps
from analysis.tabulate import captions

__all__ = ["Row", "as_csv", "cell_rows", "identity", "inert"]

_COLUMNS = {
    *("study", "dataset", "method", "mean", "ci95", "seeds", "seeds_planned", "status"),
    *("interval", "split", "language_at_test", "generated", "inherited", "search_trials"),
    *("against", "difference", "difference_ci95", "pairs", "p", "p_holm"),
    *("seed", "accuracy", "sd", "episodes", "step", "train_loss", "val_loss", "val_accuracy"),
    *("trial", "winner", "setting", "value", "class"),
}


def identity(study: Study, method: str, axes: Axes) -> Row:
    """The columns that say which cell a row is about."""
    return {
        "study": study.manifest.name,
        "dataset": study.card.label,
        "method": method,
        **{
            f"setting_{axis}" if axis in _COLUMNS else axis: axes.get(axis)
            for axis in study.manifest.axes
        },
    }


def cell_rows(
    studies: Sequence[Study], interval: Interval, against: str | None, against_full: bool
) -> list[Row]:
    rows = []
    for study in studies:
        comparisons = _comparisons(study, against, against_full)
        for result in study.results:
            row = _cell_row(result, interval)
            if against or against_full:
                row |= _comparison_row(comparisons.get(result), against or "full language")
            rows.append(row)
    return rows


def _cell_row(result: Result, interval: Interval) -> Row:
    study = result.study
    cell = identity(study, result.method, result.axes)
    # Further axes come last, so the first nine columns are the same in every study.
    return {
        **dict(list(cell.items())[:6]),
        "mean": result.estimate.mean if result.estimate else None,
        "ci95": result.half_width(interval),
        "seeds": len(result.trials),
        "seeds_planned": len(study.manifest.seeds),
        "status": captions.absence(result) or "complete",
        "interval": interval,
        "split": "+".join(study.splits),
        "language_at_test": study.manifest.methods[result.method].language == "always",
        "generated": study.card.generated,
        "inherited": result.cell.inherited,
        "search_trials": result.search.budget if result.search else 0,
        **cell,
    }


def _comparisons(study: Study, against: str | None, against_full: bool) -> dict[Result, Comparison]:
    """Each cell's comparison in the first table that has one for it."""
    found: dict[Result, Comparison] = {}
    for sweep in sweeps(study) if against or against_full else []:
        families = against_method(sweep, against) if against else against_full_language(sweep)
        for family in families.values():
            for comparison in family:
                found.setdefault(comparison.result, comparison)
    return found


def _comparison_row(comparison: Comparison | None, against: str) -> Row:
    difference = comparison.difference if comparison else None
    return {
        "against": against if comparison else None,
        "difference": difference.mean if difference else None,
        "difference_ci95": difference.half_width if difference else None,
        "pairs": difference.seeds if difference else None,
        "p": difference.p if difference else None,
        "p_holm": comparison.p_holm if comparison else None,
    }


inert = escape_formula
