"""Gradient descent on a support set, for a whole batch of episodes at once.

The network is a stack of dense layers with ReLU and dropout between them. Two things make this
much faster than autograd on each episode, with the same result.

The first layer's adapted weights are never formed. Each step changes them by `-deltaᵀ X`, where X
is the support inputs and delta the step size times the loss's gradient at the layer's outputs. So
with A the running sum of `-delta`, the adapted layer gives, for any inputs Q,

    Q W₀ᵀ + b₀ + (Q Xᵀ + 1) A

and A is only support images by outputs. The caller supplies `Q W₀ᵀ + b₀`, which at test time it
computes once per image and not once per episode.

The backward pass of the small later layers is written out as ordinary tensor operations. Autograd
through them is the second-order meta-gradient, and testing needs no graph at all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from trainables.task import Episodes

_relu_backward = torch.ops.aten.threshold_backward.default

Layer = tuple[Tensor, Tensor]
"""Weights `[B, inputs, outputs]` and bias `[B, 1, outputs]`."""


@dataclass(frozen=True)
class Masks:
    """Dropout for each hidden layer, already divided by the chance of keeping a unit."""

    support: Sequence[Tensor]
    """`[steps, B, S, width]`."""
    query: Sequence[Tensor]
    """`[B, Q, width]`."""


def draw_masks(episodes: Episodes, widths: Sequence[int], steps: int, rate: float) -> Masks:
    def draw(*shape: int) -> Tensor:
        # Sixteen random bits decide a unit, so one 64-bit draw serves four.
        count, like = math.prod(shape), episodes.support
        bits = like.new_empty(-(-count // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = bits.view(torch.int16)[:count].view(shape).to(like.dtype)
        return levels.ge_(rate * 2**16 - 2**15).div_(1 - rate)

    return Masks(
        [draw(steps, *episodes.support.shape[:2], width) for width in widths],
        [draw(*episodes.query.shape[:2], width) for width in widths],
    )


def adapted_scores(
    episodes: Episodes,
    layers: Sequence[Layer],
    steps: int,
    step_size: float,
    first_order: bool = False,
    masks: Masks | None = None,
    head_penalty: float = 0.0,
) -> Tensor:
    """The queries' logits after `steps` steps on the classes' mean cross-entropy of the support.

    `episodes` holds the first layer's inputs, and as embeddings its outputs before adaptation.
    `layers` are the initial values of the layers after it. The loss also has `head_penalty` times
    half the squared distance of the last of them from its initial value.
    """
    inputs, query_inputs = episodes.support_inputs, episodes.query_inputs
    assert inputs is not None and query_inputs is not None
    gram = inputs @ inputs.mT + 1
    balance = episodes.balance()[:, None]
    minus_targets = -balance * episodes.targets()
    rate = step_size / max(1, len(balance))
    coefficients = torch.zeros_like(episodes.support)
    weights, biases = [weight for weight, _ in layers], [bias for _, bias in layers]

    recording = torch.is_grad_enabled()
    if not recording:
        weights = [weight.clone(memory_format=torch.contiguous_format) for weight in weights]
    descend = Tensor.baddbmm if recording else Tensor.baddbmm_
    subtract = Tensor.sub if recording else Tensor.sub_

    def dropped(values: Tensor, depth: int, step: int) -> Tensor:
        return values * masks.support[depth][step] if masks else values

    for step in range(steps):
        with torch.set_grad_enabled(recording and not first_order):
            values = episodes.support.baddbmm(gram, coefficients)
            hidden = []
            for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
                hidden.append(dropped(values, depth, step).relu_())
                values = bias.baddbmm(hidden[-1], weight)
            deltas = [minus_targets.addcmul(values.softmax(-1), balance)]
            for depth in reversed(range(len(weights))):
                delta = dropped(deltas[0].bmm(weights[depth].mT), depth, step)
                deltas.insert(0, _relu_backward(delta, hidden[depth].detach(), 0))
            if head_penalty:
                drift = weights[-1] - layers[-1][0], biases[-1] - layers[-1][1]
        if head_penalty:
            weights[-1] = weights[-1].sub(drift[0], alpha=step_size * head_penalty)
            biases[-1] = biases[-1].sub(drift[1], alpha=step_size * head_penalty)
        coefficients = subtract(coefficients, deltas[0], alpha=rate)
        for depth, delta in enumerate(deltas[1:]):
            weights[depth] = descend(weights[depth], hidden[depth].mT, delta, alpha=-rate)
            biases[depth] = biases[depth].sub(delta.sum(1, keepdim=True), alpha=rate)

    values = episodes.query.baddbmm(query_inputs @ inputs.mT + 1, coefficients)
    for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        values = bias.baddbmm(
            values.relu() * masks.query[depth] if masks else values.relu(), weight
        )
    return values
