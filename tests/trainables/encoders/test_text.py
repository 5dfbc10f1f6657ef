import sys

import numpy as np
import pytest
import torch
import transformers as tf

from trainables.encoders import TextEncoding, class_text_features, encode_texts, release
from trainables.errors import InputError

TEXTS = ["a red bird with a blue head", "green", "a blue belly"]
TOKENS = [[2, 5, 6, 9, 10, 5, 8, 11, 3], [2, 7, 3], [2, 5, 8, 13, 3]]
CLASSES = [["a red bird", "red head", "red"], ["a blue bird"], ["a red bird", "green belly"]]


def quiet(*_):
    pass


@pytest.mark.parametrize(
    ("kind", "length", "plain"),
    [
        ("bert", 0, lambda m, x: m(x).last_hidden_state.mean(1)),
        ("clip", 0, lambda m, x: m.text_projection(m.text_model(x).pooler_output)),
        ("siglip", 12, lambda m, x: m.text_model(x).pooler_output),
    ],
)
def test_a_batch_equals_each_text_alone(model, kind, length, plain):
    network = tf.AutoModel.from_pretrained(model(kind))
    with torch.no_grad():
        rows = [plain(network, torch.tensor([own + [0] * (length - len(own))])) for own in TOKENS]
    features = encode_texts([text.upper() for text in TEXTS] * 7, model(kind))
    np.testing.assert_allclose(features, torch.cat(rows * 7), atol=1e-4)


def test_the_unknown_word_is_one_unknown_token(model):
    marked, unknown = encode_texts(["a <unk>", "a zebra"], model("bert"))
    np.testing.assert_allclose(marked, unknown, atol=1e-6)


def test_long_text_is_cut_with_one_warning(model, caplog):
    for words in (30, 40):
        cut, whole = encode_texts(["red " * words, "red " * 10], model("bert"))
        np.testing.assert_allclose(cut, whole, atol=1e-6)
    [warning] = [record for record in caplog.records if record.name == "trainables"]
    assert "12 tokens" in warning.getMessage()


def test_a_class_is_the_mean_of_its_descriptions(model):
    calls = []
    features = class_text_features(
        CLASSES, TextEncoding(model("bert")), lambda *call: calls.append(call[1:])
    )
    expected = [encode_texts(own, model("bert")).mean(0) for own in CLASSES]
    np.testing.assert_allclose(features, expected, atol=1e-5)
    assert features.dtype == np.float32
    assert calls == [(0, 5), (5, 5)]


def test_fewer_descriptions_and_another_order_reuse_the_cache(model, tmp_path, monkeypatch):
    name, fewer = model("bert"), [own[:2] for own in CLASSES]
    expected = class_text_features(fewer, TextEncoding(name), quiet)
    monkeypatch.setenv("FEWSHOT_STUDY_CACHE", str(tmp_path / "another"))
    class_text_features(CLASSES, TextEncoding(name), quiet)
    release()
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert np.array_equal(
        class_text_features(fewer[::-1], TextEncoding(name), quiet), expected[::-1]
    )


def test_an_image_model_is_refused(model):
    with pytest.raises(InputError, match="does not read text"):
        encode_texts(TEXTS, model("resnet"))
