"""Kernel regression within the memory of one Gram matrix."""

import torch
from torch import Tensor

MOST_ROWS = 25_000
"""Their Gram matrix takes 2.5 GB."""


def cosine_kernel(left: Tensor, right: Tensor, beta: float) -> Tensor:
    """exp(−β(1 − x·s)) between the unit-length rows of `[B, L, E]` and `[B, R, E]`."""
    return (left @ right.mT).sub_(1).mul_(beta).exp_()


def excess(balance: Tensor) -> Tensor:
    """From `Episodes.balance`: how many times larger each row's class is than the smallest.

    With its noise so many times larger, a class weighs as much in a regression as any other.
    """
    return balance.max() / balance


def factorise(gram: Tensor, noise: Tensor | float) -> Tensor:
    """The lower Cholesky factor of `gram + noise·I`, written over the symmetric `gram`."""
    gram.diagonal(dim1=1, dim2=2).add_(noise)
    factor = gram.mT  # LAPACK works in place only on a matrix stored by columns.
    status = gram.new_empty(len(gram), dtype=torch.int32)
    torch.linalg.cholesky_ex(factor, out=(factor, status))
    # A matrix too near to singular gives NaN scores, so that its trial is reported as diverged.
    factor[:, :1, :1].masked_fill_(status[:, None, None] > 0, torch.nan)
    return factor


def solve(factor: Tensor, values: Tensor) -> Tensor:
    """`torch.cholesky_solve`, without its copy of the factor."""
    half = torch.linalg.solve_triangular(factor, values, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)
