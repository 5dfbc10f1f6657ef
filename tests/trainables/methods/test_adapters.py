"""The adapters of paired encoders, each against a plain transcription of its equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.preprocessing import normalize

from tests.trainables.methods.test_baselines import SHOTS, build, draw
from trainables.methods import scoring
from trainables.methods.gda import GDA
from trainables.methods.proker import ProKeR
from trainables.methods.text_gp import TextGP
from trainables.methods.tip_adapter import TipAdapter
from trainables.nn import kernels


def tip_adapter(x, s, y, t, alpha, beta):
    return 100 * x @ t.T + alpha * np.exp(-beta * (1 - x @ s.T)) @ y


def gda(x, s, y, t, alpha):
    n, width = s.shape
    means = y.T @ s / y.sum(0)[:, None]
    sigma = np.cov((s if n == len(t) else s - y @ means).T)
    p = width * np.linalg.inv((n - 1) * sigma + np.trace(sigma) * np.eye(width))
    return 100 * x @ t.T + alpha * (x @ p @ means.T - np.diag(means @ p @ means.T) / 2)


def proker(x, s, y, t, beta, ridge, text_weight):
    def k(a, b):
        return np.exp(-beta * (1 - a @ b.T))

    inverse = np.linalg.inv(k(s, s) + ridge * np.eye(len(s)))
    return text_weight * x @ t.T + k(x, s) @ inverse @ (y - text_weight * s @ t.T)


def each_episode(episodes):
    """Queries, support, one-hot labels and text, in float64 and of unit length."""
    for parts in zip(episodes.query, episodes.support, episodes.text, strict=True):
        x, s, t = (normalize(part.double().numpy()) for part in parts)
        yield x, s, np.eye(episodes.ways)[episodes.support_labels], t


@pytest.mark.parametrize("shots", SHOTS)
@pytest.mark.parametrize("width", [5, 30])
@pytest.mark.parametrize(
    ("method", "equations", "settings"),
    [
        (TipAdapter, tip_adapter, {"alpha": 30.0, "beta": 2.5}),
        (GDA, gda, {"alpha": 2.0}),
        (ProKeR, proker, {"beta": 3.0, "ridge": 0.05, "text_weight": 4.0}),
    ],
)
def test_an_adapter_equals_its_equations(method, equations, settings, width, shots):
    episodes = draw(shots, width)
    scores = build(method, **settings).scores(episodes)
    for found, arrays in zip(scores, each_episode(episodes), strict=True):
        expected = equations(*arrays, **settings)
        np.testing.assert_allclose(found, expected, atol=5e-5 * np.abs(expected).max())


@pytest.mark.parametrize("method", [TipAdapter, ProKeR, TextGP])
def test_queries_in_chunks_score_as_all_at_once(method, monkeypatch):
    episodes = draw((1, 7, 2, 3))
    expected = build(method).scores(episodes)
    monkeypatch.setattr(scoring, "_PAIRS_AT_ONCE", 3 * 13 * 5)
    torch.testing.assert_close(build(method).scores(episodes), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("method", [TipAdapter, GDA, ProKeR, TextGP])
@pytest.mark.parametrize("shots", [(1, 1, 1), (3, 3)])
def test_identical_support_images_give_finite_scores(method, shots):
    episodes = draw(shots)
    episodes = replace(episodes, support=torch.ones_like(episodes.support))
    assert build(method).scores(episodes).isfinite().all()


def test_a_gram_matrix_is_factorised_in_its_own_memory():
    rows = torch.randn(2, 6, 9, generator=torch.Generator().manual_seed(0))
    gram = rows @ rows.mT
    expected = torch.linalg.cholesky(gram + 0.5 * torch.eye(6))
    factor = kernels.factorise(gram, 0.5)
    assert factor.data_ptr() == gram.data_ptr()
    torch.testing.assert_close(factor, expected)


def test_a_matrix_that_cannot_be_factorised_gives_no_plausible_solution():
    gram = torch.tensor([[[1.0, 2], [2, 1]], [[2, 1], [1, 2]]])
    broken, sound = kernels.solve(kernels.factorise(gram, 0.0), torch.ones(2, 2, 1))
    assert broken.isnan().all() and sound.isfinite().all()
