import pytest
import torch
from torch.nn.functional import linear as plain

from trainables.nn import dense
from trainables.nn.dense import (
    Dense,
    Repeated,
    linear,
    products_in_bfloat16,
    rounded_up,
    use_dense_layers,
)


@pytest.fixture(params=["stock", "oneDNN"])
def either_product(request, monkeypatch):
    """oneDNN runs on any x86 processor, though it is chosen only where there is AVX-512."""
    if request.param == "oneDNN" and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("this torch lacks the operator")
    monkeypatch.setattr(dense, "_ONEDNN", request.param == "oneDNN")
    if request.param == "oneDNN":
        product = linear(*leaves((200, 300), (260, 300)))
        assert "OneDNN" in product.grad_fn.next_functions[0][0].name()


def leaves(*shapes, dtype=torch.float32):
    torch.manual_seed(0)
    return [(torch.randn(shape, dtype=dtype) / 16).requires_grad_() for shape in shapes]


def relative_error(ours, right):
    return ((ours - right).norm() / right.norm()).item()


@pytest.mark.parametrize("shape", [(3, 300), (200, 300), (4, 50, 300)])
@pytest.mark.parametrize("biased", [True, False])
def test_values_and_two_orders_of_gradient_equal_torchs(shape, biased, either_product):
    def derivatives(layer):
        tensors = leaves(shape, (260, 300), 260)[: 2 + biased]
        values = layer(*tensors).tanh()
        first = torch.autograd.grad(values.square().sum(), tensors, create_graph=True)
        second = torch.autograd.grad(sum(grad.square().sum() for grad in first), tensors)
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
def test_a_repeated_layer_has_autograds_gradients(dtype, low, error, either_product):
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


def test_a_loaded_model_keeps_its_outputs_and_its_parameters(either_product):
    inner = torch.nn.Sequential(torch.nn.Linear(260, 200, bias=False))
    model = torch.nn.Sequential(torch.nn.Linear(300, 260), torch.nn.ReLU(inplace=True), inner)
    parameters = {name: id(tensor) for name, tensor in model.named_parameters()}
    inputs = torch.randn(2, 100, 300)
    with torch.inference_mode():
        before = model(inputs)
        use_dense_layers(model)
        assert type(model[0]) is type(inner[0]) is Dense
        torch.testing.assert_close(model(inputs), before, atol=1e-5, rtol=1e-5)
    assert {name: id(tensor) for name, tensor in model.named_parameters()} == parameters


@pytest.mark.parametrize("rows", [3, 200])
@pytest.mark.parametrize("axes", [(0, None, None), (1, 0, None), (None, None, 0), (0, 0, 0)])
def test_vmap_and_its_gradients_equal_torchs_at_any_size(rows, axes, either_product):
    tensors = [
        tensor if axis is None else torch.stack([tensor, tensor.flip(0)], axis)
        for tensor, axis in zip(leaves((rows, 300), (260, 300), 260), axes, strict=True)
    ]

    def derivatives(layer):
        values = torch.vmap(layer, axes)(*tensors)
        gradient = torch.func.grad(lambda *given: layer(*given).tanh().square().sum(), (0, 1, 2))
        each = torch.vmap(gradient, axes)(*tensors)
        return [values, *each, *torch.autograd.grad(values.square().sum(), tensors)]

    assert max(map(relative_error, derivatives(linear), derivatives(plain))) < 1e-5


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")  # By torch's own jvp.
@pytest.mark.parametrize("biased", [True, False])
def test_a_large_dense_layer_runs_under_vmap_and_jvp(biased, either_product):
    layer, (inputs,) = Dense(300, 260, biased), leaves((2, 200, 300))
    assert relative_error(torch.vmap(layer)(inputs), plain(inputs, *layer.parameters())) < 1e-5
    _, change = torch.func.jvp(layer, (inputs,), (inputs.flip(0),))
    assert relative_error(change, inputs.flip(0) @ layer.weight.T) < 1e-5


def test_a_torch_without_the_private_operator_uses_the_stock_product(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(dense, "_ONEDNN", dense._has_fast_product())
    tensors = leaves((200, 300), (260, 300), 260)
    assert torch.equal(linear(*tensors), plain(*tensors))


def test_thousands_of_row_counts_become_a_few_and_little_larger():
    sizes = {count: len(rounded_up(torch.ones(count, 1))) for count in range(1, 4000)}
    assert len(set(sizes.values())) < 60
    assert all(count <= size <= max(count + 7, count * 9 / 8) for count, size in sizes.items())
    assert rounded_up(torch.ones(5, 2)).sum() == 10
