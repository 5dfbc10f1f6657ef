from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import chi2_contingency, chisquare

from trainables.protocols.sampler import Sampler

SIZES = np.array([5, 9, 6, 7, 5, 8])
OFFSETS = np.cumsum([0, *SIZES])
MEMBERS = np.random.default_rng(0).permutation(OFFSETS[-1])
CLASS_OF = np.arange(len(SIZES)).repeat(SIZES)[MEMBERS.argsort()]

SCENES = 12
CONCEPTS = [[0, 1, 2, 3, 11], [2, 4, 6, 8], [1, 5, 6, 7, 9, 10]]


def classes(indices, shots=2, queries=3, split="test", seed=0):
    return Sampler(split, seed, MEMBERS, OFFSETS).classes(np.array(indices), 3, shots, queries)


def concepts(indices, shots=3, sets=CONCEPTS, split="train", seed=0):
    sampler = Sampler(split, seed, np.concatenate(sets), np.cumsum([0, *map(len, sets)]))
    return sampler.concepts(np.array(indices), shots, SCENES)


def assert_uniform(values, outcomes):
    counts = np.unique(values, axis=0, return_counts=True)[1]
    assert len(counts) == outcomes
    assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("draw", [classes, concepts])
def test_an_episode_is_a_pure_function_of_its_index(draw):
    chosen = [37, 2, 2, 49]
    for whole, part in zip(astuple(draw(range(50))), astuple(draw(chosen)), strict=True):
        assert np.array_equal(whole[chosen], part)


@pytest.mark.parametrize("other", [{"seed": 1}, {"split": "val"}])
def test_seeds_and_splits_share_no_episodes(other):
    own, others = (set(map(tuple, classes(range(100), **k).query.tolist())) for k in ({}, other))
    assert len(own) == 100
    assert not own & others


@pytest.mark.parametrize("shots", [0, 1, 2])
def test_images_are_distinct_and_of_their_labels_class(shots):
    draw = classes(range(300), shots)
    images = np.hstack([draw.support, draw.query])
    assert all(len(set(row)) == 3 * (shots + 3) for row in images.tolist())
    assert all(len(set(row)) == 3 for row in draw.classes.tolist())
    assert np.array_equal(CLASS_OF[draw.support], draw.classes.repeat(shots, 1))
    assert np.array_equal(CLASS_OF[draw.query], np.take_along_axis(draw.classes, draw.labels, 1))


def test_every_shot_count_meets_the_same_queries():
    none, one, two = (classes(range(50), shots) for shots in (0, 1, 2))
    assert np.array_equal(none.query, one.query)
    assert np.array_equal(none.query, two.query)
    assert np.array_equal(one.support, two.support[:, ::2])


def test_ordered_classes_and_images_are_uniform():
    draw = classes(range(12_000), shots=1, queries=2)
    assert_uniform(draw.classes, 6 * 5 * 4)
    first_class = np.hstack([draw.support[:, :1], draw.query[:, :2]])
    assert_uniform(first_class[draw.classes[:, 0] == 0], 5 * 4 * 3)
    assert_uniform(np.column_stack([draw.classes[:-1, 0], draw.classes[1:, 0]]), 6 * 6)


def test_a_binary_query_is_true_exactly_when_its_label_is_0():
    draw = concepts(range(500))
    for (concept,), support, (query,), (label,) in zip(*astuple(draw), strict=True):
        assert (query in CONCEPTS[concept]) == (label == 0)
        assert len(set(support)) == 3
        assert set(support) <= set(CONCEPTS[concept]) - {query}


def test_binary_concepts_labels_and_queries_are_uniform():
    draw = concepts(range(6000))
    assert_uniform(np.hstack([draw.classes, draw.labels]), 3 * 2)
    for concept, scenes in enumerate(CONCEPTS):
        for label, outcomes in enumerate([len(scenes), SCENES - len(scenes)]):
            assert_uniform(draw.query[(draw.classes == concept) & (draw.labels == label)], outcomes)


@pytest.mark.parametrize("scenes", [[2, 4, 6, 8], [2, 4, 6]], ids=["one spare", "none spare"])
def test_a_training_support_does_not_reveal_the_label(scenes):
    draw = concepts(range(6000), sets=[scenes])
    _, kinds = np.unique(draw.support, axis=0, return_inverse=True)
    table = np.zeros((kinds.max() + 1, 2))
    np.add.at(table, (kinds, draw.labels[:, 0]), 1)
    assert chi2_contingency(table).pvalue > 1e-3
    assert not (draw.support == draw.query).any()


def test_fixed_tasks_are_the_data_sets_own_for_every_seed():
    for seed in (0, 1):
        sampler = Sampler("test", seed, np.arange(6), np.array([0, 3, 6]))
        draw = sampler.fixed(np.array([1, 0]), 2, np.array([[6, 1], [7, 0]]))
        assert draw.support.tolist() == [[3, 4], [0, 1]]
        assert draw.query.tolist() == [[7], [6]]
        assert draw.labels.tolist() == [[1], [0]]
