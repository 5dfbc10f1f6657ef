"""The image networks of Meta, L3 and LSL."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from trainables.errors import InputError
from trainables.nn.dense import Dense
from trainables.nn.first_block import first_block
from trainables.task import Task

Backbone = Literal["frozen", "conv4", "resnet18"]

_OUTPUT_GAIN = 0.1
"""Where the gains that scale a network's output start. A score is a product of two outputs, so at
a gain of 1 it saturates the softmax, and training spends thousands of steps on shrinking it."""


def build_backbone(name: Backbone, task: Task, dense_width: int) -> tuple[nn.Module, int]:
    """The network, and the width of its output.

    Two dense layers follow frozen features, and any backbone in a binary task.
    """
    layers: list[nn.Module] = []
    width = task.image_shape[0]
    if name != "frozen":
        side = task.image_shape[-1]
        network = Conv4(side, pools=2 if task.binary else 4) if name == "conv4" else ResNet18()
        layers, width = [network], network.width
    if name == "frozen" or task.binary:
        layers += [Dense(width, dense_width), nn.ReLU(), Dense(dense_width, dense_width)]
        width = dense_width
    return nn.Sequential(*layers), width


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1.0
) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    norm = nn.BatchNorm2d(outputs)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
    nn.init.constant_(norm.weight, gain)
    return [convolution, norm]


class Conv4(nn.Module):
    """Four blocks of 64 filters (Snell et al. 2017). The first `pools` of them halve the side."""

    def __init__(self, side: int, pools: int) -> None:
        super().__init__()
        if side < 2**pools:
            raise InputError(f"conv4 needs images of at least {2**pools} pixels, not {side}.")
        self.width = 64 * (side // 2**pools) ** 2
        self.blocks = nn.Sequential()
        for block, gain in enumerate([1.0, 1.0, 1.0, _OUTPUT_GAIN]):
            self.blocks.extend(_convolution(64 if block else 3, 64, 3, gain=gain))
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
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        gain = _OUTPUT_GAIN if outputs == ResNet18.width else 1.0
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
    """He et al. 2016, without its classifier."""

    width = 512

    def __init__(self) -> None:
        super().__init__()
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        self.blocks = nn.Sequential(
            *_convolution(3, 64, 7, stride=2),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            *map(_Residual, widths, widths[1:]),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.blocks(images.contiguous(memory_format=torch.channels_last)).mean((2, 3))
