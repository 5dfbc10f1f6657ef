"""Finding and loading a pretrained model, by Hugging Face name or from a folder.

A model that is on this machine loads with no network. Only safetensors are read, and no code that
comes with a model is run.
"""

import gc
import hashlib
import json
import logging
import os
import sys
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from trainables.cache import digest, remembered
from trainables.errors import InputError
from trainables.nn.dense import use_dense_layers

OnProgress = Callable[[str, int, int], None]
"""Told what is being encoded, how many are done, and how many there are."""

_T = TypeVar("_T")
_loaded: dict[Hashable, Any] = {}


def encoder_identity(name: str) -> str:
    """What stands for the encoder in a key: its name, or a hash of its folder's content."""
    folder = _own_folder(name)
    if folder is None:
        return name
    suffixes = (".json", ".safetensors", ".txt", ".model")
    files = sorted(f for f in folder.iterdir() if f.suffix in suffixes and f.name[0] != ".")
    return _checksum(files)


def _checksum(files: list[Path]) -> str:
    def compute() -> str:
        hashes = {}
        for file in files:
            with file.open("rb") as stream:
                hashes[file.name] = hashlib.file_digest(stream, "sha256").hexdigest()
        return digest(hashes)

    return remembered("encoder", files, compute)


def content_key(name: str, settings: Sequence[str]) -> list[str] | None:
    """Checksums of the weights and of these files. None until the weights are on this machine."""
    folder = _local_folder(name)
    if folder is None or not (weights := _weight_files(folder)):
        return None
    present = [folder / file for file in settings if (folder / file).is_file()]
    return [_checksum(weights), _checksum(present)]


def _weight_files(folder: Path) -> list[Path]:
    """Those that transformers reads, or none if any is missing."""
    for file in ("model.safetensors", "pytorch_model.bin"):
        if (folder / file).is_file():
            return [folder / file]
        if (index := folder / f"{file}.index.json").is_file():
            shards = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
            whole = all((folder / shard).is_file() for shard in shards)
            return [folder / shard for shard in shards] if whole else []
    return []


class ModelState(NamedTuple):
    revision: str | None
    """None for a folder of the user's."""
    checksum: str


def model_state(name: str) -> ModelState | None:
    """What the model is now, where that is known. It never downloads."""
    if Path(name, "config.json").is_file():
        return ModelState(None, encoder_identity(name))
    try:
        folder = _local_folder(name)
    except InputError:  # A study may name an encoder that none of its cells uses.
        return None
    if folder is None or not (weights := _weight_files(folder)):
        return None
    return ModelState(folder.name, _checksum(weights))


def is_paired(name: str) -> bool:
    """True of a model that puts images and text in one space, such as CLIP and SigLIP.

    This reads the model's `config.json` alone, and downloads it if need be.
    """
    return {"text_config", "vision_config"} <= read_config(name).keys()


def release() -> None:
    """Free the loaded model."""
    if not _loaded:
        return
    _loaded.clear()
    gc.collect()
    sys.modules["torch"].cuda.empty_cache()


def held(key: Hashable, load: Callable[[], _T]) -> _T:
    """`load()`, kept until another key is asked for or `release` is called."""
    if key not in _loaded:
        release()
        _loaded[key] = load()
    return _loaded[key]


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def model_file(name: str, file: str) -> Path:
    """One of the model's files, downloaded only if it is not on this machine."""
    if (folder := _local_folder(name)) and (_own_folder(name) or (folder / file).exists()):
        return folder / file
    _quieten_hub()
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:
        raise cannot_load(name, error) from None


def read_config(name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(model_file(name, "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise cannot_load(name, error) from None


def load_model(name: str) -> tuple[Any, bool]:
    """The model, ready to run, and whether its pooling layer came with trained weights."""

    def load(transformers: Any, source: str, **options: bool) -> tuple[Any, dict[str, Any]]:
        return transformers.AutoModel.from_pretrained(
            source, use_safetensors=True, dtype="float32", output_loading_info=True, **options
        )

    model, report = load_part(name, load)
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if "pooler" not in key and "mask_token" not in key]:
        raise InputError(
            f"The encoder {name} lacks {len(needed)} of its weights, such as {needed[0]}, so its "
            "features would be random. Use a complete model."
        )
    use_dense_layers(model)
    return model.eval().to(device()), not any("pooler" in key for key in missing)


def load_part(name: str, load: Callable[..., _T]) -> _T:
    """`load(transformers, source, **options)`: from this machine if it can be, else the hub."""
    _quieten_hub()
    import transformers

    transformers.logging.set_verbosity(logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    # Given a folder, transformers has no name to ask the hub about.
    if folder := _local_folder(name):
        try:
            return load(transformers, str(folder), trust_remote_code=False, local_files_only=True)
        except Exception as error:
            if _own_folder(name):
                raise cannot_load(name, error) from None
    logging.getLogger("trainables").info("Downloading %s", name)
    try:
        return load(transformers, name, trust_remote_code=False)
    except Exception as error:
        raise cannot_load(name, error) from None


def cannot_load(name: str, error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return InputError(
        f"The encoder {name} cannot be loaded: {reason.rstrip('.')}. Give the Hugging Face name of "
        "a model with safetensors weights (the first use needs the network), or its folder."
    )


def _quieten_hub() -> None:
    # Otherwise transformers asks the hub to convert a model that has no safetensors.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import logging as hub_logging
    from huggingface_hub.utils import disable_progress_bars

    hub_logging.set_verbosity_error()
    disable_progress_bars()


def _own_folder(name: str) -> Path | None:
    """The user's folder that `name` is, or None if it is a Hugging Face name."""
    path = Path(name).expanduser()
    if (path / "config.json").is_file():
        return path
    looks_like_path = name.startswith((".", "~", "/")) or "\\" in name or name.count("/") > 1
    if looks_like_path or path.exists():
        problem = "is not a folder that holds a config.json" if path.exists() else "does not exist"
        raise InputError(
            f"The encoder {name} {problem}. Give a folder written by save_pretrained, or a "
            "Hugging Face name such as microsoft/resnet-50."
        )
    return None


def _local_folder(name: str) -> Path | None:
    if folder := _own_folder(name):
        return folder
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError as error:
        raise cannot_load(name, error) from None
    return Path(config).parent if isinstance(config, str) else None
