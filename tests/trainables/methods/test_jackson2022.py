import math
from types import SimpleNamespace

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
    papers = {AM3: {"text_scaling": "none"}, FuMI: {"tanh": False}}.get(cls, {})
    return cls(cls.Settings(**papers | settings), Task(2, 1, (2,), text_width=2)).eval()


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


def test_fumi_with_no_images_scores_by_the_head_that_the_text_gives():
    method = build(FuMI, zero_shot=True, dropout=0.0)
    text = [[1, 2], [3, -1]]
    unadapted = build(FuMI, test_inner_steps=0)
    unadapted.load_state_dict(method.state_dict())
    expected = scores(unadapted, [[1, 0], [0, 1]], [0, 1], [[2, 1]], text)
    for training in (False, True):
        assert scores(method.train(training), [], [], [[2, 1]], text) == pytest.approx(expected)
    assert [FuMI.fewest_shots({"zero_shot": on}) for on in (False, True)] == [1, 0]


def test_fumis_hypernetwork_can_start_from_its_bias_alone_and_end_in_a_tanh():
    method = build(FuMI, bias_start=True, tanh=True)
    bias = method.hypernetwork[2].bias
    assert bias.norm().item() == pytest.approx(2**0.5)
    torch.testing.assert_close(method.hypernetwork(tensor([5.0, -3])), bias.tanh())


@pytest.mark.parametrize("cls", [AM3, FuMI])
def test_text_is_scaled_by_the_training_classes_statistics(cls):
    plain, scaled = build(cls), build(cls, text_scaling="standard")
    added = scaled.load_state_dict(plain.state_dict(), strict=False).missing_keys
    assert added == ["text_scaler.mean", "text_scaler.spread"]
    scaled.fit(SimpleNamespace(text=tensor([[8.0, 1], [12, 3]])))  # Means 10, 2; spreads 2, 1.
    episode = [[1, 0], [0, 1]], [0, 1], [[2, 1]]
    expected = scores(plain, *episode, text=[[1, 2], [-2, 0]])
    assert scores(scaled, *episode, text=[[12, 4], [6, 2]]) == pytest.approx(expected, abs=1e-5)


def defaults(cls, shots):
    return cls.Settings(**cls.defaults(shots, binary=False, pixels=False))


def shapes(module):
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear)]
    return [(layer.in_features, layer.out_features) for layer in layers]


@pytest.mark.parametrize(
    ("shots", "batch", "queries", "test_steps"),
    [(1, 5, 10, 50), (3, 3, 8, 50), (5, 2, 8, 100), (10, 1, 8, 100)],
)
def test_defaults_are_those_of_appendix_b_but_for_step_sizes(shots, batch, queries, test_steps):
    for settings in (defaults(ProtoNet, shots), defaults(AM3, shots)):
        assert (settings.lr, settings.weight_decay, settings.scaling) == (0.001, 0.0005, "none")
        assert (settings.batch, settings.train_queries) == (batch, queries)
    assert defaults(AM3, shots).dropout == 0.2
    for settings in (defaults(MAML, shots), defaults(FuMI, shots)):
        assert (settings.weight_decay, settings.scaling) == (0.0005, "none")
        assert (settings.batch, settings.train_queries, settings.dropout) == (4, 32, 0.25)
        assert (settings.inner_steps, settings.test_inner_steps) == (5, test_steps)
        assert not settings.first_order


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
