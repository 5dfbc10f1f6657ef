import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler, normalize

from trainables.methods.simpleshot import SimpleShot
from trainables.task import Task
from trainables.training.model import Model

RNG = np.random.default_rng(0)
TRAIN = RNG.normal([5, -1, 0], [1, 2, 3], (1500, 3)).astype(np.float32)  # More than one block.
NEW = RNG.normal(2, 4, (6, 3)).astype(np.float32)


def scaled(scaling, train, new):
    model = Model(SimpleShot, SimpleShot.Settings(scaling=scaling), Task(2, 1, (3,)))
    model.fit_scaling(torch.from_numpy(train))
    stored = torch.tensor(new)
    inputs = model.inputs(stored, torch.arange(len(new)))
    assert np.array_equal(stored, new), "scaling must leave the shared features alone"
    return inputs.numpy()


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("none", NEW),
        ("center", NEW - TRAIN.mean(0)),
        ("standard", StandardScaler().fit(TRAIN).transform(NEW)),
        ("unit", normalize(NEW - TRAIN.mean(0))),
    ],
    ids=["none", "center", "standard", "unit"],
)
def test_scaling_uses_the_training_splits_statistics(scaling, expected):
    np.testing.assert_allclose(scaled(scaling, TRAIN, NEW), expected, atol=1e-4)


def test_a_constant_feature_does_not_swamp_the_rest():
    train = np.float32([[0, 0, 7], [6, 0, 7]])
    # The variances are 9, 0 and 0, so the floor is a hundredth of their mean, 3.
    found = scaled("standard", train, np.float32([[6, 1, 7]]))
    np.testing.assert_allclose(found, [[1, 0.03**-0.5, 0]], rtol=1e-5)


@pytest.mark.parametrize("scaling", ["standard", "unit"])
def test_identical_features_stay_finite(scaling):
    ones = np.ones((2, 3), np.float32)
    assert not scaled(scaling, ones, ones).any()
