"""What the examples say of a classifier, when each is labelled by a fit that never saw it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from study.labelling.examples import Examples, Scorer
from study.labelling.familiarity import first_copies
from trainables.training.calibration import fit_temperature

_FOLDS = 10
_Z = 1.959964
_SUSPECT_ODDS = 20
"""An example looks mislabelled if another class is so many times likelier than its own."""


class ConfusedPair(NamedTuple):
    true: str
    labelled: str
    examples: int


class Suspect(NamedTuple):
    image: str
    """Its path, or its place among the examples."""
    given: str
    likelier: str
    probability: float
    """Of the likelier class."""


@dataclass(frozen=True)
class Assessment:
    accuracy: float
    interval: tuple[float, float]
    """Wilson's, at 95%."""
    examples: int
    """How many were left out and labelled."""
    unassessed: list[str]
    """The classes with under two different examples."""
    temperature: float
    confusions: list[ConfusedPair]
    """The commonest first."""
    suspects: list[Suspect]
    """The surest first."""


def assess(
    examples: Examples,
    classes: Sequence[str],
    names: Sequence[str],
    fit: Callable[[Examples], Scorer],
) -> Assessment | None:
    """None unless half of the classes with examples have two. `names` are the examples'."""
    first = first_copies(examples.images)
    folds = _folds(examples.labels, first)
    rows = np.flatnonzero((folds >= 0) & _first_in_class(examples.labels, first))
    labels = examples.labels[rows]
    if not len(rows) or 2 * len(set(labels)) < np.count_nonzero(examples.shots):
        return None
    scores = torch.empty(len(rows), len(classes), dtype=torch.float64)
    for fold in np.unique(folds[rows]):
        held = folds[rows] == fold
        scores[held] = torch.tensor(fit(examples.only(folds != fold))(examples.images[rows[held]]))
    temperature = fit_temperature(scores, torch.from_numpy(labels))
    probabilities = (scores / temperature).softmax(1).numpy()
    best, highest = scores.argmax(1).numpy(), probabilities.max(1)
    wrong = best != labels
    pairs = Counter(zip(labels[wrong].tolist(), best[wrong].tolist(), strict=True))
    odd = np.flatnonzero(highest > _SUSPECT_ODDS * probabilities[np.arange(len(rows)), labels])
    return Assessment(
        accuracy=float(1 - wrong.mean()),
        interval=wilson_interval(int((~wrong).sum()), len(rows)),
        examples=len(rows),
        unassessed=[classes[number] for number in np.setdiff1d(range(len(classes)), labels)],
        temperature=temperature,
        confusions=[ConfusedPair(classes[a], classes[b], n) for (a, b), n in pairs.most_common()],
        suspects=[
            Suspect(names[rows[at]], classes[labels[at]], classes[best[at]], float(highest[at]))
            for at in odd[np.argsort(-highest[odd], kind="stable")]
        ],
    )


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    centre = (right + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def _folds(labels: np.ndarray, first: np.ndarray) -> np.ndarray:
    """A photo of every class at a time, with its copies; -1 for one that is alone in its class.

    The classes thus stay in balance. Leaving out one photo in all would handicap its own class.
    """
    folds = np.full(len(labels), -1)
    for label in np.unique(labels):
        photos, places = np.unique(first[labels == label], return_inverse=True)
        if len(photos) > 1:
            folds[labels == label] = places % _FOLDS
    return folds


def _first_in_class(labels: np.ndarray, first: np.ndarray) -> np.ndarray:
    counted = np.zeros(len(labels), bool)
    counted[np.unique(labels * len(labels) + first, return_index=True)[1]] = True
    return counted


def assessment_lines(assessment: Assessment | None, most: int = 5) -> list[str]:
    """A few sentences for the user."""
    if assessment is None:
        return [
            "With under two examples a class, the probabilities are not calibrated, and the "
            "accuracy, the confused classes and any mislabelled examples are not known."
        ]
    low, high = assessment.interval
    lines = [
        f"Estimated accuracy: {assessment.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), "
        f"on images like the {assessment.examples} examples, each left out in turn."
    ]
    if skipped := assessment.unassessed:
        names = ", ".join(skipped[:most]) + ", ..." * (len(skipped) > most)
        lines.append(f"That omits {len(skipped)} class(es) with under two examples: {names}.")
    if pairs := [f"{a} as {b} ({count})" for a, b, count in assessment.confusions[:most]]:
        lines.append(f"Most often confused: {'; '.join(pairs)}.")
    return lines


def suspect_lines(assessment: Assessment | None, most: int = 10) -> list[str]:
    if not (suspects := assessment.suspects if assessment else []):
        return []
    lines = [
        f"  {image}, given as {given}, looks like {likelier} ({probability:.0%})"
        for image, given, likelier, probability in suspects[:most]
    ]
    more = ["  ..."] if len(suspects) > most else []
    return [f"{len(suspects)} example(s) may be mislabelled:", *lines, *more]
