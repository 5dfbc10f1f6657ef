import pytest
import torch
from torch.nn.functional import linear as plain

from trainables.nn.dense import (
    Dense,
    Repeated,
    linear,
    products_in_bfloat16,
    rounded_up,
    use_dense_layers,
)


def leaves(*shapes, dtype=torch.float32):
    torch.manual_seed(0)
    return [(torch.randn(shape, dtype=dtype) / 16).requires_grad_() for shape in shapes]


def relative_error(ours, right):
    return ((ours - right).norm() / right.norm()).item()


@pytest.mark.parametrize("shape", [(3, 300), (200, 300), (4, 50, 300)])
@pytest.mark.parametrize("biased", [True, False])
def test_values_and_two_orders_of_gradient_equal_torchs(shape, biased):
    def derivatives(layer):
        tensors = leaves(shape, (260, 300), 260)[: 2 + biased]
        values = layer(*tensors).tanh()
        first = torch.autograd.grad(values.square().sum(), tensors, create_graph=True)
        second = torch.autograd.grad(sum(own.square().sum() for own in first), tensors)
        return [values, *first, *second]

    for ours, right in zip(derivatives(linear), derivatives(plain), strict=True):
        assert relative_error(ours, right) < 1e-5


def test_bfloat16_rounds_only_the_product_and_only_inside_its_block():
    tensors = leaves((200, 300), (260, 300), 260)
    with products_in_bfloat16(True):
        low = linear(*tensors)
    assert low.dtype == torch.float32
    assert 1e-5 < relative_error(low, plain(*tensors)) < 1e-2
    assert relative_error(linear(*tensors), plain(*tensors)) < 1e-5


@pytest.mark.parametrize(
    ("dtype", "low", "error"),
    [(torch.float64, False, 1e-12), (torch.float32, False, 1e-5), (torch.float32, True, 2e-2)],
)
def test_a_repeated_layer_has_autograds_gradients(dtype, low, error):
    def gradients(make):
        tensors = states, weight, bias = leaves((150, 256), (256, 256), 256, dtype=dtype)
        layer, total = make(weight, bias), 0
        for rows in (150, 140, 3):
            states = layer(states[:rows]).tanh()
            total = total + states.square().sum()
        return torch.autograd.grad(total, tensors)

    right = gradients(lambda weight, bias: lambda rows: plain(rows, weight, bias))
    with products_in_bfloat16(low):
        ours = gradients(Repeated)
    assert max(map(relative_error, ours, right)) < error


def test_a_loaded_model_keeps_its_outputs():
    model = torch.nn.Sequential(torch.nn.Linear(300, 260), torch.nn.ReLU(inplace=True))
    inputs = torch.randn(2, 100, 300)
    with torch.inference_mode():
        before = model(inputs)
        use_dense_layers(model)
        assert type(model[0]) is Dense
        torch.testing.assert_close(model(inputs), before, atol=1e-5, rtol=1e-5)


def test_thousands_of_row_counts_become_a_few_and_little_larger():
    sizes = {count: len(rounded_up(torch.ones(count, 1))) for count in range(1, 4000)}
    assert len(set(sizes.values())) < 60
    assert all(count <= size <= max(count + 7, count * 9 / 8) for count, size in sizes.items())
    assert rounded_up(torch.ones(5, 2)).sum() == 10
