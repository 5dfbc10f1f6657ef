"""A pytest plugin that lets PyPI's torchvision import beside a CPU-only torch.

Its compiled operators need CUDA's libraries, and it fails on import when two of them are undefined.
They serve object detection. The transforms and layers that timm uses are Python, and run as usual.
"""

import torch

for operator in ("nms", "qnms"):
    torch.library.define(f"torchvision::{operator}", "(Tensor a, Tensor b, float c) -> Tensor")

import timm  # noqa: E402, F401  So that the tests fail, and do not skip, without it.
