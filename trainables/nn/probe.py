"""Logistic regression on one large support, by L-BFGS in the features' own precision.

The objective is that of `trainables.methods.logistic`. An iteration takes two matrix products:
logits are linear in the weights, so its line search takes none.
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

_ITERATIONS = 1000
_LINE_STEPS = 30
_MEMORY = 6
_TOLERANCE = 1e-3
"""The gradient's length at the end, as a share of the weights'.

The penalty alone gives the objective a curvature of 1, so this also bounds the weights' error.
"""


def fit_probe(examples: Tensor, labels: Tensor, ways: int, c: float) -> tuple[Tensor, Tensor]:
    """The weights `[E, N]` and intercepts `[N]` for `[S, E]` examples with `[S]` labels."""
    centre = examples.mean(0)
    inputs = pad(examples - centre, (0, 1))
    # Its size gives the intercepts a curvature like the weights', from the data and the penalty.
    constant = ((inputs.square().sum() / 16 + ways / c) / len(inputs)).sqrt()
    inputs[:, -1] = constant
    weights = _minimise(inputs, labels[:, None], ways, c)
    return weights[:-1], constant * weights[-1] - centre @ weights[:-1]


def _minimise(inputs: Tensor, labels: Tensor, ways: int, c: float) -> Tensor:
    """The last column of `inputs` is constant, and its weights have no penalty."""

    def errors_of(logits: Tensor) -> Tensor:
        """Probabilities minus targets. Subtracting 1 would lose a confident one's digits."""
        errors = logits.softmax(1).scatter_(1, labels, 0)
        return errors.scatter_(1, labels, -errors.sum(1, keepdim=True))

    def gradient_of(weights: Tensor, errors: Tensor) -> Tensor:
        gradient = (inputs.T @ errors).mul_(c)
        gradient[:-1] += weights[:-1]
        return gradient

    weights, logits = inputs.new_zeros(inputs.shape[1], ways), inputs.new_zeros(len(inputs), ways)
    errors = errors_of(logits)
    gradient = gradient_of(weights, errors)
    history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_MEMORY)

    def slope_along(direction: Tensor) -> Callable[[float], float]:
        """Each call leaves `logits` and `errors` at that length's."""
        start, change = logits, inputs @ direction
        first, second = _dot(weights[:-1], direction[:-1]), _dot(direction[:-1], direction[:-1])

        def slope(length: float) -> float:
            nonlocal logits, errors
            logits = start.add(change, alpha=length)
            errors = errors_of(logits)
            return c * _dot(errors, change) + first + length * second

        return slope

    for _ in range(_ITERATIONS):
        if not gradient.norm() > _TOLERANCE * weights.norm():
            break
        if history:
            direction = _direction(gradient, history)
        else:  # It moves no logit by more than 1, whatever the features' size.
            direction = -gradient / (inputs @ gradient).abs().max()
        step = direction * _line_search(slope_along(direction), _dot(gradient, direction))
        weights += step
        previous, gradient = gradient, gradient_of(weights, errors)
        difference = gradient - previous
        if not (curvature := _dot(step, difference)) > 0:  # Only rounding is left.
            break
        history.append((step, difference, curvature))
    return weights


def _direction(gradient: Tensor, history: deque[tuple[Tensor, Tensor, float]]) -> Tensor:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    direction, shares = -gradient, []
    for step, difference, curvature in reversed(history):
        shares.append(_dot(step, direction) / curvature)
        direction.sub_(difference, alpha=shares[-1])
    _, difference, curvature = history[-1]
    direction *= curvature / _dot(difference, difference)
    for (step, difference, curvature), share in zip(history, reversed(shares), strict=True):
        direction.add_(step, alpha=share - _dot(difference, direction) / curvature)
    return direction


def _line_search(slope: Callable[[float], float], initial: float) -> float:
    """A length at which a convex function has all but stopped falling: the last one tried."""
    low, high, length = 0.0, None, 1.0
    for _ in range(_LINE_STEPS):
        found = slope(length)
        if 0.3 * initial <= found <= -0.1 * initial:
            return length
        low, high = (length, high) if found < 0 else (low, length)
        length = 2 * length if high is None else (low + high) / 2
    slope(low)
    return low


def _dot(a: Tensor, b: Tensor) -> float:
    return torch.dot(a.flatten(), b.flatten()).item()
