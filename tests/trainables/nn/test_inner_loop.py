"""The fast inner loop against autograd on one episode at a time, with every weight adapted."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy, linear

from trainables.methods import maml
from trainables.methods.anil import ANIL
from trainables.methods.fumi import FuMI
from trainables.methods.maml import MAML
from trainables.nn.inner_loop import draw_masks
from trainables.task import Episodes, Task

BATCH, QUERIES, FEATURES, TEXT = 2, 5, 11, 4
EVEN, UNEVEN = (2, 2, 2), (1, 4, 2)


def network(inputs, weights, masks):
    *hidden, head = zip(weights[::2], weights[1::2], strict=True)
    for layer, mask in zip(hidden, masks, strict=True):
        inputs = linear(inputs, *layer).relu() * mask
    return linear(inputs, *head)


def initial_weights(method, text):
    if isinstance(method, ANIL):
        return [*method.body.parameters(), *method.head.parameters()]
    body = [*method.first.parameters(), *method.second.parameters()]
    if isinstance(method, MAML):
        return [*body, *method.head.parameters()]
    rows = method.hypernetwork(text)
    return [*body, rows[:, :-1], rows[:, -1]]


def plain_scores(method, raw, support_masks, query_masks):
    """Masks are `[steps, B, S, width]` and `[B, Q, width]`, one of each per hidden layer."""
    settings, scores = method.settings, []
    steps = settings.inner_steps if method.training else settings.test_inner_steps
    frozen = 4 if isinstance(method, ANIL) else 0
    for episode in range(BATCH):
        weights = initial_weights(method, raw.text[episode])
        start, weights[-2:] = weights[-2:], [weight.clone() for weight in weights[-2:]]
        for step in range(steps):
            masks = [mask[step, episode] for mask in support_masks] or [1, 1]
            logits = network(raw.support[episode], weights, masks)
            shots = raw.support_labels.bincount(minlength=logits.shape[1]).to(logits)
            loss = cross_entropy(logits, raw.support_labels, weight=1 / shots.clamp(min=1))
            for weight, initial in zip(weights[-2:], start, strict=True):
                loss = (
                    loss
                    + getattr(settings, "head_penalty", 0) / 2 * (weight - initial).square().sum()
                )
            adapted = weights[frozen:]
            slopes = torch.autograd.grad(loss, adapted, create_graph=not settings.first_order)
            weights[frozen:] = [
                weight - settings.inner_lr * slope
                for weight, slope in zip(adapted, slopes, strict=True)
            ]
        masks = [mask[episode] for mask in query_masks] or [1, 1]
        scores.append(network(raw.query[episode], weights, masks))
    return torch.stack(scores)


def fast_scores(method, raw, monkeypatch):
    """The method's own scores, and the dropout masks that it drew."""
    support_masks, query_masks = [], []

    def recorded(*arguments):
        masks = draw_masks(*arguments)
        support_masks.extend(mask.clone() for mask in masks.support)
        query_masks.extend(mask.clone() for mask in masks.query)
        return masks

    def dropout(layer, inputs, output):
        # ANIL's body runs once, so all its steps share one mask.
        mask = (output != 0).double() / (1 - layer.p)
        support, query = mask.unflatten(0, (BATCH, -1)).split([len(raw.support_labels), QUERIES], 1)
        support_masks.append(support.expand(method.settings.inner_steps, -1, -1, -1))
        query_masks.append(query)

    monkeypatch.setattr(maml, "draw_masks", recorded)
    for layer in method.modules():
        if isinstance(layer, torch.nn.Dropout) and method.training:
            layer.register_forward_hook(dropout)
    images = torch.cat([raw.support, raw.query], 1)
    embedded = method.embed(images.flatten(0, 1)).unflatten(0, (BATCH, -1))
    support, query = embedded.split([len(raw.support_labels), QUERIES], 1)
    episodes = replace(
        raw, support=support, query=query, support_inputs=raw.support, query_inputs=raw.query
    )
    return method.scores(episodes), support_masks, query_masks


