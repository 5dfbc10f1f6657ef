"""Images as pixels: how they are stored, and how a backbone sees them.

The views work on a whole batch on its own device. They copy nothing to or from the host, so they
can be part of a CUDA graph.
"""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import grid_sample

_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)
_JITTER = 0.4
_SMALLEST_AREA = 0.08
_WIDEST_RATIO = 4 / 3
_CROP_TRIES = 10


def stored_side(side: int, augmented: bool) -> int:
    """The side at which images are kept: with a margin, where they will be cropped."""
    return side * 115 // 100 if augmented else side


def to_pixels(image: Image.Image, stored: int) -> np.ndarray:
    """The whole image, stretched to uint8 `[stored, stored, 3]`."""
    return np.array(image.convert("RGB").resize((stored, stored), Image.Resampling.BILINEAR))


def plain_view(batch: Tensor, side: int) -> Tensor:
    """uint8 `[n, H, W, 3]` to float `[n, 3, side, side]`: the centre, normalised."""
    top, left = (batch.shape[1] - side) // 2, (batch.shape[2] - side) // 2
    return _normalise(_planes(batch[:, top : top + side, left : left + side]))


def training_view(batch: Tensor, side: int) -> Tensor:
    """Like `plain_view`, but each image gets its own random crop, flip and colour jitter."""
    grid = _crop_grid(len(batch), side, batch.device)
    images = grid_sample(_planes(batch), grid, padding_mode="border", align_corners=False)
    factors = 1 + _JITTER * (2 * torch.rand(3, len(batch), 1, 1, 1, device=batch.device) - 1)
    return _normalise(_jitter(images, *factors))


def _planes(batch: Tensor) -> Tensor:
    return batch.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)


def _normalise(images: Tensor) -> Tensor:
    """From 0-255 to ImageNet's standard scores, channels last. It overwrites `images`."""
    for plane, mean, deviation in zip(images.unbind(1), _MEAN, _DEVIATION, strict=True):
        plane.sub_(255 * mean).mul_(1 / (255 * deviation))
    return images.contiguous(memory_format=torch.channels_last)


def _crop_grid(count: int, side: int, device: torch.device) -> Tensor:
    """`[count, side, side, 2]`: the x and y, from -1 to 1, that each output pixel shows."""
    area, ratio = torch.rand(2, count, _CROP_TRIES, device=device)
    area = _SMALLEST_AREA + (1 - _SMALLEST_AREA) * area
    ratio = (math.log(_WIDEST_RATIO) * (2 * ratio - 1)).exp()
    tries = torch.stack([area * ratio, area / ratio], 2).sqrt()
    fits = tries.amax(2, keepdim=True) <= 1
    first_fit = fits & (fits.cumsum(1) == 1)
    size = (tries * first_fit).sum(1).masked_fill(~fits.any(1), 1)
    centre = (1 - size) * (2 * torch.rand(count, 2, device=device) - 1)
    flip = 1 - 2 * torch.rand(count, 1, device=device).round()

    steps = (2 * torch.arange(side, device=device) + 1) / side - 1
    x = centre[:, :1] + size[:, :1] * flip * steps
    y = centre[:, 1:] + size[:, 1:] * steps
    return torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), 3)


def _jitter(images: Tensor, brightness: Tensor, contrast: Tensor, colour: Tensor) -> Tensor:
    """Pillow's three enhancers, in this order. It overwrites `images`."""
    images.mul_(brightness).clamp_(max=255)
    level = _grey(images.mean((2, 3), keepdim=True))
    images.mul_(contrast).add_((1 - contrast) * level).clamp_(0, 255)
    grey = _grey(images).mul_(1 - colour)
    return images.mul_(colour).add_(grey).clamp_(0, 255)


def _grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)
