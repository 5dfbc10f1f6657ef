"""Dense layers, with their large products computed the fastest way that the device has.

On x86, torch gives float32 products to MKL, which leaves an AMD processor's AVX-512 unused and so
takes twice as long as oneDNN. Both libraries come with torch.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn


def _has_fast_product() -> bool:
    """torch reaches oneDNN's float32 product only by a private operator, which it may drop."""
    avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return avx512 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


_ONEDNN = _has_fast_product()
_FEWEST_MULTIPLICATIONS = 2**23
"""Below this, a conversion or a call to oneDNN costs more than it saves."""
_bfloat16 = ContextVar("bfloat16", default=False)


@contextlib.contextmanager
def products_in_bfloat16(enabled: bool) -> Iterator[None]:
    """Unlike autocast, this leaves a layer's output, and all but its product, in float32."""
    token = _bfloat16.set(enabled)
    try:
        yield
    finally:
        _bfloat16.reset(token)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, differentiable to any order."""
    large = inputs.numel() * len(weight) >= _FEWEST_MULTIPLICATIONS
    if (
        large
        and inputs.dtype == torch.float32
        and not torch.is_autocast_enabled(inputs.device.type)
    ):
        if _bfloat16.get():
            product = nn.functional.linear(inputs.bfloat16(), weight.bfloat16())
            return product.float() if bias is None else product + bias
        if _ONEDNN and inputs.is_cpu:
            rows = inputs.reshape(-1, inputs.shape[-1])
            return _OneDNN.apply(rows, weight, bias).reshape(*inputs.shape[:-1], len(weight))
    return nn.functional.linear(inputs, weight, bias)


def rounded_up(rows: Tensor) -> Tensor:
    """`rows`, and on a CPU some zero rows, so that a count that varies takes only a few values.

    oneDNN compiles and keeps a kernel for each shape, which costs both time and memory.
    """
    extra = -len(rows) % max(8, 2 ** len(rows).bit_length() // 16)
    return nn.functional.pad(rows, (0, 0, 0, extra)) if extra and rows.is_cpu else rows


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def use_dense_layers(model: nn.Module) -> None:
    """Replace a loaded model's plain linear layers by `Dense` ones with the same parameters."""
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if type(layer) is nn.Linear:
            dense = Dense(layer.in_features, layer.out_features, device="meta")
            dense.weight, dense.bias = layer.weight, layer.bias
            model.set_submodule(name, dense.train(layer.training))


class Repeated:
    """A layer applied many times in one pass, as by a recurrent network. First order only.

    Its weights' gradient is one large product, where autograd would add up many small ones.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._uses: list[tuple[Tensor, Tensor]] = []
        self._bias = _Gathered.apply(weight, bias, self._uses)
        self._weight = weight.detach().to(torch.bfloat16 if _bfloat16.get() else weight.dtype)

    def __call__(self, rows: Tensor) -> Tensor:
        return _Use.apply(rounded_up(rows), self._weight, self._bias, self._uses)[: len(rows)]


class _OneDNN(torch.autograd.Function):
    @staticmethod
    def forward(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        context.save_for_backward(*inputs[:2])
        context.save_for_forward(*inputs[:2])

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], *inputs: Any) -> tuple[Tensor, int]:
        return torch.vmap(nn.functional.linear, axes)(*inputs), 0

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Tensor:
        rows, weight = context.saved_tensors
        return linear(tangents[0], weight, tangents[2]) + linear(rows, tangents[1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        wanted = context.needs_input_grad
        return (
            linear(gradient, weight.T) if wanted[0] else None,
            linear(gradient.T, rows.T) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


class _Use(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, uses: list) -> Tensor:
        rows, context.uses = rows.to(weight.dtype), uses
        context.save_for_backward(rows, weight)
        return linear(rows, weight) + bias

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        rounded = gradient.to(weight.dtype)
        context.uses.append((rounded, rows))
        return linear(rounded, weight.T), None, gradient.sum(0), None


class _Gathered(torch.autograd.Function):
    """Hands on the bias. Every use reads it, so this backward pass follows all of theirs."""

    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor, uses: list) -> Tensor:
        context.uses = uses
        return bias.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients, rows = (
            rounded_up(torch.cat(parts)) for parts in zip(*context.uses, strict=True)
        )
        context.uses.clear()
        return linear(gradients.T, rows.T), gradient, None
