from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from trainables.methods.cross_modal import CrossModal
from trainables.methods.logistic import Logistic
from trainables.methods.ridge import Ridge
from trainables.methods.simpleshot import SimpleShot
from trainables.methods.zero_shot import ZeroShot
from trainables.task import Episodes, Task

SHOTS = [(1, 1, 1, 1, 1), (5, 5, 5), (1, 7, 2, 3), (4, 2)]


def draw(shots, width=30, size=1.0):
    torch.manual_seed(0)
    labels = torch.arange(len(shots)).repeat_interleave(torch.tensor(shots))
    centres = 1 + 0.5 * torch.randn(3, len(shots), width)
    support = centres[:, labels] + torch.randn(3, len(labels), width)
    query = centres.repeat(1, 4, 1) + torch.randn(3, 4 * len(shots), width)
    return Episodes(len(shots), size * support, labels, size * query, text=centres)


def build(cls, **settings):
    return cls(cls.Settings(**settings), Task(5, 1, (30,), text_width=30)).eval()


def sklearn_probe(examples, labels, query, c):
    model = LogisticRegression(C=c, solver="newton-cg", tol=1e-11, max_iter=1000)
    found = model.fit(np.float64(examples), labels).predict_proba(np.float64(query))
    return normalize(found / np.bincount(labels), "l1")  # As if every class were as common.


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("shots", SHOTS)
def test_simpleshot_is_sklearns_nearest_centroid(shots):
    episodes = draw(shots)
    nearest = build(SimpleShot).scores(episodes)
    cosine = build(SimpleShot, distance="cosine").scores(episodes)
    for index, query in enumerate(episodes.query.numpy()):
        model = NearestCentroid().fit(episodes.support[index].numpy(), episodes.support_labels)
        assert nearest[index].argmax(1).tolist() == model.predict(query).tolist()
        expected = 10 * (2 * normalize(query) @ normalize(model.centroids_).T - 1)
        np.testing.assert_allclose(cosine[index], expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shots", SHOTS)
@pytest.mark.parametrize(
    ("c", "width", "size"), [(0.1, 30, 0.2), (10, 30, 0.2), (1000, 30, 5), (100, 2, 1)]
)
def test_logistic_gives_sklearns_probabilities(shots, c, width, size):
    episodes = draw(shots, width, size)
    ours = build(Logistic, c=c).scores(episodes).softmax(2)
    for index, query in enumerate(episodes.query.numpy()):
        support = episodes.support[index].numpy()
        expected = sklearn_probe(support, episodes.support_labels, query, c)
        np.testing.assert_allclose(ours[index], expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shots", [*SHOTS, (12,) * 8])
@pytest.mark.parametrize(
    ("c", "width", "size"), [(0.1, 30, 0.2), (10, 30, 0.2), (1000, 30, 5), (100, 2, 1)]
)
def test_the_solver_for_all_classes_gives_sklearns_probabilities(shots, c, width, size):
    episodes = draw(shots, width, size)
    model = Logistic(Logistic.Settings(c=c), Task(len(shots), 1, (width,), all_classes=True))
    for ours, support, query in zip(
        model.scores(episodes).softmax(2), episodes.support, episodes.query, strict=True
    ):
        expected = sklearn_probe(support.numpy(), episodes.support_labels, query.numpy(), c)
        np.testing.assert_allclose(ours, expected, atol=3e-3)


def test_logistic_fits_each_episode_as_if_alone():
    episodes = draw((3, 2, 4), size=torch.tensor([0.01, 1, 100])[:, None, None])
    model = build(Logistic)
    for index, together in enumerate(model.scores(episodes)):
        alone = replace(episodes, support=episodes.support[[index]], query=episodes.query[[index]])
        torch.testing.assert_close(model.scores(alone)[0], together)


@pytest.mark.parametrize("all_classes", [False, True])
def test_logistic_on_identical_images_favours_no_class(all_classes):
    episodes = draw((1, 3, 4))
    model = Logistic(Logistic.Settings(), Task(3, 1, (30,), all_classes=all_classes))
    scores = model.scores(replace(episodes, support=torch.ones_like(episodes.support)))
    np.testing.assert_allclose(scores.softmax(2)[0, 0], 1 / 3, atol=2e-3)


@pytest.mark.parametrize("shots", SHOTS)
def test_ridge_equals_the_primal_closed_form(shots):
    episodes = draw(shots)
    scores = build(Ridge, ridge=3.0, scale=2.0).scores(episodes).detach()
    targets = np.eye(len(shots))[episodes.support_labels]
    for index, x in enumerate(episodes.support.double().numpy()):
        weighted = x.T * (targets @ (min(shots) / np.array(shots)))
        weights = np.linalg.inv(weighted @ x + 3 * np.eye(30)) @ weighted @ targets
        np.testing.assert_allclose(
            scores[index], 2 * episodes.query[index].numpy() @ weights, atol=1e-4
        )


def test_ridge_trains_its_projection_strength_and_scale():
    episodes, model = draw((2, 2, 2)), build(Ridge, width=8)
    embedded = replace(
        episodes,
        support=model.embed(episodes.support),
        query=model.embed(episodes.query),
        query_labels=torch.arange(3).repeat(3, 4),
    )
    model.loss(embedded).backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


def test_zero_shot_scores_the_cosine_with_each_text():
    episodes = Episodes(
        ways=2,
        support=torch.empty(1, 0, 2),
        support_labels=torch.empty(0, dtype=torch.long),
        query=torch.tensor([[[3.0, 4]]]),
        text=torch.tensor([[[2.0, 0], [0, -7]]]),
    )
    assert build(ZeroShot).scores(episodes)[0, 0].tolist() == pytest.approx([60, -80])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shots", SHOTS)
def test_cross_modal_is_a_probe_with_the_text_as_one_more_shot(shots):
    episodes = draw(shots)
    ours = build(CrossModal, c=10).scores(episodes).softmax(2)
    labels = [*episodes.support_labels.tolist(), *range(len(shots))]
    for index, query in enumerate(episodes.query.numpy()):
        examples = normalize(np.vstack([episodes.support[index], episodes.text[index]]))
        expected = sklearn_probe(examples, labels, normalize(query), 10)
        np.testing.assert_allclose(ours[index], expected, atol=1e-4)
