import itertools
import math
import statistics

import numpy as np

from analysis.records.trial import Point, Trial
from study.file.space import Space
from study.search import sampling as search
from study.search.finalists import choose_finalists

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
        settings = search.suggest(SPACE, index, trials[: max(0, index - lag + 1)])
        trials.append(score(settings))
    return trials


def test_the_first_trial_is_the_defaults_and_no_trial_moves_a_fixed_setting():
    first, *later = (search.suggest(SPACE, index, []) for index in range(5))
    assert first == SPACE.start
    assert {settings["batch"] for settings in later} == {4}
    assert len({settings["lr"] for settings in later}) == 4


def test_optuna_gets_nearer_to_an_optimum_than_its_first_trials_or_chance():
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


def test_a_lone_finalist_is_the_earliest_best_complete_trial():
    trials = [trial([0.9], status="pruned"), trial([0.5]), trial([0.7, 0.2]), trial([0.7])]
    assert choose_finalists(trials, 1)[0] is trials[2]
    assert choose_finalists([trial([], status="diverged"), trial([], status="crashed")], 1) == []
