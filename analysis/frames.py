"""Results as tidy pandas frames. Accuracies are percent, and a missing value is `pandas.NA`.

Each function takes study folders or, given none, every study under `runs/`. Bad arguments raise
`ValueError`, and an unreadable folder `analysis.store.StoreError`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import pandas as pd

from analysis.records import Trial
from analysis.render.spreadsheet import column_names
from analysis.stats.comparisons import find_method
from analysis.stats.results import Interval, Result, Study, UsageError, find_studies
from analysis.tabulate.diagnostics import class_accuracy
from analysis.tabulate.rows import Row, cell_rows, identity

__all__ = ["cells", "classes", "curves", "searches", "seeds"]

_IDENTITY = ("study", "dataset", "method", "shots", "language", "descriptions")
_FLOATS = {
    *("mean", "ci95", "difference", "difference_ci95", "p", "p_holm", "accuracy", "sd"),
    *("train_loss", "val_loss", "val_accuracy"),
}


def cells(
    *folders: str | Path,
    interval: Interval = "seeds",
    split: str | None = None,
    against: str | None = None,
    against_full_language: bool = False,
) -> pd.DataFrame:
    """A row per cell, with the columns of `python -m analysis.tables --format csv`."""
    if interval not in ("seeds", "episodes"):
        raise UsageError(f"interval must be 'seeds' or 'episodes', not {interval!r}.")
    if against is not None and against_full_language:
        raise UsageError("Give either against or against_full_language, not both.")
    studies = _open(folders, split)
    method = None if against is None else find_method(studies, against)
    return _frame(cell_rows(studies, interval, method, against_full_language))


def seeds(*folders: str | Path) -> pd.DataFrame:
    """A row per cell, planned seed and test split, whether or not the seed has finished."""
    rows: list[Row] = []
    for study in _open(folders):
        for result in study.results:
            for seed in study.manifest.seeds:
                for split in study.splits:
                    test = result.trials[seed].test[split] if seed in result.trials else None
                    rows.append(
                        identity(study, result.method, result.axes)
                        | {
                            "seed": seed,
                            "split": split,
                            "status": result.missing.get(seed, "complete"),
                            "accuracy": 100 * test.mean if test else None,
                            "sd": 100 * test.sd if test else None,
                            "episodes": test.episodes if test else None,
                        }
                    )
    return _frame(rows)


def curves(*folders: str | Path) -> pd.DataFrame:
    """A row per finished seed and validation."""
    rows = [
        cell | point.model_dump() | {"val_accuracy": 100 * point.val_accuracy}
        for cell, _, _, trial in _finished(folders)
        for point in trial.curve
    ]
    return _frame(rows, "seed", "step", "train_loss", "val_loss", "val_accuracy")


def classes(*folders: str | Path) -> pd.DataFrame:
    """A row per finished seed and test class: the accuracy on that class's own queries."""
    rows: list[Row] = [
        cell | {"split": split, "class": name, "accuracy": fmean(own), "episodes": len(own)}
        for cell, result, seed, _ in _finished(folders)
        for (split, name), own in class_accuracy(result, seed).items()
    ]
    return _frame(rows, "seed", "split", "class", "accuracy", "episodes")


def searches(*folders: str | Path) -> pd.DataFrame:
    """A row per search trial and searched setting."""
    rows = [
        identity(study, search.method, search.axes)
        | {
            "trial": number,
            "status": trial.status,
            "winner": trial.key == search.winner,
            "val_accuracy": 100 * trial.best.val_accuracy if trial.best else None,
            "setting": name,
            "value": trial.settings.get(name),
        }
        for study in _open(folders)
        for search in study.searches.values()
        for number, trial in study.search_trials(search)
        for name in search.space
    ]
    return _frame(rows, "trial", "status", "winner", "val_accuracy", "setting", "value")


def _open(folders: Sequence[str | Path], split: str | None = None) -> list[Study]:
    return [Study(folder, split) for folder in find_studies([Path(each) for each in folders])]


def _finished(folders: Sequence[str | Path]) -> Iterator[tuple[Row, Result, int, Trial]]:
    for study in _open(folders):
        for result in study.results:
            for seed, trial in result.trials.items():
                yield (
                    identity(study, result.method, result.axes) | {"seed": seed},
                    result,
                    seed,
                    trial,
                )


def _frame(rows: Sequence[Row], *when_empty: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.array([row.get(name) for row in rows], "Float64" if name in _FLOATS else None)
            for name in column_names(rows) or (*_IDENTITY, *when_empty)
        }
    )
