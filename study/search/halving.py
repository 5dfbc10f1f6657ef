"""Successive halving (Li et al. 2020): most settings get only a short training."""

from collections.abc import Callable, Sequence

from analysis.records.trial import Trial

REDUCTION = 3
"""One trial in so many goes on from each rung, to a training so many times as long."""
RUNGS = 2


def rung_steps(steps: int) -> list[int]:
    return [max(1, steps // REDUCTION**depth) for depth in range(RUNGS, 0, -1)]


def rung_thresholds(
    steps: int, history: Sequence[Trial], steps_of: Callable[[Trial], int]
) -> dict[int, float]:
    """By step, the validation accuracy below which a trial of this length stops there.

    It is the rule of Optuna's `SuccessiveHalvingPruner`, worked out before the trial starts, so
    that the trial needs no link to the search and no later result can reach it.
    """
    thresholds = {}
    for rung, step in enumerate(rung_steps(steps)):
        rivals = sorted(
            (
                point.val_accuracy
                for trial in history
                for point in trial.curve
                if point.step == rung_steps(steps_of(trial))[rung]
            ),
            reverse=True,
        )
        places = max(1, (len(rivals) + 1) // REDUCTION)
        thresholds[step] = rivals[places - 1] if rivals else 0.0
    return thresholds
