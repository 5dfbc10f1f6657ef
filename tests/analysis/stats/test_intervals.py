import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from statsmodels.stats.weightstats import DescrStatsW

from analysis.stats.intervals import (
    balanced_scores,
    estimate,
    holm,
    mean_of,
    over_class_splits,
    samples_to_decide,
    shared_task_variance,
)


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


def test_shared_task_variance_is_the_analysis_of_variance_component():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4, 30)) + rng.normal(size=30)
    tasks = 4 * scores.mean(0).var(ddof=1)
    residual = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    expected = (tasks - (residual**2).sum() / (3 * 29)) / (4 * 30)
    assert shared_task_variance(scores) == pytest.approx(expected)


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
        for covered, variance in ((plain, 0), (widened, shared_task_variance(study))):
            found = estimate(means, variance)
            covered.append(abs(found.mean) <= found.half_width)
    assert np.mean(plain) < 0.8
    assert 0.94 <= np.mean(widened) <= 0.985


@pytest.mark.parametrize("shift", [0.0, 0.6, -0.9, 1.0, -3.0])
def test_equivalence_is_two_one_sided_tests(shift):
    values = np.random.default_rng(0).normal(shift, 0.4, 5)
    above = stats.ttest_1samp(values, -1, alternative="greater").pvalue
    below = stats.ttest_1samp(values, 1, alternative="less").pvalue
    assert estimate(values.tolist()).p_equivalence(1) == pytest.approx(max(above, below))
    assert max(above, below) == pytest.approx(DescrStatsW(values).ttost_mean(-1, 1)[0])


def test_no_variance_or_one_seed_never_shows_equivalence():
    assert estimate([0.0, 0.0]).p_equivalence(1) is estimate([0.0]).p_equivalence(1) is None


@pytest.mark.parametrize(("samples", "sd"), [(3, 0.1), (5, 0.5), (10, 1.5)])
def test_false_claims_of_equivalence_at_the_margin(samples, sd):
    """The rate is 5% exactly where the spread is small, so it is allowed two standard errors."""
    studies = np.random.default_rng(samples).normal(1, sd, (50_000, samples))
    claims = np.mean([estimate(study).p_equivalence(1) < 0.05 for study in studies.tolist()])
    assert claims <= 0.05 + 2 * (0.05 * 0.95 / len(studies)) ** 0.5


def test_a_mean_of_two_estimates_is_welchs_test():
    rng = np.random.default_rng(0)
    one, other = rng.normal(1, 1, 5), rng.normal(0, 3, 3)
    theirs = stats.ttest_ind(one, -other, equal_var=False)
    ours = mean_of([estimate(one.tolist()), estimate(other.tolist())])
    assert (ours.freedom, ours.p) == pytest.approx((theirs.df, theirs.pvalue))
    assert 2 * (ours.mean + ours.half_width) == pytest.approx(theirs.confidence_interval().high)


def split_means(rng, studies, classes, splits, noise):
    """Each split tests a fifth of the same `classes`, with three seeds."""
    tested = rng.random((studies, splits, len(classes))).argsort()[..., : len(classes) // 5]
    return classes[tested].mean(2) + rng.normal(0, noise, (studies, splits, 3)).mean(2)


@pytest.mark.parametrize("splits", [3, 5])
def test_coverage_over_class_splits(splits):
    rng = np.random.default_rng(splits)
    classes = 100 * rng.beta(6, 2, 100)
    found = map(estimate, split_means(rng, 3000, classes, splits, 0.5).tolist())
    assert 0.93 <= np.mean([abs(e.mean - classes.mean()) <= e.half_width for e in found]) <= 0.97


@pytest.mark.parametrize("splits", [3, 5])
def test_coverage_of_a_difference_over_unlike_data_sets(splits):
    rng = np.random.default_rng(splits)
    gains = [rng.normal(gain, sd, 40) for gain, sd in ((2, 1), (0, 2), (9, 6), (-1, 3))]
    means = np.stack([split_means(rng, 2000, each, splits, 0.3) for each in gains], 1)
    found = (mean_of([estimate(dataset) for dataset in study]) for study in means.tolist())
    assert 0.93 <= np.mean([abs(e.mean - np.mean(gains)) <= e.half_width for e in found]) <= 0.97


def test_balanced_scores_give_the_variance_of_a_stratified_mean():
    rng, sizes = np.random.default_rng(0), [400, 30, 5]
    classes = [rng.integers(0, 2, size).astype(float) for size in sizes]
    scores = balanced_scores(np.repeat([0, 1, 3], sizes), np.concatenate(classes))
    expected = sum(stats.sem(each) ** 2 for each in classes) / 3**2
    assert scores.var() / len(scores) == pytest.approx(expected)


@pytest.mark.parametrize(("splits", "plain"), [(5, 0.88), (40, 0.46)])
def test_coverage_for_new_classes(splits, plain):
    rng = np.random.default_rng(splits)
    studies = [split_means(rng, 1, rng.normal(0, 5, 50), splits, 0.3)[0] for _ in range(1500)]
    found = [over_class_splits(study.tolist(), 10 / 40) for study in studies]
    assert np.mean([abs(e.mean) <= e.half_width for e in found]) == pytest.approx(plain, abs=0.03)
    assert 0.94 <= np.mean([abs(e.mean) <= e.new_classes.half_width for e in found]) <= 0.98


def test_data_sets_that_share_their_models_are_averaged_sample_by_sample():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 3, 5) + rng.normal(1, 0.5, (3, 5))
    found = mean_of([estimate(row) for row in values.tolist()], linked=True)
    assert found.p == pytest.approx(stats.ttest_1samp(values.mean(0), 0).pvalue)


@pytest.mark.parametrize("tests", [1, 4])
def test_the_samples_to_decide_are_a_power_analysis(tests):
    values = [3.0, -1.0, 0.5, 4.0, -2.0]
    effect = np.mean(values) / np.std(values, ddof=1)
    theirs = TTestPower().solve_power(effect, alpha=0.05 / tests, power=0.8)
    assert samples_to_decide(estimate(values), 1, tests, 1000) == pytest.approx(theirs, abs=1)
    assert samples_to_decide(estimate(values), 1, tests, 20) is None
    assert samples_to_decide(estimate(values, task_variance=0.25), 1, tests, 1000) is None
