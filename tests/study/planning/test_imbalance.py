"""Imbalanced queries, which a transductive method meets beside balanced ones."""

import numpy as np
import pytest
from scipy import stats

from analysis import frames
from tests.study.in_process import finish, open_in_process
from tests.study.small_studies import features_study
from trainables.protocols.sampler import Sampler

BALANCING = """
import torch
from trainables.api import Method

class Balancing(Method):
    transductive = True
    search_space = {"scaling": {"choices": ["none", "center"]}}

    def scores(self, episodes):
        scores = -torch.cdist(episodes.query, episodes.class_means(episodes.support))
        for _ in range(20):
            scores = scores.log_softmax(2).log_softmax(1)
        return scores
"""


def draw(sizes, episodes, concentration, ways=5, shots=2, queries=15):
    sampler = Sampler("test", 0, np.arange(sum(sizes)), np.cumsum([0, *sizes]))
    return sampler.imbalanced(episodes, ways, shots, queries, concentration)


@pytest.mark.parametrize("concentration", [0.5, 2, 50])
def test_a_classs_count_is_beta_binomial(concentration):
    counts = (draw(8 * [100], np.arange(3000), concentration).labels == 0).sum(1)
    expected = stats.betabinom(75, concentration, 4 * concentration)
    cumulative = (counts[:, None] <= np.arange(76)).mean(0)
    assert np.abs(cumulative - expected.cdf(np.arange(76))).max() < 0.03


def test_small_classes_run_out_and_no_image_comes_twice():
    sizes = [17, 17, 20, 60, 17, 30]
    drawn, owner = draw(sizes, np.arange(300), 0.05), np.arange(6).repeat(sizes)
    for classes, support, query, labels in zip(*vars(drawn).values(), strict=True):
        assert len({*support, *query}) == 10 + 75
        assert (owner[query] == classes[labels]).all() and (
            owner[support] == classes.repeat(2)
        ).all()
    assert np.array_equal(draw(sizes, np.arange(100, 110), 0.05).query, drawn.query[100:110])


@pytest.fixture
def space(tmp_path):
    (tmp_path / "balancing.py").write_text(BALANCING)
    return features_study(
        tmp_path,
        protocol="episodes",
        episodes={"ways": 3, "queries": 6, "val": 4, "test": 60},
        search={"trials": 2, "finalists": 1},
        methods={"balancing": {"source": "balancing.py:Balancing"}, "simpleshot": {}},
    )


def test_a_transductive_method_meets_both_and_loses_what_it_gained_from_the_balance(
    space, tmp_path
):
    driver = open_in_process(space, tmp_path / "out")
    searches = [(g.anchor.entry.name, g.anchor.protocol.val_imbalance) for g in driver.plan.groups]
    assert searches == [("balancing", None), ("balancing", 2), ("simpleshot", None)]
    finish(driver)
    assert not any(trial.leak for trial in driver.schedule.results.values())
    means = frames.cells(tmp_path / "out").set_index(["method", "imbalance"])["mean"]
    assert means["balancing", 0] - means["balancing", 2] > 5
    assert abs(means["simpleshot", 0] - means["simpleshot", 2]) < 3


def test_the_key_alone_makes_every_test_imbalanced(space, tmp_path):
    sets = ["episodes.imbalance=1", "methods.balancing=false"]
    (cell,) = open_in_process(space, tmp_path / "out", *sets).plan.cells
    assert (cell.axes["imbalance"], cell.protocol.test_imbalance) == (1, 1)
