import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from analysis.stats.intervals import episode_half_width, estimate, holm, shared_task_variance


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10, 31, 200])
@pytest.mark.parametrize("shift", [0.0, 0.5, -3.0, 40.0])
def test_interval_and_p_equal_scipys(seeds, shift):
    values = np.random.default_rng(seeds).normal(shift, 1, seeds)
    theirs = stats.ttest_1samp(values, 0)
    low, high = theirs.confidence_interval(0.95)
    ours = estimate(values.tolist())
    assert ours.mean - ours.half_width == pytest.approx(low, abs=1e-9)
    assert ours.mean + ours.half_width == pytest.approx(high, abs=1e-9)
    assert ours.p == pytest.approx(theirs.pvalue, rel=1e-9, abs=1e-14)


@pytest.mark.parametrize("seed", range(20))
def test_holm_equals_statsmodels(seed):
    rng = np.random.default_rng(seed)
    ps = np.round(rng.uniform(size=rng.integers(1, 9)) ** 3, 2)
    assert holm(ps.tolist()) == pytest.approx(multipletests(ps, method="holm")[1])


def test_holm_passes_over_tests_that_could_not_be_made():
    assert holm([0.01, None, 0.04]) == [0.02, None, 0.04]


def test_one_seed_has_no_interval_and_no_test():
    assert (estimate([3.0]).half_width, estimate([3.0]).p) == (None, None)


def test_no_variance_is_never_significant():
    constant = estimate([0.1 + 0.2, 0.3, 0.3])
    assert (constant.half_width, constant.p) == (0.0, None)
    assert estimate([0.0, 0.0, 0.0]).p == 1.0


def test_the_episode_interval_of_a_mean_of_splits():
    assert episode_half_width([(10, 400)]) == pytest.approx(0.98)
    assert episode_half_width([(10, 400), (10, 400)]) == pytest.approx(1.96 * 10 / 800**0.5)


def test_shared_task_variance_is_the_analysis_of_variance_component():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4, 30)) + rng.normal(size=30)
    tasks = 4 * scores.mean(0).var(ddof=1)
    residual = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    expected = (tasks - (residual**2).sum() / (3 * 29)) / (4 * 30)
    assert shared_task_variance(scores.tolist()) == pytest.approx(expected)


def test_with_shared_tasks_the_interval_is_cochran_and_coxs_and_the_test_agrees():
    values, task_variance = np.array([1.0, 2.5, 2.0]), 0.3
    seed_variance = values.var(ddof=1) / 3
    blend = seed_variance * stats.t.ppf(0.975, 2) + task_variance * stats.norm.ppf(0.975)
    half_width = blend / (seed_variance + task_variance) ** 0.5
    assert estimate(values.tolist(), task_variance).half_width == pytest.approx(half_width)
    touching = values - values.mean() + half_width
    assert estimate(touching.tolist(), task_variance).p == pytest.approx(0.05)


@pytest.mark.parametrize("seeds", [3, 5])
def test_coverage_when_each_seed_has_its_own_episodes(seeds):
    rng = np.random.default_rng(seeds)
    models = rng.normal(0.7, 0.01, (4000, seeds, 1))
    means = rng.binomial(100, models + rng.normal(0, 0.04, (4000, seeds, 50))).mean(2)
    found = [estimate(study) for study in means.tolist()]
    assert 0.93 <= np.mean([abs(each.mean - 70) <= each.half_width for each in found]) <= 0.97


@pytest.mark.parametrize("seeds", [3, 5])
def test_coverage_when_seeds_share_their_tasks(seeds):
    rng = np.random.default_rng(seeds)
    shape = (1500, seeds, 100)
    scores = rng.normal(0, 10, (1500, 1, 100)) + rng.normal(0, 0.5, (1500, seeds, 1))
    scores = scores + rng.normal(0, 5, shape)
    plain, widened = [], []
    for study in scores:
        means = study.mean(1).tolist()
        for covered, variance in ((plain, 0), (widened, shared_task_variance(study.tolist()))):
            found = estimate(means, variance)
            covered.append(abs(found.mean) <= found.half_width)
    assert np.mean(plain) < 0.8
    assert 0.94 <= np.mean(widened) <= 0.985
