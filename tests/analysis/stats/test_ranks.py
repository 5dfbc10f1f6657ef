import numpy as np
import pytest
from scipy import stats

from analysis.stats.ranks import average_ranks, cliques, datasets_needed, wilcoxon_p


def test_ranks_equal_scipys_with_ties():
    scores = np.random.default_rng(0).integers(0, 4, (6, 9)).astype(float)
    assert average_ranks(scores) == pytest.approx(stats.rankdata(-scores, axis=0).mean(1))


def test_wilcoxon_equals_scipys_and_takes_no_difference_for_none():
    differences = np.random.default_rng(0).normal(0.5, 1, 9)
    assert wilcoxon_p([*differences, 1e-13]) == pytest.approx(stats.wilcoxon(differences).pvalue)
    assert wilcoxon_p([0.0, 0.0]) == 1


@pytest.mark.parametrize("comparisons", [1, 2, 3, 21])
def test_the_data_sets_needed_are_the_fewest_that_can_reject(comparisons):
    needed = datasets_needed(comparisons)
    enough, fewer = (comparisons * wilcoxon_p(range(1, n + 1)) for n in (needed, needed - 1))
    assert enough < 0.05 <= fewer


def test_cliques_join_only_those_that_no_test_tells_apart():
    noise = np.random.default_rng(0).normal(0, 1, (4, 12))
    scores = noise + np.array([[20], [20], [10], [10]])
    assert cliques(scores) == [(0, 1), (2, 3)]
    assert cliques(scores[:, :5]) == [(0, 3)]
    assert cliques(scores[1:3]) == []
