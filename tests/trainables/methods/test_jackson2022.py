import math

import pytest
import torch
from torch import nn, tensor

from trainables.methods.am3 import AM3
from trainables.methods.fumi import FuMI
from trainables.methods.maml import MAML
from trainables.methods.protonet import ProtoNet
from trainables.task import Episodes, Task

DOUBLE, SAME = [[2, 0], [0, 2]], [[1, 0], [0, 1]]


def build(cls, **settings):
    return cls(cls.Settings(**settings), Task(2, 1, (2,), text_width=2)).eval()


def fill(layer, weight, bias=0):
    with torch.no_grad():
        layer.weight.copy_(tensor(weight))
        layer.bias.copy_(tensor(bias))


def scores(method, support, labels, query, text=None):
    support, query = tensor(support).float().view(1, -1, 2), tensor([query]).float()
    episodes = Episodes(
        2,
        method.embed(support),
        tensor(labels, dtype=torch.long),
        method.embed(query),
        text=None if text is None else tensor([text]).float(),
        support_inputs=support,
        query_inputs=query,
    )
    return method.scores(episodes)[0, 0].tolist()


def test_protonet_scores_minus_the_squared_distance_to_the_projected_mean():
    method = build(ProtoNet, width=2)
    fill(method.project, DOUBLE, 1)
    # The prototypes are (3, 1) and (1, 7), and the query is (3, 3).
    assert scores(method, [[0, 0], [2, 0], [0, 3]], [0, 0, 1], [[1, 1]]) == pytest.approx([-4, -20])


@pytest.fixture
def am3():
    """w = 2t, and λ = sigmoid(w₀ · ln 3 / 4)."""
    method = build(AM3, width=2, hidden=2)
    for layer in (method.project, method.g[0], method.h[0]):
        fill(layer, SAME)
    fill(method.g[-1], DOUBLE)
    fill(method.h[-1], [[math.log(3) / 4, 0]])
    return method


@pytest.mark.parametrize(
    ("support", "labels", "expected"),
    [
        # w is (4, 0) and (0, 2), so λ is 3/4 and 1/2, and the prototypes are (1, 3) and (1, 1).
        ([[0, 4], [2, 0]], [0, 1], [-10, -2]),
        ([[0, 4]], [0], [-10, -8]),
        ([], [], [-4, -8]),
    ],
    ids=["both", "a class without images is its text", "no shots"],
)
def test_am3_blends_image_and_text_prototypes(am3, support, labels, expected):
    found = scores(am3, support, labels, [[2, 0]], text=[[2, 0], [0, 1]])
    assert found == pytest.approx(expected, abs=1e-5)


def test_am3_with_lambda_1_is_protonet(am3):
    fill(am3.h[-1], [[0, 0]], 100)
    found = scores(am3, [[0, 4], [2, 0]], [0, 1], [[1, 0]], text=[[2, 0], [0, 1]])
    assert found == pytest.approx([-17, -1], abs=1e-5)


def test_fumi_takes_each_classes_weights_and_bias_from_its_text():
    method = build(FuMI, hidden=2, width=2, text_hidden=2, test_inner_steps=0)
    for layer in (method.first, method.second, method.hypernetwork[0]):
        fill(layer, SAME)
    fill(method.hypernetwork[-1], [[1, 0], [0, 2], [1, 1]])
    # Text (1, 2) gives weights (1, 4) and bias 3. Text (3, -1) gives, after ReLU, (3, 0) and 3.
    found = scores(method, [[1, 0], [0, 1]], [0, 1], [[2, 1]], text=[[1, 2], [3, -1]])
    assert found == pytest.approx([2 + 4 + 3, 6 + 0 + 3])
    found = scores(method, [[1, 0], [0, 1]], [0, 1], [[1, 2]], text=[[1, 2], [3, -1]])
    assert found == pytest.approx([1 + 8 + 3, 3 + 0 + 3])


def defaults(cls, shots):
    return cls.Settings(**cls.defaults(shots, binary=False))


def shapes(module):
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear)]
    return [(layer.in_features, layer.out_features) for layer in layers]


@pytest.mark.parametrize(
    ("shots", "batch", "queries", "test_steps"),
    [(1, 5, 10, 50), (3, 3, 8, 50), (5, 2, 8, 100), (10, 1, 8, 100)],
)
def test_defaults_are_those_of_appendix_b(shots, batch, queries, test_steps):
    for own in (defaults(ProtoNet, shots), defaults(AM3, shots)):
        assert (own.lr, own.weight_decay, own.scaling) == (0.001, 0.0005, "none")
        assert (own.batch, own.train_queries) == (batch, queries)
    assert defaults(AM3, shots).dropout == 0.2
    for own in (defaults(MAML, shots), defaults(FuMI, shots)):
        assert (own.lr, own.weight_decay, own.scaling) == (0.00003, 0.0005, "none")
        assert (own.batch, own.train_queries, own.dropout) == (4, 32, 0.25)
        assert (own.inner_lr, own.inner_steps, own.test_inner_steps) == (0.01, 5, test_steps)
        assert not own.first_order


@pytest.mark.parametrize(
    ("cls", "expected"),
    [
        (ProtoNet, [(2048, 512)]),
        (AM3, [(2048, 512), (768, 512), (512, 512), (512, 512), (512, 1)]),
        (MAML, [(2048, 256), (256, 64), (64, 5)]),
        (FuMI, [(2048, 256), (256, 64), (768, 256), (256, 65)]),
    ],
)
def test_layers_are_those_of_appendix_b(cls, expected):
    assert shapes(cls(defaults(cls, 1), Task(5, 1, (2048,), text_width=768))) == expected
