"""Fetching the files of a Hugging Face model that this machine lacks, all of one revision."""

import contextlib
import errno
import io
import logging
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

from trainables.encoders import files
from trainables.errors import InputError

OnProgress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

Reads = Literal["images", "text"]

_MODULES = "modules.json"
"""It lists the layers that sentence-transformers puts after a text model."""
_MEGABYTE = 10**6
_unanswered: set[Path] = set()
"""Models whose pooling this process could not ask about. Asking again costs another timeout."""


def no_progress(what: str, done: int, total: int) -> None:
    pass


def fetch(name: str, reads: Reads, progress: OnProgress = no_progress) -> Path:
    """The model's folder, with all that it needs. Once that is so, this uses no network."""
    if folder := files.user_folder(name):
        if not files.weight_files(folder):
            raise files.cannot_load(name, f"it holds no {' or '.join(files.WEIGHTS)}")
        return folder
    folder = files.local_folder(name)
    usable = folder is not None and _is_usable(folder, reads)
    if folder and usable and (reads == "images" or _needs_no_asking(folder)):
        return folder
    try:
        return _download(name, folder, reads, progress)
    except InputError:
        raise
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        if not (folder and usable):
            raise files.cannot_load(name, error) from None
    _unanswered.add(folder)
    logging.getLogger("trainables").warning(
        "Hugging Face could not be asked whether %s has a pooling of its own. Run once with the "
        "network to settle that.",
        name,
    )
    return folder


def _is_usable(folder: Path, reads: Reads) -> bool:
    needed = files.TOKENIZER_FILES if reads == "text" else files.PROCESSOR_FILES
    timm = "pretrained_cfg" in files.read_config(folder)
    return bool(files.weight_files(folder) and (timm or files.matching(folder, needed)))


def _needs_no_asking(folder: Path) -> bool:
    return folder in _unanswered or (folder / _MODULES).is_file() or _absence_mark(folder).is_file()


def _absence_mark(folder: Path) -> Path:
    """Where Hugging Face's cache notes that a revision has no such file."""
    return folder.parents[1] / ".no_exist" / folder.name / _MODULES


def _download(name: str, folder: Path | None, reads: Reads, progress: OnProgress) -> Path:
    import huggingface_hub as hub

    hub.logging.set_verbosity_error()
    bar = _progress_bar(f"Downloading {name} (MB)", progress)
    folder = folder or Path(hub.hf_hub_download(name, "config.json", tqdm_class=bar)).parent
    siblings = hub.model_info(name, revision=folder.name, timeout=10).siblings or []
    listed = [sibling.rfilename for sibling in siblings]

    def get(names: Sequence[str]) -> None:
        for file in names:
            if not (folder / file).is_file():
                hub.hf_hub_download(name, file, revision=folder.name, tqdm_class=bar)

    def get_weights(within: str) -> None:
        choices = [within + file + end for file in files.WEIGHTS for end in ("", ".index.json")]
        found = [file for file in choices if file in listed][:1]
        if not files.weight_files(folder / within):
            get(found)
            if found and found[0].endswith(".json"):
                shards = files.read_json(folder / found[0])["weight_map"].values()
                get(sorted({within + shard for shard in shards}))

    patterns: Sequence[str] = files.PROCESSOR_FILES
    if reads == "text":
        patterns = (*files.TOKENIZER_FILES, "config_sentence_transformers.json")
    get([file for file in listed if "/" not in file and any(fnmatch(file, p) for p in patterns)])
    get_weights("")
    if not files.weight_files(folder):
        raise files.cannot_load(name, f"it has no {' or '.join(files.WEIGHTS)}")
    if reads == "text" and _MODULES in listed:
        for config in (file for file in listed if fnmatch(file, "[0-9]*_*/config.json")):
            get([config])
            get_weights(config.removesuffix("config.json"))
        get([_MODULES])  # Last, since it marks the download as whole.
    elif reads == "text":
        with contextlib.suppress(OSError):  # A shared cache may be read-only.
            _absence_mark(folder).parent.mkdir(parents=True, exist_ok=True)
            _absence_mark(folder).touch()
    return folder


def _progress_bar(what: str, progress: OnProgress) -> Any:
    """A tqdm class that prints nothing, and reports the megabytes of large files."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO(), "disable": False})

        def display(self, *arguments: Any, **options: Any) -> None:
            if (self.total or 0) >= _MEGABYTE:
                progress(what, int(self.n) // _MEGABYTE, int(self.total) // _MEGABYTE)

        def update_transfer(self, *arguments: Any, **options: Any) -> None:
            """With this, the hub starts no second bar for the bytes before decompression."""

        set_transfer_postfix_str = update_transfer

    return Bar
