"""Conv-4's first convolution, batch norm and pooling, for a CPU.

Their full-size map is hundreds of megabytes a batch, and moving it takes most of a plain step. But
the convolution is linear in 3x3 patches, so its output's mean and variance follow from the
patches' own: Wμ and WΣWᵀ. The batch norm therefore folds into the weights before they are applied,
and a few images at a time can be convolved and pooled inside the cache. The result is the same.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad
from torch.nn.grad import conv2d_weight

_PIXELS_AT_ONCE = 15_000


def first_block(images: Tensor, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> Tensor:
    """`max_pool2d(norm(convolution(images)), 2)`. No gradient reaches the images."""
    kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else images.dtype
    padding = int(convolution.padding[0])
    with torch.autocast("cpu", enabled=False):
        mean, variance = _statistics(images, convolution.weight, norm, padding)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        weight = convolution.weight * scale[:, None, None, None]
        return _ConvolveAndPool.apply(images.to(kind), weight, norm.bias - mean * scale, padding)


def _chunk(images: Tensor) -> int:
    return max(1, _PIXELS_AT_ONCE // images[0, 0].numel())


def _map_size(images: Tensor, padding: int) -> tuple[int, int]:
    return images.shape[2] + 2 * padding - 2, images.shape[3] + 2 * padding - 2


def _statistics(images: Tensor, weight: Tensor, norm: Any, padding: int) -> tuple[Tensor, Tensor]:
    """The mean and variance that `norm` would use. In training it updates its running ones."""
    if not norm.training:
        return norm.running_mean, norm.running_var
    height, width = _map_size(images, padding)
    size, count = weight[0].numel(), len(images) * height * width
    sums, products = torch.zeros(size).double(), torch.zeros(size, size).double()
    for chunk in images.split(_chunk(images)):
        planes = pad(chunk.transpose(0, 1).contiguous(), (padding,) * 4)
        patches = planes.unfold(2, height, 1).unfold(3, width, 1)
        patches = patches.permute(0, 2, 3, 1, 4, 5).reshape(size, -1)
        sums += patches.sum(1)
        products += patches @ patches.T
    filters = weight.flatten(1).double()
    mean = filters @ sums / count
    variance = (filters @ products * filters).sum(1) / count - mean.square()
    mean, variance = mean.to(weight.dtype), variance.clamp(min=0).to(weight.dtype)
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
        norm.num_batches_tracked += 1
    return mean, variance


class _ConvolveAndPool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor, padding: int) -> Tensor:
        size, (height, width) = _chunk(images), _map_size(images, padding)
        weight, bias = weight.to(images, memory_format=torch.channels_last), bias.to(images)
        shape = (len(images), len(weight), height // 2, width // 2)
        pooled = torch.empty(shape, dtype=images.dtype, memory_format=torch.channels_last)
        places = torch.empty_like(
            pooled, dtype=torch.int16 if height * width < 2**15 else torch.int
        )
        for chunk, out, place in zip(
            *(t.split(size) for t in (images, pooled, places)), strict=True
        ):
            out[:], place[:] = max_pool2d(
                conv2d(chunk, weight, bias, padding=padding), 2, return_indices=True
            )
        context.save_for_backward(images, weight, places)
        context.padding = padding
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        images, weight, places = context.saved_tensors
        size, kind = _chunk(images), torch.promote_types(images.dtype, torch.float32)
        weights, biases = torch.zeros_like(weight, dtype=kind), torch.zeros(len(weight), dtype=kind)
        for chunk, pooled, place in zip(
            *(t.split(size) for t in (images, gradient, places)), strict=True
        ):
            pooled, place = (t.permute(0, 2, 3, 1).flatten(1, 2) for t in (pooled, place))
            full = pooled.new_zeros(len(chunk), *_map_size(chunk, context.padding), len(weight))
            full.flatten(1, 2).scatter_(1, place.long(), pooled)
            maps = full.permute(0, 3, 1, 2)
            weights += conv2d_weight(chunk, weight.shape, maps, padding=context.padding)
            biases += pooled.sum((0, 1))
        return None, weights, biases, None
