"""Hugging Face's real client, against a small hub on loopback."""

import functools
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from analysis.records import EncoderRecord
from study.recording.encodings import current_record, require_unchanged
from tests.trainables.encoders.test_text import quiet, with_recipe
from trainables import encoders
from trainables.encoders import ImageEncoding, TextEncoding, encode_texts, text_version
from trainables.errors import InputError

NAME = "someone/tiny"
TEXTS = ["a red bird", "a blue head", "green belly"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It serves the files in `hub.folder` as `NAME`."""
    hub = SimpleNamespace(folder=None, revision="a" * 40, requests=[], cache=tmp_path / "hub")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append(self.path)
            if hub.folder is None:
                return self.send_error(403)
            if self.path.startswith("/api/"):
                found = [f.relative_to(hub.folder) for f in Path(hub.folder).rglob("*.*")]
                siblings = [{"rfilename": file.as_posix()} for file in found]
                body = json.dumps({"id": NAME, "siblings": siblings}).encode()
            else:
                body = Path(hub.folder, self.path.split("/", 5)[5]).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", hub.revision)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.command == "GET" and self.wfile.write(body)

        do_GET = do_HEAD

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        api = huggingface_hub.HfApi(endpoint, token=False)
        download = functools.partial(
            huggingface_hub.hf_hub_download, endpoint=endpoint, token=False
        )
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield hub
        server.shutdown()


def partly_downloaded(*names):
    for name in names:
        huggingface_hub.hf_hub_download(NAME, name)


def test_a_first_download_shows_progress_and_a_later_use_is_offline(hub, model, tmp_path, capfd):
    hub.folder = shutil.copytree(model("t5"), tmp_path / "served")
    weights = load_file(hub.folder / "model.safetensors") | {
        "unused": np.zeros(3_000_000, np.uint8)
    }
    save_file(weights, hub.folder / "model.safetensors")
    (hub.folder / "pytorch_model.bin").write_text("not needed")
    assert encoders.model_state(NAME) is None and text_version(TextEncoding(NAME)) == "1"
    assert encoders.missing_images({"x"}, ImageEncoding(NAME)) == {"x"} and not hub.requests

    calls = []
    capfd.readouterr()
    encoders.fetch(NAME, "text", lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == tuple((f"Downloading {NAME} (MB)", n, 3) for n in (0, 3))
    assert not any("pytorch_model" in request for request in hub.requests)

    hub.requests.clear()
    assert np.array_equal(encode_texts(TEXTS, NAME), encode_texts(TEXTS, model("t5")))
    assert not hub.requests
    assert capfd.readouterr() == ("", "")


def test_t5_without_its_tokenizer_gets_it_and_a_new_version(hub, model):
    hub.folder = model("t5")
    partly_downloaded("config.json", "model.safetensors")
    assert text_version(TextEncoding(NAME)) == "2"
    assert np.array_equal(encode_texts(TEXTS, NAME), encode_texts(TEXTS, model("t5")))
    assert text_version(TextEncoding(NAME)) == "2"


def test_a_pooling_is_fetched_for_a_model_that_came_without_it(hub, model, tmp_path, caplog):
    folder = hub.folder = with_recipe(model, tmp_path / "served", {"pooling_mode": "cls"})
    partly_downloaded("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    hub.folder = None
    assert np.array_equal(encode_texts(TEXTS, NAME), encode_texts(TEXTS, model("bert")))
    encoders.fetch(NAME, "text")
    assert caplog.text.count("could not be asked") == 1

    encoders.download._unanswered.clear()  # As in the next run.
    hub.folder = folder
    with pytest.raises(InputError, match=r"has changed since this model was trained \(version 1"):
        require_unchanged(EncoderRecord(name=NAME), TextEncoding(NAME), {}, quiet)
    assert np.array_equal(encode_texts(TEXTS, NAME), encode_texts(TEXTS, folder))


def test_changed_weights_are_noticed_and_a_new_revision_alone_is_not(hub, model, tmp_path):
    def publish(revision):
        shutil.rmtree(hub.cache, ignore_errors=True)
        hub.revision = revision * 40
        encoders.fetch(NAME, "images")
        return encoders.image.image_rows(ImageEncoding(NAME)).key

    hub.folder = shutil.copytree(model("resnet"), tmp_path / "served")
    key = publish("a")
    record = current_record(EncoderRecord(name=NAME))
    assert record.revision == "a" * 40 and record.checksum
    assert publish("b") == key and current_record(record).checksum == record.checksum

    weights = load_file(hub.folder / "model.safetensors")
    save_file({k: np.array(v + 1) for k, v in weights.items()}, hub.folder / "model.safetensors")
    assert publish("c") != key
    with pytest.raises(InputError, match="has changed since the study used it"):
        current_record(record)
    with pytest.raises(InputError, match="has changed since the study used it"):
        require_unchanged(record, ImageEncoding(NAME), {}, quiet)


def test_a_model_that_cannot_be_had_is_named(hub):
    with pytest.raises(InputError, match=f"{NAME} cannot be loaded"):
        encode_texts(TEXTS, NAME)
