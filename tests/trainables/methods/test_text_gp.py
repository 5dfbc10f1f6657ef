from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax

from tests.trainables.methods.test_adapters import each_episode
from tests.trainables.methods.test_baselines import SHOTS, build, draw
from trainables.methods.text_gp import Posterior, TextGP
from trainables.methods.zero_shot import ZeroShot
from trainables.training.model import to_bytes


def equations(x, s, y, t, rows_per_image=1):
    """Those of docs/methods/adapters.md."""
    n, width = s.shape
    classes, shots = len(t), y.sum(0) / rows_per_image
    shown = shots > 0
    t = t - t.mean(0)
    grid = 2 ** np.arange(0, 9.5, 0.5)
    density = grid * np.exp(-grid / 50)
    grid, prior = np.r_[0, grid], np.r_[0.5, 0.5 * density / density.sum()]
    evidence = np.array([(y * log_softmax(tau * s @ t.T, 1)).sum() for tau in grid])
    tau = softmax(evidence / rows_per_image + np.log(prior)) @ grid

    def mean(a):
        z = tau * a @ t.T
        return ((softmax(z, 1) - 1 / classes) / 3 + z / 15) / np.sqrt(np.maximum(shots, 1))

    deviations = s - y @ (y.T @ s / np.maximum(y.sum(0), 1)[:, None])
    scatter = deviations.T @ deviations
    shrinkage = max(2 * np.trace(scatter) / min(n, width), 1e-6)
    metric = np.linalg.inv(scatter + shrinkage * np.eye(width))

    def k(a):
        between_support = cdist(s, s, "mahalanobis", VI=metric) ** 2
        squares = cdist(a, s, "mahalanobis", VI=metric) ** 2
        return np.exp(-0.5 * squares / between_support[~np.eye(n, dtype=bool)].mean())

    heights = (1 + 2 / np.maximum(shots, 1)) / (1 + 2 / shots[shown].mean())
    rows = y.sum(0)
    counted = np.minimum(rows, 10 * rows[shown].min())
    noise = 0.05 * np.sqrt(counted[shown].mean()) * (y @ rows / (y @ counted)) ** 1.5
    inverse = np.linalg.inv(k(s) + np.diag(noise))
    f = mean(x) + k(x) @ inverse @ (y * heights - 1 / classes - mean(s))
    probabilities = softmax(tau * x @ t.T, 1)
    mass = probabilities[:, shown].sum(1, keepdims=True)
    probabilities[:, shown] = mass * softmax(12 * f[:, shown], 1)
    return probabilities


def with_views(episodes, views):
    each = 1 + views
    support = episodes.support.repeat_interleave(each, 1)
    return replace(
        episodes,
        support=support + 0.3 * torch.randn_like(support),
        support_labels=episodes.support_labels.repeat_interleave(each),
        origins=7 * torch.arange(support.shape[1]).div(each, rounding_mode="floor"),
    )


@pytest.mark.parametrize("shots", [*SHOTS, (3, 0, 2, 0), (0, 4), (25, 0, 1)])
@pytest.mark.parametrize(("width", "views"), [(5, 0), (30, 0), (30, 2)])
def test_it_equals_its_equations(shots, width, views):
    episodes = with_views(draw(shots, width), views) if views else draw(shots, width)
    probabilities = build(TextGP).scores(episodes).softmax(2)
    for found, arrays in zip(probabilities, each_episode(episodes), strict=True):
        np.testing.assert_allclose(found, equations(*arrays, 1 + views), atol=2e-4)


def test_with_no_text_its_mean_is_zero():
    episodes = draw((1, 7, 2, 3))
    probabilities = build(TextGP).scores(replace(episodes, text=None)).softmax(2)
    for found, (x, s, y, t) in zip(probabilities, each_episode(episodes), strict=True):
        np.testing.assert_allclose(found, equations(x, s, y, 0 * t), atol=2e-4)


def test_with_no_images_it_is_zero_shot():
    episodes = draw((0, 0, 0))
    torch.testing.assert_close(build(TextGP).scores(episodes), build(ZeroShot).scores(episodes))


def test_a_single_image_gives_finite_scores():
    assert build(TextGP).scores(draw((0, 1, 0))).isfinite().all()


def test_text_of_the_wrong_classes_is_ignored():
    episodes = draw((4,) * 10, width=100)
    shuffled, none, true = (
        build(TextGP).scores(replace(episodes, text=text)).softmax(2)
        for text in (episodes.text.roll(1, 1), None, episodes.text)
    )
    assert (shuffled - none).abs().max() < 0.005 < 0.1 < (true - none).abs().max()


def test_the_order_of_the_support_changes_nothing():
    episodes = with_views(draw((3, 1, 2)), 1)
    order = torch.randperm(12)
    mixed = replace(
        episodes,
        support=episodes.support[:, order],
        support_labels=episodes.support_labels[order],
        origins=episodes.origins[order],
    )
    close = {"atol": 1e-3, "rtol": 1e-3}
    torch.testing.assert_close(build(TextGP).scores(mixed), build(TextGP).scores(episodes), **close)


@pytest.mark.parametrize("shots", [(2, 0, 3), (0, 0)])
def test_a_saved_fit_gives_the_same_scores(shots):
    episodes = draw(shots)
    posterior = Posterior.fit(episodes)
    restored = Posterior(**safetensors.torch.load(to_bytes(vars(posterior))))
    torch.testing.assert_close(restored.scores(episodes.query), posterior.scores(episodes.query))
