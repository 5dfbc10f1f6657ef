import itertools

import numpy as np
import pytest
from scipy import stats

from analysis import tables
from analysis.measures.searches import expected_best, importance, score, winning_score
from analysis.records import Point
from analysis.stats.results import Study
from analysis.wording.searches import search_warnings
from tests.analysis.stores import cell, write_study


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), [cell("maml")], budget=12)


@pytest.fixture
def study(folder):
    """Its trials are read once, so a test may change them."""
    return Study(folder)


def search_of(study):
    (search,) = study.manifest.searches
    return search, [trial for _, trial in study.search_trials(search)]


def set_curve(trial, *scores):
    trial.curve = [
        Point(step=10 * n, train_loss=1, val_loss=1, val_accuracy=each / 100)
        for n, each in enumerate(scores, 1)
    ]
    trial.best = max(trial.curve, key=lambda point: point.val_accuracy)


def test_the_expected_best_is_the_mean_over_every_draw(study):
    search, trials = search_of(study)
    scores = [score(trial) for trial in trials if trial.best]
    scores.append(min(scores))  # The diverged trial.
    draws = [np.mean([max(d) for d in itertools.product(scores, repeat=n)]) for n in (1, 2, 3)]
    assert expected_best(study, search)[:3] == pytest.approx(draws)


def test_importance_finds_the_setting_that_decides_and_equals_kruskals(study):
    search, trials = search_of(study)
    for trial in trials:
        set_curve(
            trial, 50 + 20 * (trial.settings["scaling"] == "unit") + trial.settings["dropout"]
        )
    levels = {trial.settings["scaling"] for trial in trials}
    groups = [[score(t) for t in trials if t.settings["scaling"] == level] for level in levels]
    expected = (stats.kruskal(*groups).statistic - len(groups) + 1) / (12 - len(groups))
    assert next(iter(importance(study, [search]).items())) == ("scaling", pytest.approx(expected))


@pytest.mark.parametrize(
    ("curve", "warning"),
    [((70, 80, 81, 81.5), None), ((70, 75, 78, 81), "still improving"), ((85, 68), "unstable")],
)
def test_training_that_still_climbs_or_collapses_is_reported(study, curve, warning):
    study.manifest.searches[0].winner = None
    for trial in study.results[0].trials.values():
        set_curve(trial, *curve)
    assert [warning in text for text in search_warnings(study)] == [True] * bool(warning)


def test_a_late_winner_and_reruns_that_disagree_are_reported(study):
    search, trials = search_of(study)
    for trial in [*trials, *study.results[0].trials.values()]:
        set_curve(trial, 70)
    search.winner = trials[-1].key
    assert search_warnings(study) == []
    set_curve(trials[-1], 75)
    search.finalists = {search.winner: [trials[0].key, trials[1].key]}
    trials[0].fresh_val_accuracy, trials[1].fresh_val_accuracy = 0.8, 0.7
    unstable, late = search_warnings(study)
    assert ("reruns differ" in unstable, "raise `search.trials`" in late) == (True, True)
    assert winning_score(study, search) == pytest.approx(75)


def test_tables_give_each_methods_training_episodes(tmp_path):
    write_study(tmp_path, [cell("maml", 1, [70.0]), cell("meta", 1, [60.0])])
    for number, episodes in enumerate((6000, 1200)):
        file = tmp_path / f"trials/cell{number}-1/trial.json"
        file.write_text(file.read_text().replace('_episodes": null', f'_episodes": {episodes}'))
    printed = " ".join(tables.summary(tmp_path).split())
    assert "Training: 6,000 episodes for MAML; 1,200 episodes for Meta." in printed
