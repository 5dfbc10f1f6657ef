"""The image networks of Meta, L3 and LSL."""

from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from trainables.errors import InputError
from trainables.nn.dense import Dense
from trainables.nn.first_block import first_block
from trainables.task import Task

Backbone = Literal["frozen", "conv4", "conv4_unpadded", "resnet18", "resnet18_224"]

_OUTPUT_GAIN = 0.1
"""Where the gains that scale a network's output start. A score is a product of two outputs, so at
a gain of 1 it saturates the softmax, and training spends thousands of steps on shrinking it."""


def build_backbone(
    name: Backbone, task: Task, dense_width: int, linear: bool = False, unit_gains: bool = False
) -> tuple[nn.Module, int]:
    """The network, and the width of its output.

    Two dense layers follow frozen features (one, with `linear`), and any backbone in a binary task.
    """
    layers: list[nn.Module] = []
    width = task.image_shape[0]
    if name == "frozen" and linear:
        return nn.Sequential(Dense(width, dense_width)), dense_width
    if name != "frozen":
        network = _pixel_network(name, task, 1.0 if unit_gains else _OUTPUT_GAIN)
        layers, width = [network], network.width
    if name == "frozen" or task.binary:
        layers += [Dense(width, dense_width), nn.ReLU(), Dense(dense_width, dense_width)]
        width = dense_width
    return nn.Sequential(*layers), width


def _pixel_network(name: Backbone, task: Task, gain: float) -> "Conv4 | ResNet18":
    side = task.image_shape[-1]
    if name == "conv4":
        return Conv4(side, pools=2 if task.binary else 4, gain=gain)
    if name == "conv4_unpadded":
        return Conv4(side, pools=2, gain=gain, padded=False)
    return ResNet18(gain, side=224 if name == "resnet18_224" else None)


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1.0, padded: bool = True
) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padded * (size // 2), bias=False)
    norm = nn.BatchNorm2d(outputs)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
    nn.init.constant_(norm.weight, gain)
    return [convolution, norm]


class Conv4(nn.Module):
    """Four blocks of 64 filters (Snell et al. 2017). The first `pools` of them halve the side.

    Those are the ones that `padded` applies to, and `gain` is where the last one's gains start.
    """

    def __init__(
        self, side: int, pools: int, gain: float = _OUTPUT_GAIN, padded: bool = True
    ) -> None:
        super().__init__()
        margin = 0 if padded else 2 * (2**pools - 1)
        if side < (least := 2**pools + margin):
            raise InputError(f"conv4 needs images of at least {least} pixels, not {side}.")
        self.width = 64 * ((side - margin) // 2**pools) ** 2
        self.blocks = nn.Sequential()
        for block, start in enumerate([1.0, 1.0, 1.0, gain]):
            pads = padded or block >= pools
            self.blocks.extend(_convolution(64 if block else 3, 64, 3, gain=start, padded=pads))
            # Pooling commutes with the ReLU, and leaves it a quarter of the work.
            if block < pools:
                self.blocks.append(nn.MaxPool2d(2))
            self.blocks.append(nn.ReLU(inplace=True))

    def forward(self, images: Tensor) -> Tensor:
        maps = images.contiguous(memory_format=torch.channels_last)
        layers: list[Any] = list(self.blocks)
        if maps.is_cpu:
            maps, layers = first_block(maps, layers[0], layers[1]), layers[3:]
        for layer in layers:
            maps = layer(maps)
        return maps.permute(0, 2, 3, 1).flatten(1)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, output_gain: float) -> None:
        super().__init__()
        stride = outputs // inputs
        gain = output_gain if outputs == ResNet18.width else 1.0
        self.branch = nn.Sequential(
            *_convolution(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            *_convolution(outputs, outputs, 3, gain=gain),
        )
        self.shortcut = nn.Sequential(
            *(_convolution(inputs, outputs, 1, stride, gain) if stride > 1 else [])
        )

    def forward(self, maps: Tensor) -> Tensor:
        return (self.branch(maps) + self.shortcut(maps)).relu_()


class ResNet18(nn.Module):
    """He et al. 2016, without its classifier. It first resizes its images to `side`, if given."""

    width = 512

    def __init__(self, gain: float = _OUTPUT_GAIN, side: int | None = None) -> None:
        super().__init__()
        self.side = side
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        self.blocks = nn.Sequential(
            *_convolution(3, 64, 7, stride=2),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            *(_Residual(inputs, outputs, gain) for inputs, outputs in pairwise(widths)),
        )

    def forward(self, images: Tensor) -> Tensor:
        if self.side:
            images = interpolate(images, self.side, mode="bilinear")
        return self.blocks(images.contiguous(memory_format=torch.channels_last)).mean((2, 3))
