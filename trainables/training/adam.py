"""Adam, on torch's fused kernel.

`torch.optim.Adam` makes its state on the first step, and imports the compiler, which adds seconds
to each worker's start (`python -m benchmarks.optimizer`). Here the state exists from the outset, so
a checkpoint or a CUDA graph can treat it like any other tensor.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        self._parameters = list(parameters)
        self._lr, self._weight_decay = lr, weight_decay
        self._state = [
            (
                torch.zeros_like(parameter),
                torch.zeros_like(parameter),
                torch.zeros((), device=parameter.device),
            )
            for parameter in self._parameters
        ]

    def state(self) -> dict[str, Tensor]:
        """Each parameter's two moments and step count: the tensors themselves, not copies."""
        return {
            f"{number}.{part}": tensor
            for number, tensors in enumerate(self._state)
            for part, tensor in enumerate(tensors)
        }

    @torch.no_grad()
    def step(self) -> None:
        """Use up the gradients. A parameter that has none is left alone."""
        used = [
            (parameter, parameter.grad, *state)
            for parameter, state in zip(self._parameters, self._state, strict=True)
            if parameter.grad is not None
        ]
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._lr,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None
