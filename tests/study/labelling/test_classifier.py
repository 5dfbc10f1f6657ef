"""The classifier on generated features, whose true classes are known."""

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

from study.predict import FewShotClassifier
from trainables.errors import InputError

CENTRES = np.random.default_rng(0).normal(size=(20, 32)) + 1


def draw(shots, noise, seed=1, classes=20):
    labels = np.tile(np.arange(classes), shots)
    return CENTRES[labels] + np.random.default_rng(seed).normal(0, noise, (len(labels), 32)), labels


@pytest.mark.parametrize("method", ["text_gp", "simpleshot"])
def test_probabilities_and_the_estimate_hold_on_new_images(method):
    fitted = [FewShotClassifier(method=method).fit(*draw(10, 1.7, seed)) for seed in range(15)]
    features, labels = draw(250, 1.7, seed=99)
    accuracy = np.mean([each.score(features, labels) for each in fitted])
    estimate = np.mean([each.assessment_.accuracy for each in fitted])
    probability = np.mean([each.predict_proba(features).max(1).mean() for each in fitted])
    assert 0.5 < accuracy < 0.9
    assert [estimate, probability] == pytest.approx([accuracy, accuracy], abs=0.04)


def test_the_estimate_is_that_of_refitting_without_a_photo_of_each_class():
    features, labels = draw(3, 1.7)
    right = 0
    for held in np.split(np.arange(60), 3):
        rest = FewShotClassifier().fit(np.delete(features, held, 0), np.delete(labels, held))
        right += (rest.predict(features[held]) == labels[held]).sum()
    assessment = FewShotClassifier().fit(features, labels).assessment_
    assert assessment.accuracy == pytest.approx(right / 60)
    assert assessment.interval == pytest.approx(binomtest(right, 60).proportion_ci(method="wilson"))
    assert sum(pair.examples for pair in assessment.confusions) == 60 - right


def test_copies_do_not_vouch_for_each_other():
    features, labels = draw(2, 3.0)
    twice = FewShotClassifier().fit(np.tile(features, (2, 1)), np.tile(labels, 2))
    assert twice.assessment_.examples == 40 and twice.assessment_.accuracy < 0.5
    assert twice.unfamiliar(draw(10, 3.0, seed=2)[0]).mean() < 0.2


def test_one_shot_is_not_assessed_and_a_lone_example_is_left_out():
    assert FewShotClassifier().fit(*draw(1, 1.0)).assessment_ is None
    features, labels = draw(2, 1.0)
    assert FewShotClassifier().fit(features[:-1], labels[:-1]).assessment_.unassessed == ["19"]


def test_a_wrong_label_is_suspected():
    features, labels = draw(5, 0.5)
    labels[7] = 3
    [suspect] = FewShotClassifier().fit(features, labels).assessment_.suspects
    assert suspect[:3] == ("X[7]", "3", "7")


@pytest.mark.parametrize("classes", [2, 20])
def test_strangers_are_unfamiliar_and_few_others_are(classes):
    fitted = [FewShotClassifier().fit(*draw(5, 0.5, seed, classes)) for seed in range(10)]
    known, strangers = draw(50, 0.5, 99, classes)[0], np.random.default_rng(3).normal(size=(50, 32))
    assert 0.01 < np.mean([each.unfamiliar(known) for each in fitted]) < 0.1
    assert all(each.unfamiliar(strangers).all() for each in fitted)


def test_text_features_help_and_survive_saving(tmp_path):
    examples, test = draw(1, 1.5), draw(20, 1.5, seed=2)
    classifier = FewShotClassifier().fit(*examples, text=CENTRES)
    assert classifier.score(*test) > FewShotClassifier().fit(*examples).score(*test) + 0.1
    classifier.save(tmp_path / "c.safetensors")
    loaded = FewShotClassifier.load(tmp_path / "c.safetensors")
    assert np.array_equal(loaded.predict_proba(test[0]), classifier.predict_proba(test[0]))
    assert loaded.classes_.tolist() == list(range(20))


def test_scikit_learn_can_cross_validate_it():
    from sklearn.model_selection import cross_val_score

    assert cross_val_score(FewShotClassifier(), *draw(4, 0.3, classes=3), cv=2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.predict(CENTRES), "Call fit first"),
        (lambda c: c.fit(CENTRES, [0, 1]), "a label for each of 20"),
        (lambda c: c.fit(CENTRES * np.nan, range(20)), "Row 0 of X is not finite"),
        (lambda c: c.fit(CENTRES, [0] * 20), "only one class"),
        (lambda c: c.fit(CENTRES, range(20), text=CENTRES[:, :4]), "32 and 4 wide"),
        (lambda c: c.fit(CENTRES, range(20)).predict(CENTRES[:, :4]), "4 wide"),
        (lambda c: c.fit(CENTRES, range(20)).predict(Image.new("RGB", (8, 8))), "need an encoder"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(FewShotClassifier())
