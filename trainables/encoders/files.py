"""What this machine holds of a pretrained model. Nothing here downloads or loads one."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trainables.cache import digest, remembered
from trainables.errors import InputError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
"""In the order in which transformers looks for them. Either may be an index and its shards."""
MODULES = "modules.json"
"""It lists the layers that sentence-transformers puts after a text model."""
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
TOKENIZER_FILES = (
    *("tokenizer*", "*vocab*.txt", "*vocab*.json", "merges.txt", "bpe.codes", "*.model", "*.spm"),
    *("special_tokens_map.json", "added_tokens.json"),
)


def content_key(name: str, patterns: Sequence[str]) -> list[str] | None:
    """Checksums of the weights, and of the config and these files. None if it is not here."""
    folder = local_folder(name)
    if folder is None or not (weights := weight_files(folder)):
        return None
    return [checksum(weights), checksum(matching(folder, ["config.json", *patterns]))]


def checksum(files: Sequence[Path]) -> str:
    def compute() -> str:
        hashes = {}
        for file in files:
            with file.open("rb") as stream:
                hashes[file.name] = hashlib.file_digest(stream, "sha256").hexdigest()
        return digest(hashes)

    return remembered("encoder", files, compute)


def matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    return sorted(file for file in found if file.is_file() and file.name[0] != ".")


def weight_files(folder: Path) -> list[Path]:
    """Those that transformers reads, or none if any is missing."""
    for file in WEIGHT_FILES:
        if (folder / file).is_file():
            return [folder / file]
        if index := read_settings(folder / f"{file}.index.json"):
            shards = [folder / shard for shard in sorted(set(index["weight_map"].values()))]
            return shards if all(shard.is_file() for shard in shards) else []
    return []


def read_settings(file: Path) -> Any:
    """An empty dict if there is no such file."""
    try:
        return json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise InputError(f"The encoder's file {file} is damaged ({error}). Replace it.") from None


def read_config(folder: Path) -> dict[str, Any]:
    config = read_settings(folder / "config.json")
    if not isinstance(config, dict):
        raise InputError(f"{folder / 'config.json'} is not a model's configuration. Replace it.")
    return config


def architecture(folder: Path) -> str:
    return str((read_config(folder).get("architectures") or [""])[0])


def has_projection(folder: Path) -> bool:
    """It is one tower of a paired encoder, saved with its map into the shared space."""
    return architecture(folder).endswith("ModelWithProjection")


def user_folder(name: str) -> Path | None:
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


def local_folder(name: str) -> Path | None:
    """The user's folder, or the downloaded revision's, which may lack some files."""
    if folder := user_folder(name):
        return folder
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # It is read on import.
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError as error:
        raise cannot_load(name, error) from None
    return Path(config).parent if isinstance(config, str) else None


def recipe_is_known(snapshot: Path) -> bool:
    """A downloaded model has the files of sentence-transformers, or needs or has none."""
    marked = (snapshot / MODULES).is_file() or no_modules_mark(snapshot).is_file()
    return marked or "text_config" in read_config(snapshot)


def no_modules_mark(snapshot: Path) -> Path:
    """Where Hugging Face's cache notes that a revision has no such file."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / MODULES


def cannot_load(name: str, error: Exception | str) -> InputError:
    reason = " ".join(str(error).split())[:400] or type(error).__name__
    if "torchvision" in reason.lower():
        return InputError(
            f"The encoder {name} needs torchvision, in the release made for your torch. Install "
            f"this package's timm extra: pip install 'fewshot-study[timm]'. ({reason})"
        )
    return InputError(
        f"The encoder {name} cannot be loaded: {reason.rstrip('.')}. Give the Hugging Face name of "
        "a model (the first use needs the network), or its folder."
    )