def build(cls, shots, **settings):
    torch.manual_seed(0)
    sizes = {"hidden": 9, "width": 7, "inner_lr": 0.4, "inner_steps": 3, "test_inner_steps": 8}
    method = cls(cls.Settings(**sizes | settings), Task(3, 2, (FEATURES,), TEXT)).double()
    raw = Episodes(
        3,
        torch.randn(BATCH, sum(shots), FEATURES).double(),
        torch.arange(3).repeat_interleave(torch.tensor(shots)),
        torch.randn(BATCH, QUERIES, FEATURES).double(),
        torch.randint(3, (BATCH, QUERIES)),
        torch.randn(BATCH, 3, TEXT).double(),
    )
    return method, raw


def meta_gradient(method, scores, raw):
    loss = cross_entropy(scores.flatten(0, 1), raw.query_labels.flatten())
    return torch.cat([grad.flatten() for grad in torch.autograd.grad(loss, [*method.parameters()])])


@pytest.mark.parametrize("cls", [MAML, FuMI, ANIL])
@pytest.mark.parametrize(
    ("shots", "settings"),
    [
        (EVEN, {"dropout": 0.0}),
        (EVEN, {"dropout": 0.25}),
        (UNEVEN, {"dropout": 0.25}),
        (EVEN, {"dropout": 0.0, "first_order": True}),
        (UNEVEN, {"dropout": 0.25, "first_order": True}),
        ((1, 1, 1), {"dropout": 0.25, "inner_steps": 1}),
        ((5, 5, 5), {"dropout": 0.25}),
        (EVEN, {"dropout": 0.25, "inner_steps": 0}),
    ],
)
def test_training_equals_plain_autograd(cls, shots, settings, monkeypatch):
    method, raw = build(cls, shots, **settings)
    fast, support_masks, query_masks = fast_scores(method, raw, monkeypatch)
    plain = plain_scores(method, raw, support_masks, query_masks)
    assert len(query_masks) == 2 or not settings["dropout"]
    assert (fast - plain).abs().max() < 1e-10
    expected = meta_gradient(method, plain, raw)
    assert expected.abs().max() > 1e-3
    assert (meta_gradient(method, fast, raw) - expected).abs().max() < 1e-10


@pytest.mark.parametrize("first_order", [False, True])
def test_fumis_head_penalty_equals_plain_autograd(first_order, monkeypatch):
    method, raw = build(FuMI, UNEVEN, head_penalty=1.5, dropout=0.0, first_order=first_order)
    fast, plain = fast_scores(method, raw, monkeypatch)[0], plain_scores(method, raw, [], [])
    assert (fast - plain).abs().max() < 1e-10
    gradients = [meta_gradient(method, scores, raw) for scores in (fast, plain)]
    assert (gradients[0] - gradients[1]).abs().max() < 1e-10
    plain = plain_scores(method.eval(), raw, [], [])
    with torch.no_grad():
        assert (fast_scores(method, raw, monkeypatch)[0] - plain).abs().max() < 1e-10


@pytest.mark.parametrize("cls", [MAML, FuMI, ANIL])
@pytest.mark.parametrize("shots", [EVEN, UNEVEN])
def test_testing_needs_no_graph_and_leaves_the_weights_alone(cls, shots, monkeypatch):
    method, raw = build(cls, shots)
    plain = plain_scores(method.eval(), raw, [], [])
    before = [weight.clone() for weight in method.parameters()]
    with torch.no_grad():
        fast, *masks = fast_scores(method, raw, monkeypatch)
    assert masks == [[], []]
    assert (fast - plain).abs().max() < 1e-10
    assert all(map(torch.equal, before, method.parameters()))


@pytest.mark.parametrize("cls", [MAML, FuMI, ANIL])
def test_first_order_changes_the_gradient_and_not_the_scores(cls, monkeypatch):
    results = []
    for first_order in (False, True):
        method, raw = build(cls, EVEN, dropout=0.0, first_order=first_order)
        scores = fast_scores(method, raw, monkeypatch)[0]
        results.append((scores, meta_gradient(method, scores, raw)))
    assert (results[0][0] - results[1][0]).abs().max() < 1e-10
    assert (results[0][1] - results[1][1]).abs().max() > 1e-3


def test_masks_drop_at_their_rate_keep_the_mean_and_differ_by_step():
    masks = draw_masks(build(MAML, EVEN)[1], [1000, 2000], 3, 0.25)
    for mask in [*masks.support, *masks.query]:
        assert mask.unique().tolist() == pytest.approx([0, 4 / 3])
        assert mask.mean().item() == pytest.approx(1, abs=0.03)
    assert not torch.equal(masks.support[0][0], masks.support[0][1])
