import json
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers as tf

from tests.trainables.encoders.models import encode_texts
from trainables.encoders import TextEncoding, class_text_features, encoder_identity, release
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
        ("clip_text", 0, lambda m, x: m.text_projection(m.text_model(x).pooler_output)),
        ("siglip", 12, lambda m, x: m.text_model(x).pooler_output),
    ],
)
def test_a_batch_equals_each_text_alone(model, kind, length, plain):
    loader = tf.CLIPTextModelWithProjection if kind == "clip_text" else tf.AutoModel
    network = loader.from_pretrained(model(kind))
    with torch.no_grad():
        rows = [plain(network, torch.tensor([ids + [0] * (length - len(ids))])) for ids in TOKENS]
    features = encode_texts([text.upper() for text in TEXTS] * 7, model(kind))
    np.testing.assert_allclose(features, torch.cat(rows * 7), atol=1e-4)
    alone = np.concatenate([encode_texts([text], model(kind)) for text in TEXTS])
    assert np.array_equal(features, np.tile(alone, (7, 1)))


@pytest.mark.parametrize("kind", ["t5", "t5_encoder"])
@torch.no_grad()
def test_t5_gives_its_encoders_mean(model, kind):
    network = tf.T5EncoderModel.from_pretrained(model(kind))
    expected = network(torch.tensor([[4, 5, 8, 1], [4, 7, 11, 1]])).last_hidden_state.mean(1)
    features = encode_texts(["a red bird", "a blue and"], model(kind))
    np.testing.assert_allclose(features, expected, atol=1e-5)


def with_recipe(model, folder, pooling, settings=None, dense=None):
    """The tiny BERT, with the files that sentence-transformers saves beside a model."""
    shutil.copytree(model("bert"), folder)
    steps = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense", "3": "Normalize"}
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in steps.items()
        if dense or kind != "Dense"
    ]
    contents = {"modules.json": modules, "1_Pooling/config.json": pooling}
    contents["config_sentence_transformers.json"] = settings or {}
    if dense:
        contents["2_Dense/config.json"] = {
            **{"in_features": 8, "out_features": dense.out_features, "bias": True},
            "activation_function": "torch.nn.modules.activation.Tanh",
        }
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    if dense:
        weights = {f"linear.{key}": value for key, value in dense.state_dict().items()}
        torch.save(weights, folder / "2_Dense" / "pytorch_model.bin")
    return str(folder)


@torch.no_grad()
def test_a_models_own_pooling_prefix_and_layers_are_used(model, tmp_path):
    network, dense = tf.AutoModel.from_pretrained(model("bert")), torch.nn.Linear(8, 3)

    def last(*prefix):
        return network(torch.tensor([[2, *prefix, 5, 8, 13, 3]])).last_hidden_state[0]

    mean = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}
    prompt = {"prompts": {"a": "red ", "b": "green "}, "default_prompt_name": "b"}
    weights = torch.arange(1, 6)[:, None] / 15
    cases = {
        "minilm": ((mean,), last().mean(0)),
        "bge": (({"pooling_mode_cls_token": True},), last()[0]),
        "two": (({"pooling_mode": ["lasttoken", "max"]},), torch.cat([last()[-1], last().amax(0)])),
        "sqrt": (({"pooling_mode_mean_sqrt_len_tokens": True},), last().sum(0) / 5**0.5),
        "sgpt": (({"pooling_mode_weightedmean_tokens": True},), (last() * weights).sum(0)),
        "e5-small-v2": ((mean,), last(1, 1).mean(0)),  # "query" and ":" are unknown words.
        "prompted": ((mean, prompt), last(7).mean(0)),
        "instructor": (({**mean, "include_prompt": False}, prompt), last(7)[2:].mean(0)),
        "labse": ((mean, None, dense), dense(last().mean(0)).tanh()),
    }
    identities = set()
    for name, (recipe, expected) in cases.items():
        encoding = TextEncoding(with_recipe(model, tmp_path / name, *recipe))
        [features] = class_text_features([["a blue belly"]], encoding, quiet)
        np.testing.assert_allclose(features, expected, atol=1e-5, err_msg=name)
        identities.add(encoder_identity(encoding.name))
    assert len(identities) == len(cases)
    with pytest.raises(InputError, match=r"cannot be loaded.*median"):
        encode_texts(TEXTS, with_recipe(model, tmp_path / "odd", {"pooling_mode": "median"}))


def test_text_that_the_encoder_cannot_tell_apart_is_refused(model):
    with pytest.raises(InputError, match="all 2 classes the same feature"):
        class_text_features([["ворон"], ["сова"]], TextEncoding(model("bert")), quiet)


def test_bfloat16_text_is_close_and_cached_apart(model):
    encodings = [TextEncoding(model("bert"), precision) for precision in ("float32", "bfloat16")]
    exact, rounded = (class_text_features(CLASSES, encoding, quiet) for encoding in encodings)
    assert 1e-4 < abs(rounded - exact).max() < 0.05


def test_the_unknown_word_is_one_unknown_token(model):
    marked, unknown = encode_texts(["a <unk>", "a zebra"], model("bert"))
    np.testing.assert_allclose(marked, unknown, atol=1e-6)


@pytest.mark.parametrize("kind", ["bert", "clip", "siglip", "e5-small"])
def test_long_text_is_the_mean_of_its_pieces(model, tmp_path, kind):
    """These models read 12 tokens. Each piece has the prefix and the special tokens."""
    name = with_recipe(model, tmp_path / kind, {}) if kind == "e5-small" else model(kind)
    pieces = [" ".join([word] * 7) for word in ("blue", "bird", "head", "view")]
    long, *rows = encode_texts([" ".join(pieces), *pieces], name)
    np.testing.assert_allclose(long, np.mean(rows, 0), atol=1e-6)
    assert np.array_equal(long, encode_texts([" ".join(pieces)], name)[0])


def test_long_text_with_no_spaces_loses_nothing(model):
    long, *halves = encode_texts(["red," * 4 + "and," * 4, "red," * 4, "and," * 4], model("bert"))
    np.testing.assert_allclose(long, np.mean(halves, 0), atol=1e-6)


def test_a_class_is_the_mean_of_its_descriptions(model):
    calls = []
    features = class_text_features(
        CLASSES, TextEncoding(model("bert")), lambda *call: calls.append(call[1:])
    )
    expected = [encode_texts(texts, model("bert")).mean(0) for texts in CLASSES]
    np.testing.assert_allclose(features, expected, atol=1e-5)
    assert features.dtype == np.float32
    assert calls == [(done, 5) for done in range(6)]


def test_fewer_descriptions_and_another_order_reuse_the_cache(model, tmp_path, monkeypatch):
    name, fewer = model("bert"), [texts[:2] for texts in CLASSES]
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
