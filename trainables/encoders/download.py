"""Fetching the files of a Hugging Face model that this machine lacks, all of one revision."""

import contextlib
import errno
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from trainables.encoders import files

OnProgress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

Reads = Literal["images", "text"]

_MEGABYTE = 10**6


def no_progress(what: str, done: int, total: int) -> None:
    pass


def fetch(name: str, reads: Reads, progress: OnProgress = no_progress) -> Path:
    """The model's folder, with all that it needs. Once that is so, this uses no network."""
    folder = files.local_folder(name)
    usable = folder is not None and _is_usable(folder, reads)
    whole = folder and usable and (reads == "images" or files.recipe_is_known(folder))
    if folder is None or not (whole or files.user_folder(name)):
        try:
            folder = _download(name, folder, reads, progress)
        except Exception as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            unsure = f"only the hub can say if {folder} lacks a pooling of its own ({error})"
            raise files.cannot_load(name, unsure if usable else error) from None
    if not files.weight_files(folder):
        raise files.cannot_load(name, f"it holds no {' or '.join(files.WEIGHT_FILES)}")
    return folder


def _is_usable(folder: Path, reads: Reads) -> bool:
    needed = files.TOKENIZER_FILES if reads == "text" else files.PROCESSOR_FILES
    timm = "pretrained_cfg" in files.read_config(folder)
    return bool(files.weight_files(folder) and (timm or files.matching(folder, needed)))


def _download(name: str, folder: Path | None, reads: Reads, progress: OnProgress) -> Path:
    import huggingface_hub as hub

    hub.logging.set_verbosity_error()
    revision = folder.name if folder else None
    # Unlike a snapshot, this fails when the hub cannot be reached.
    info = hub.model_info(name, revision=revision, timeout=10)
    listed = {sibling.rfilename.removesuffix(".index.json") for sibling in info.siblings or []}
    wanted = ["config.json", *files.PROCESSOR_FILES]
    if reads == "text":
        wanted += [*files.TOKENIZER_FILES, "config_sentence_transformers.json", "[0-9]*_*/*"]
    weights = [Path(file) for file in files.WEIGHT_FILES if file in listed]
    if weights and not (folder and files.weight_files(folder)):
        wanted += [f"{weights[0]}*", f"{weights[0].stem}-*-of-*{weights[0].suffix}"]
    bar = _progress_bar(f"Downloading {name} (MB)", progress)
    snapshot = hub.snapshot_download(
        name,
        revision=revision,
        allow_patterns=wanted,
        ignore_patterns="[!0-9]*/*",
        tqdm_class=bar,
    )
    folder = Path(snapshot)
    if reads == "text" and files.MODULES in listed:  # Last, since it marks the download as whole.
        hub.hf_hub_download(name, files.MODULES, revision=folder.name, tqdm_class=bar)
    elif reads == "text":
        with contextlib.suppress(OSError):  # A shared cache may be read-only.
            files.no_modules_mark(folder).parent.mkdir(parents=True, exist_ok=True)
            files.no_modules_mark(folder).touch()
    return folder


def _progress_bar(what: str, progress: OnProgress) -> Any:
    """A tqdm class that prints nothing, and reports the megabytes that have come."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO(), "disable": False})

        def display(self, *arguments: Any, **options: Any) -> None:
            # The hub has a second bar, for the bytes before decompression.
            if (self.total or 0) >= _MEGABYTE and not self.desc.startswith("Download"):
                progress(what, int(self.n) // _MEGABYTE, int(self.total) // _MEGABYTE)

    return Bar
