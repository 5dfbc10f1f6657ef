"""Whether an image is like any of the examples, by the cosine distance to its nearest one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

_COVERED = 0.95
_FEW = 20
_SAME = 1e-5
"""Rows as near as this are copies of one photo."""
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Familiarity:
    examples: np.ndarray
    """Of unit length."""
    limit: float
    """The distance within which 95% of the examples have another."""

    @classmethod
    def of(cls, features: np.ndarray) -> "Familiarity | None":
        """None where there are under three different examples."""
        examples = _unit(features)[first_copies(features) == np.arange(len(features))]
        if (count := len(examples)) < 3:
            return None
        nearest = []
        for start in range(0, count, _BLOCK_ROWS):
            distances = 1 - examples[start : start + _BLOCK_ROWS] @ examples.T
            np.fill_diagonal(distances[:, start:], np.inf)
            nearest.append(distances.min(1))
        gaps = np.concatenate(nearest)
        limit = np.quantile(gaps, _COVERED)
        if count < _FEW:  # A new image passes even the largest of n gaps one time in n + 1.
            margin = stdtrit(count - 1, _COVERED) * gaps.std(ddof=1) * np.sqrt(1 + 1 / count)
            limit = max(gaps.max(), gaps.mean() + margin)
        return cls(examples, float(limit))

    def unfamiliar(self, features: np.ndarray) -> np.ndarray:
        blocks = np.split(features, range(_BLOCK_ROWS, len(features), _BLOCK_ROWS))
        nearest = [(_unit(block) @ self.examples.T).max(1) for block in blocks]
        return 1 - np.concatenate(nearest) > self.limit


def first_copies(features: np.ndarray) -> np.ndarray:
    """For each row, the first that is a copy of it, which is usually itself."""
    rows, first = _unit(features), np.arange(len(features))
    for start in range(0, len(rows), _BLOCK_ROWS):
        same = rows[start : start + _BLOCK_ROWS] @ rows.T > 1 - _SAME
        np.fill_diagonal(same[:, start:], True)
        first[start : start + _BLOCK_ROWS] = same.argmax(1)
    return first


def _unit(features: np.ndarray) -> np.ndarray:
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-12)
