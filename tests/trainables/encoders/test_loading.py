import shutil
from fractions import Fraction

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.trainables.encoders.models import encode_texts
from trainables.encoders import encoder_identity
from trainables.errors import InputError


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model("bert"), tmp_path / "copy")


def test_a_folder_is_known_by_its_content_and_a_name_by_itself(model, copy):
    assert encoder_identity("someone/model") == "someone/model"
    assert encoder_identity(str(copy)) == encoder_identity(model("bert"))
    weights = load_file(copy / "model.safetensors")
    save_file({key: value + 1 for key, value in weights.items()}, copy / "model.safetensors")
    assert encoder_identity(str(copy)) != encoder_identity(model("bert"))


@pytest.mark.parametrize("name", ["./absent", "/absent/model", "models/absent/bert"])
def test_a_missing_folder_is_named(name):
    with pytest.raises(InputError, match=f"{name} does not exist"):
        encoder_identity(name)


def test_clip_loads_from_a_pickle_of_weights_alone(model, tmp_path):
    copy = shutil.copytree(model("clip"), tmp_path / "clip")
    weights = load_file(copy / "model.safetensors")
    (copy / "model.safetensors").unlink()
    torch.save(weights, copy / "pytorch_model.bin")
    identity = encoder_identity(str(copy))
    assert np.array_equal(encode_texts(["a"], str(copy)), encode_texts(["a"], model("clip")))

    torch.save({**weights, "more": Fraction(1, 2)}, copy / "pytorch_model.bin")
    assert encoder_identity(str(copy)) != identity
    with pytest.raises(InputError, match="Weights only load failed"):
        encode_texts(["a"], str(copy))


def test_missing_weights_are_not_made_up(copy):
    weights = load_file(copy / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(InputError, match="lacks 1 of its weights"):
        encode_texts(["a"], str(copy))


@pytest.mark.parametrize("kind", ["bert", "t5"])
def test_a_missing_tokenizer_is_not_made_up(model, tmp_path, kind):
    copy = shutil.copytree(model(kind), tmp_path / "copy")
    for file in copy.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        encode_texts(["a"], str(copy))
