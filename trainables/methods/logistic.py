"""A linear probe (Tian et al. 2020): logistic regression fitted to each episode's support.

The objective is scikit-learn's: c times the summed cross-entropy, plus half the squared weights,
with a free intercept. The best weights lie in the span of the support, so a batch of episodes is
solved in those few coordinates, by Newton's method with conjugate gradients, in float64.
That grows with the cube of the support, so all classes at once go to `trainables.nn.probe`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from trainables.methods.base import SCALINGS, Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.nn.probe import fit_probe
from trainables.nn.scaling import Scaling
from trainables.task import Episodes, Task

_NEWTON_STEPS = 100
_CONJUGATE_STEPS = 100
_STEP_HALVINGS = 30
_TOLERANCE = 1e-11
"""An episode is done when Newton's method promises less than this share of its objective."""


@dataclass(frozen=True)
class LogisticSettings(Settings):
    scaling: Scaling = "unit"
    c: float = bounded(100.0, gt=0)
    """scikit-learn's C: the inverse of the penalty's strength."""


class Logistic(Method[LogisticSettings]):
    Settings = LogisticSettings
    search_space = {"scaling": SCALINGS, "c": {"low": 0.1, "high": 1000, "log": True}}
    label = "Logistic probe"
    version = 2

    def adapt(self, episodes: Episodes) -> QueryScorer:
        return probe(episodes.support, episodes.targets(), self.settings.c, self.task)


@torch.no_grad()
def probe(examples: Tensor, targets: Tensor, c: float, task: Task) -> QueryScorer:
    """Fit `[B, S, E]` examples to one-hot `[S, N]` targets."""
    if targets.shape[1] == 2:
        # scikit-learn fits two classes with one weight vector, which doubles the penalty.
        c /= 2
    # Logit adjustment (Menon et al. 2021): a class gains nothing from having more examples.
    rows = targets.sum(0).clamp(min=1)
    head_start = (rows / rows.min()).log()
    if task.all_classes:
        fits = [fit_probe(rows, targets.argmax(1), targets.shape[1], c) for rows in examples]
        weights, intercept = map(torch.stack, zip(*fits, strict=True))
        return lambda query: torch.baddbmm(intercept[:, None] - head_start, query, weights)
    centre = examples.double().mean(1, keepdim=True)
    centred = examples - centre
    variances, axes = torch.linalg.eigh(centred @ centred.mT)
    # Each episode is rescaled to unit size, so that one tolerance suits all features.
    size = variances.mean(1)[:, None, None].clamp(min=1e-12)
    variances = variances[:, None] / size
    spreads = variances.clamp(min=0).sqrt()
    fitted = _minimise(pad(axes * spreads, (0, 1), value=1), targets.double(), c * size)

    to_examples = axes * torch.where(variances > 1e-10, 1 / spreads, 0) / size
    weights = centred.mT @ (to_examples @ fitted[:, :-1])
    intercept = fitted[:, -1:] - centre @ weights - head_start
    return lambda query: query @ weights.to(query.dtype) + intercept.to(query.dtype)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)


def _minimise(inputs: Tensor, targets: Tensor, c: Tensor) -> Tensor:
    """The best weights `[B, D, N]` for `[B, S, D]` inputs, whose last column is the constant."""
    penalty = inputs.new_ones(len(inputs), inputs.shape[2], 1)
    # Softmax ignores a shift of all intercepts. This pins it, and is too small to do more.
    penalty[:, -1:] = 1e-7 * c.clamp(max=1)

    def objective(weights: Tensor) -> Tensor:
        negative_log_likelihood = -(inputs @ weights).log_softmax(2)
        return c * _dot(negative_log_likelihood, targets) + _dot(weights, penalty * weights) / 2

    weights = inputs.new_zeros(len(inputs), inputs.shape[2], targets.shape[1])
    value = objective(weights)
    active = torch.ones_like(value, dtype=torch.bool)
    for _ in range(_NEWTON_STEPS):
        probabilities = (inputs @ weights).softmax(2)
        negative_gradient = c * (inputs.mT @ (targets - probabilities)) - penalty * weights
        step = _newton_step(inputs, probabilities, c, penalty, negative_gradient * active)
        decrement = _dot(step, negative_gradient)
        active &= decrement > _TOLERANCE * value
        if not active.any():
            break
        for _ in range(_STEP_HALVINGS):
            reached = objective(weights + step)
            too_far = active & (reached > value - 1e-4 * _dot(step, negative_gradient))
            if not too_far.any():
                break
            step = torch.where(too_far, step / 2, step)
        active &= ~too_far
        weights, value = weights + step * active, reached
    return weights


def _newton_step(
    inputs: Tensor, probabilities: Tensor, c: Tensor, penalty: Tensor, negative_gradient: Tensor
) -> Tensor:
    """Solve Hessian · step = negative_gradient, roughly, without forming the Hessian."""
    diagonal = c * (inputs.square().mT @ (probabilities * (1 - probabilities))) + penalty
    # One scale for all classes keeps every step clear of the shift that softmax ignores.
    diagonal = diagonal.mean(2, keepdim=True)
    step, residual = torch.zeros_like(negative_gradient), negative_gradient
    direction = residual / diagonal
    error = _dot(residual, direction)
    enough = 1e-3 * error
    for _ in range(_CONJUGATE_STEPS):
        active = error > enough
        if not active.any():
            break
        change = probabilities * (inputs @ direction)
        change -= probabilities * change.sum(2, keepdim=True)
        hessian_product = c * (inputs.mT @ change) + penalty * direction
        length = torch.where(active, error / _dot(direction, hessian_product), 0)
        step, residual = step + length * direction, residual - length * hessian_product
        previous, error = error, _dot(residual, residual / diagonal)
        direction = residual / diagonal + torch.where(active, error / previous, 0) * direction
    return step
