"""A method together with the preprocessing in front of it: what a trial trains and stores."""

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn

from trainables.methods.base import Method, Settings
from trainables.nn.pixels import plain_view, training_view
from trainables.task import Task


class Model(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, method: type[Method], settings: Settings, task: Task) -> None:
        super().__init__()
        self.method = method(settings, task)
        self.task = task
        self.pixels = len(task.image_shape) > 1
        self.scaling = "none" if self.pixels else settings.scaling
        if self.scaling != "none":
            self.register_buffer("mean", torch.zeros(task.image_shape))
            self.register_buffer("spread", torch.ones(task.image_shape))

    def fit_scaling(self, features: Tensor) -> None:
        """Take the mean and spread of the training split's features, a block at a time."""
        if self.scaling == "none" or not len(features):
            return
        blocks = features.split(1024)
        mean = torch.stack([block.sum(0).double() for block in blocks]).sum(0) / len(features)
        self.mean.copy_(mean)
        if self.scaling == "standard":
            squares = [(block - self.mean).square_().sum(0).double() for block in blocks]
            variance = torch.stack(squares).sum(0) / len(features)
            # A feature that is all but constant in training would otherwise swamp the rest.
            self.spread.copy_(variance.clamp(min=0.01 * variance.mean().item() + 1e-12).sqrt())

    def inputs(self, images: Tensor, rows: Tensor, augment: bool = False) -> Tensor:
        """What `embed` takes, for some rows of stored features or pixels."""
        batch = images.index_select(0, rows)
        if self.pixels:
            return (training_view if augment else plain_view)(batch, self.task.image_shape[-1])
        if self.scaling != "none":
            batch -= self.mean
        if self.scaling == "standard":
            batch /= self.spread
        elif self.scaling == "unit":
            batch /= batch.norm(dim=1, keepdim=True).clamp(min=1e-12)
        return batch


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """Safetensors, which takes no tensor that is strided or shares its memory."""
    return safetensors.torch.save(
        {
            name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
    )
