import itertools
import math
import statistics

import numpy as np
import optuna
import pytest

from analysis.records import Point, Trial
from study.file.space import Space
from study.search import sampling as search

RANGES = {
    "lr": {"low": 1e-5, "high": 1e-1, "log": True},
    "width": {"low": 0, "high": 80, "log": False},
    "scaling": {"choices": ["none", "center", "unit"]},
}
SPACE = Space({"lr": 1e-5, "width": 8, "scaling": "none", "batch": 4}, RANGES)


def trial(accuracies, settings=SPACE.start, status="complete"):
    curve = [
        Point(step=10 * place, train_loss=1, val_loss=1, val_accuracy=accuracy)
        for place, accuracy in enumerate(accuracies, 1)
    ]
    best = max(curve, key=lambda point: point.val_accuracy, default=None)
    fixed = {"key": "", "kind": "search", "method": "toy", "shots": 1, "seed": 0}
    return Trial(**fixed, status=status, settings=settings, curve=curve, best=best)


def run_search(score, count, lag=2):
    trials = []
    for index in range(count):
        settings = search.suggest(SPACE, index, trials[: search.visible(index, lag)])
        trials.append(score(settings))
    return trials


def test_the_opening_is_the_defaults_and_then_each_quarter_of_each_range():
    first, *opening = (search.suggest(SPACE, index, []) for index in range(5))
    assert first == SPACE.start
    assert sorted(settings["lr"] for settings in opening) == [3.16e-5, 3.16e-4, 3.16e-3, 3.16e-2]
    assert sorted(settings["width"] for settings in opening) == [10, 30, 50, 70]
    assert {settings["scaling"] for settings in opening} == {"none", "center", "unit"}
    assert {settings["batch"] for settings in opening} == {4}


def test_a_trial_sees_those_that_are_at_least_the_lag_before_it():
    assert [search.visible(index, 2) for index in range(8)] == [0, 0, 0, 0, 0, 4, 5, 6]
    assert [search.visible(index, 7) for index in range(5, 9)] == [0, 0, 1, 2]


def test_optuna_gets_nearer_to_an_optimum_than_the_opening_or_chance():
    def closeness(settings, lr, width):
        distance = math.hypot(math.log10(settings["lr"] / lr) / 4, (settings["width"] - width) / 80)
        return math.exp(-4 * distance) * (1 if settings["scaling"] == "unit" else 0.8)

    rng, later, chance = np.random.default_rng(0), [], []
    for optimum in [(1e-3, 20), (1e-4, 60), (1e-2, 40)]:
        trials = run_search(
            lambda settings, at=optimum: trial([closeness(settings, *at)], settings), 25
        )
        scores = [past.best.val_accuracy for past in trials]
        assert max(scores[5:]) > max(scores[:5])
        later += scores[15:]
        for _ in range(300):
            drawn = [10 ** rng.uniform(-5, -1), rng.uniform(0, 80), rng.choice(["unit", "", ""])]
            chance.append(closeness(dict(zip(RANGES, drawn, strict=True)), *optimum))
    assert statistics.mean(later) > 1.5 * statistics.mean(chance)


def test_suggestions_repeat_and_stay_in_range_whatever_befell_earlier_trials():
    def searched():
        statuses = itertools.cycle(["diverged", "complete", "crashed", "pruned"])

        def score(settings):
            status = next(statuses)
            ran = status in ("complete", "pruned")
            return trial([settings["width"] / 80] if ran else [], settings, status)

        return [past.settings for past in run_search(score, 12)]

    suggested = searched()
    assert suggested == searched()
    for settings in suggested:
        assert 1e-5 <= settings["lr"] <= 1e-1 and settings["lr"] == float(f"{settings['lr']:.3g}")
        assert type(settings["width"]) is int and 0 <= settings["width"] <= 80


@pytest.mark.parametrize("count", [2, 3, 4, 9])
def test_thresholds_prune_exactly_what_optunas_median_pruner_does(count):
    rng = np.random.default_rng(count)
    history = [trial(rng.random(6)) for _ in range(count)]
    history += [trial(rng.random(3)), trial([1, 1], status="pruned")]
    pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=20, n_min_trials=3)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    for past in history:
        values = {point.step: point.val_accuracy for point in past.curve}
        state = optuna.trial.TrialState[past.status.upper()]
        study.add_trial(optuna.trial.create_trial(state=state, value=1, intermediate_values=values))

    thresholds, verdicts = search.thresholds(history, steps=60), set()
    for curve in rng.random((20, 6)) ** 2:
        running = study.ask()
        for place, accuracy in enumerate(curve, 1):
            running.report(accuracy, 10 * place)
            pruned = curve[:place].max() < thresholds.get(10 * place, 0)
            assert pruned == running.should_prune()
            verdicts.add(bool(pruned))
    assert verdicts == {True, False}


def test_the_winner_is_the_earliest_best_complete_trial():
    trials = [trial([0.9], status="pruned"), trial([0.5]), trial([0.7, 0.2]), trial([0.7])]
    assert search.winner(trials) is trials[2]
    assert search.winner([trial([], status="diverged"), trial([], status="crashed")]) is None
