import shutil
import socket
import threading

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from trainables.encoders import encode_texts, encoder_identity, is_paired, release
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


def test_paired_models_are_told_from_their_config(model):
    kinds = ["bert", "vit", "clip", "siglip"]
    assert [kind for kind in kinds if is_paired(model(kind))] == ["clip", "siglip"]


def test_pickled_weights_are_not_read(copy):
    torch.save(load_file(copy / "model.safetensors"), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        encode_texts(["a"], str(copy))


def test_missing_weights_are_not_made_up(copy):
    weights = load_file(copy / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(InputError, match="lacks 1 of its weights"):
        encode_texts(["a"], str(copy))


def test_a_missing_tokenizer_is_not_made_up(copy):
    for file in copy.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        encode_texts(["a"], str(copy))


def test_a_downloaded_model_loads_silently_and_offline(model, tmp_path, monkeypatch, capfd):
    expected = encode_texts(["a bird"], model("bert"))
    release()
    stored = tmp_path / "hub" / "models--someone--tiny"
    shutil.copytree(model("bert"), stored / "snapshots" / ("0" * 40))
    (stored / "refs").mkdir()
    (stored / "refs" / "main").write_text("0" * 40)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    attempts, threads = [], set(threading.enumerate())

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    capfd.readouterr()
    assert np.array_equal(encode_texts(["a bird"], "someone/tiny"), expected)
    assert not is_paired("someone/tiny")
    assert not attempts
    assert not any("conversion" in thread.name for thread in set(threading.enumerate()) - threads)
    assert capfd.readouterr() == ("", "")
