"""An image transformer in bfloat16 on a CPU, with all its products given to oneDNN."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from trainables.nn.dense import Dense

_OPERATORS = ("_reorder_linear_weight", "_linear_pointwise")
"""They are private to torch, which may drop them."""


def pack_dense_layers(model: nn.Module) -> None:
    """Lay each weight out for oneDNN once, where torch would do so in every call."""
    if not all(hasattr(torch.ops.mkldnn, name) for name in _OPERATORS):
        return
    for name, layer in list(model.named_modules()):
        if type(layer) is Dense:
            model.set_submodule(name, _Packed(layer))
    block: Any
    for block in list(model.modules()):
        if type(block).__name__ == "SiglipMLP" and block.config.hidden_act == "gelu_pytorch_tanh":
            block.fc1.activation, block.activation_fn = ("gelu", [], "tanh"), nn.Identity()


class _Packed(Dense):
    def __init__(self, layer: Dense) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.activation: tuple[str, list[float], str] = ("none", [], "")
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, 1024)

    def forward(self, input: Tensor) -> Tensor:
        rows = input.to(self.weight.dtype).contiguous()
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed, self.bias, *self.activation)


class OneDNNAttention(TorchFunctionMode):
    """Within it, attention is two batched products. torch's fused kernel runs at half the speed."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if function is nn.functional.multi_head_attention_forward:
            # With its inputs transposed, torch would copy the weights once for each token.
            laid_out = {id(tensor): tensor.contiguous() for tensor in args[:3]}
            args = tuple(laid_out.get(id(argument), argument) for argument in args)
        elif function is scaled_dot_product_attention and len(args) == 3 and _is_plain(options):
            query, key, value = args
            scale = options.get("scale") or query.shape[-1] ** -0.5
            return ((query * scale) @ key.mT).softmax(-1) @ value
        return function(*args, **options)


def _is_plain(options: dict[str, Any]) -> bool:
    flags = (options.get(name) for name in ("dropout_p", "is_causal", "enable_gqa"))
    return options.get("attn_mask") is None and not any(flags)
