"""The end of a search: its best few settings train again, and the best mean wins."""

from collections.abc import Sequence
from statistics import fmean

from analysis.records.trial import Trial


def choose_finalists(trials: Sequence[Trial], count: int) -> list[Trial]:
    """The best distinct settings. A pruned trial takes a place that no complete one fills."""
    ranked = sorted(
        (trial for trial in trials if trial.best),
        key=lambda trial: (
            trial.status != "complete",
            -trial.curve[-1].step if trial.status == "pruned" else 0,
            -trial.best.val_accuracy if trial.best else 0,
        ),
    )
    distinct = {tuple(trial.settings.items()): trial for trial in reversed(ranked)}
    return [trial for trial in ranked if distinct[tuple(trial.settings.items())] is trial][:count]


def fresh_mean(reruns: Sequence[Trial]) -> float | None:
    """On fresh validation episodes. A diverged run scores 0, and a crashed one is not counted."""
    scores = [run.fresh_val_accuracy or 0.0 for run in reruns if run.status != "crashed"]
    return fmean(scores) if scores else None


def best_finalist(finalists: Sequence[Trial], reruns: Sequence[Sequence[Trial]]) -> Trial | None:
    """The earliest with the best mean."""
    means = [(mean, -n) for n, mean in enumerate(map(fresh_mean, reruns)) if mean is not None]
    return finalists[-max(means)[1]] if means else None
