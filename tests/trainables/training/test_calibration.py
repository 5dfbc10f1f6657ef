import pytest
import torch
from scipy.optimize import minimize_scalar
from torch.nn.functional import cross_entropy

from trainables.training.calibration import fit_temperature


@pytest.mark.parametrize("temperature", [0.01, 1.0, 40.0])
def test_it_minimises_the_loss_and_finds_the_temperature_that_made_the_labels(temperature):
    random = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(4000, 5, generator=random, dtype=torch.float64)
    labels = torch.multinomial(logits.softmax(1), 1, generator=random)[:, 0]
    scores = logits * temperature

    def loss(power):
        return cross_entropy(scores / 10**power, labels, label_smoothing=1 / 4001).item()

    best = 10 ** minimize_scalar(loss, bounds=(-4, 4)).x
    assert fit_temperature(scores, labels) == pytest.approx(best, rel=1e-3)
    assert best == pytest.approx(temperature, rel=0.06)


def test_ten_right_answers_do_not_make_it_certain():
    scores, labels = torch.tensor([[1.0, 0.0]] * 10), torch.zeros(10, dtype=torch.long)
    probability = (scores / fit_temperature(scores, labels)).softmax(1)[0, 0]
    assert probability.item() == pytest.approx(1 - 0.5 / 11, abs=1e-4)
