"""Running a model so that a row depends on its own input alone, bit for bit.

Libraries choose their kernels, and so their order of summing, by a batch's shape and by the number
of threads. So a batch is always filled to one size, and has one thread; cores take a batch each.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

_T = TypeVar("_T")


def filled(inputs: list[_T], size: int) -> list[_T]:
    return inputs + inputs[-1:] * (size - len(inputs))


def on_every_core(
    encode: Callable[[_T], np.ndarray], batches: Iterable[_T]
) -> Iterator[np.ndarray]:
    """`map(encode, batches)`, on as many cores as torch would use."""
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, initializer=_use_one_thread)
    running: deque[Future[np.ndarray]] = deque()
    try:
        for batch in batches:
            running.append(pool.submit(encode, batch))
            if len(running) >= 2 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _use_one_thread() -> None:
    torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
    torch.set_num_threads(1)


class _PointwiseConvolution(nn.Conv2d):
    """On one thread, torch keeps a small batch of these from oneDNN, which changes last bits."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.mkldnn_convolution(
            input, self.weight, self.bias, (0, 0), self.stride, self.dilation, self.groups
        )


def use_onednn_convolutions(model: nn.Module) -> None:
    for layer in model.modules():
        plain = type(layer) is nn.Conv2d and (layer.kernel_size, layer.padding) == ((1, 1), (0, 0))
        if plain and layer.weight.is_cpu and torch.backends.mkldnn.is_available():
            layer.__class__ = _PointwiseConvolution
