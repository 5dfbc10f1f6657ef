import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from trainables.methods.registry import MethodSource
from trainables.protocols.n_way import NWayEpisodes
from trainables.training import evaluation
from trainables.training.evaluation import Evaluator
from trainables.training.spec import TrialSpec
from trainables.training.synthetic import random_split
from trainables.training.trial import build_model

CPU = torch.device("cpu")
SPLIT = random_split(0, 12, 30, 8, signal=0.7)


def scored(protocol, name="protonet"):
    spec = TrialSpec(MethodSource(name), {}, protocol)
    return build_model(spec, SPLIT, CPU)[0], protocol.episodes("test", {"test": SPLIT}, 0)


def test_the_size_of_a_block_changes_no_result(monkeypatch):
    model, episodes = scored(NWayEpisodes(2, 3, 4, test_episodes=100))
    whole = Evaluator(episodes, CPU).evaluate(model, mistakes=True)
    monkeypatch.setattr(evaluation, "SCORES_AT_ONCE", 1)
    blocks = Evaluator(episodes, CPU).evaluate(model, mistakes=True)
    assert np.array_equal(whole.class_accuracy, blocks.class_accuracy)
    assert np.array_equal(whole.classes, blocks.classes) and whole.confusions == blocks.confusions
    assert whole.loss == pytest.approx(blocks.loss, rel=1e-6)


def test_only_one_block_of_scores_and_draws_is_held_at_a_time(monkeypatch):
    monkeypatch.setattr(evaluation, "SCORES_AT_ONCE", 2**15)
    model, episodes = scored(NWayEpisodes(1, 5, 20, test_episodes=10_000), "simpleshot")
    evaluator = Evaluator(episodes, CPU)
    assert max(scores.numel() for _, scores in evaluator._scored(model)) <= 2**15
    tracemalloc.start()
    evaluator.evaluate(model, mistakes=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 100 * 8 / 3, "a third of what the queries' numbers alone would take"


def test_unbalanced_queries_confusions_and_calibration_are_as_counted_by_hand():
    model, episodes = scored(NWayEpisodes(1, 3, 6, test_episodes=20, test_ways=4), "simpleshot")
    uneven = [0, 1, 2, 3, 4, 6, 7, 12]  # 5, 2, 1 and 0 queries.

    def draw(at):
        full = episodes.draw(at)
        return replace(full, query=full.query[:, uneven], labels=full.labels[:, uneven])

    evaluator = Evaluator(replace(episodes, draw=draw), CPU)
    result, scores = evaluator.evaluate(model, mistakes=True), evaluator.scores(model)
    drawn, predicted = draw(np.arange(20)), scores.argmax(-1).numpy()
    right = predicted == drawn.labels
    assert result.accuracy == pytest.approx(right.mean(1))
    assert result.class_accuracy[:, 1] == pytest.approx(right[:, 5:7].mean(1))
    assert np.isnan(result.class_accuracy[:, 3]).all()
    assert result.confusions == Counter(
        (classes[label], classes[given])
        for classes, labels, answers in zip(drawn.classes, drawn.labels, predicted, strict=True)
        for label, given in zip(labels, answers, strict=True)
    )
    confidence = scores.softmax(-1).amax(-1).numpy()
    middling = (confidence >= 0.7) & (confidence < 0.8)
    assert middling.any() and result.calibration[7] == pytest.approx(
        (middling.sum(), confidence[middling].sum(), right[middling].sum()), rel=1e-5
    )
