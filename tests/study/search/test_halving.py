import random

import optuna
import pytest

from analysis.records.trial import Point, Trial
from study.search.finalists import best_finalist, choose_finalists
from study.search.halving import rung_steps, rung_thresholds

STEPS = 90


def trial(accuracies, status="complete", steps=(10, 30, 90), **fields):
    curve = [
        Point(step=step, train_loss=1, val_loss=1, val_accuracy=accuracy)
        for step, accuracy in zip(steps, accuracies, strict=False)
    ]
    best = max(curve, key=lambda point: point.val_accuracy, default=None)
    fixed = {"key": "", "kind": "search", "method": "", "shots": 1, "seed": 0, "settings": {}}
    return Trial(**fixed | fields, status=status, curve=curve, best=best)


def halved(curves):
    """Each curve as far as halving lets it go."""
    history = []
    for curve in curves:
        thresholds = rung_thresholds(STEPS, history, lambda _: STEPS).values()
        passed = [value >= least for value, least in zip(curve, thresholds, strict=False)]
        history.append(trial(curve[: [*passed, False].index(False) + 1]))
    return history


def random_curves(seed, count):
    rng = random.Random(seed)
    levels = [rng.random() for _ in range(count)]
    return [[level + rng.gauss(0, 0.1) for _ in range(3)] for level in levels]


@pytest.mark.parametrize("seed", range(3))
def test_it_stops_the_trials_that_optunas_pruner_stops(seed):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=10, reduction_factor=3)
    study, curves = (
        optuna.create_study(direction="maximize", pruner=pruner),
        random_curves(seed, 30),
    )
    for curve, ours in zip(curves, halved(curves), strict=True):
        running, reached = study.ask(), STEPS
        for step, value in zip(rung_steps(STEPS), curve, strict=False):
            running.report(value, step)
            if running.should_prune():
                reached = step
                break
        study.tell(running, state=optuna.trial.TrialState.PRUNED)
        assert ours.curve[-1].step == reached


def test_thirty_settings_cost_about_ten_full_trainings():
    spent = [sum(t.curve[-1].step for t in halved(random_curves(n, 30))) for n in range(20)]
    assert 7 < sum(spent) / 20 / STEPS < 11


def test_trials_of_other_lengths_compete_rung_by_rung():
    longer = trial([0.4, 0.6, 0.9], steps=(20, 60, 180))
    assert rung_thresholds(STEPS, [longer], lambda _: 180) == {10: 0.4, 30: 0.6}


def test_finalists_are_distinct_and_complete_before_pruned():
    trials = [
        trial([0.9], "pruned", key="early", settings={"lr": 1}),
        trial([0.5, 0.5], "pruned", key="late", settings={"lr": 2}),
        trial([0.1, 0.1, 0.6], key="first", settings={"lr": 3}),
        trial([0.1, 0.1, 0.6], key="repeat", settings={"lr": 3}),
        trial([0.1, 0.1, 0.7], key="best", settings={"lr": 4}),
        trial([], "diverged", key="diverged", settings={"lr": 5}),
    ]
    assert [t.key for t in choose_finalists(trials, 9)] == ["best", "first", "late", "early"]


def test_the_best_mean_wins_and_a_divergence_counts_against_its_finalist():
    def runs(*scores):
        return [
            trial([], score) if isinstance(score, str) else trial([0.99], fresh_val_accuracy=score)
            for score in scores
        ]

    finalists = [trial([0.9], key=key) for key in "abc"]
    reruns = [runs(0.9, "diverged"), runs(0.85, 0.65), runs(0.8, "crashed")]
    assert best_finalist(finalists, reruns).key == "c"
    assert best_finalist(finalists, 3 * [runs(0.5)]).key == "a"
    assert best_finalist(finalists, 3 * [runs("diverged", "crashed")]).key == "a"
    assert best_finalist(finalists, 3 * [runs("crashed")]) is None
