"""Image files: finding them, reading them as upright RGB, and hashing their content."""

import hashlib
import json
import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from trainables.cache import digest, remembered
from trainables.data.pool import Members, Split
from trainables.errors import InputError

# Pillow tries every format that it knows, whatever the extension, and some start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM")
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
_SUFFIXES |= {".avif", ".ppm", ".pgm"}
_UNREADABLE_SUFFIXES = {".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"}

# `read_image` turns this warning into an error that names the file.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(path: Path) -> Image.Image:
    """The image, upright and in 8-bit RGB. What is transparent becomes white."""
    limit = Image.MAX_IMAGE_PIXELS
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if limit and image.width * image.height > limit:
                raise Image.DecompressionBombError
            return _to_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise InputError(
            f"The image {path} is over the limit of {limit:,} pixels. Shrink it or remove it."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"The image {path} cannot be opened: {error.strerror}.") from None
    except Exception as error:  # Pillow's decoders raise many kinds of error on bad bytes.
        raise InputError(f"The image {path} is damaged ({error}). Replace or remove it.") from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip these at 255, which leaves a 16-bit picture white.
        values = np.asarray(image, dtype=np.float32)
        if image.mode != "F":
            values = values / np.float32(257)
        elif values.max() <= 1:
            values = values * np.float32(255)
        image = Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def is_hidden(name: str) -> bool:
    """True of dot files, and of the folders that macOS archives and Synology drives add."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def image_files(folder: Path) -> list[Path]:
    """The images in and below `folder`, sorted. Hidden and other files are passed over."""

    def refuse(error: OSError) -> None:
        raise InputError(f"The folder {error.filename} cannot be read: {error.strerror}.")

    found, unreadable, seen = [], [], set()
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        parent = Path(place)
        if (real := parent.resolve()) in seen:  # A link back up the tree.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        for path in (parent / name for name in names if not is_hidden(name)):
            if is_image(path):
                found.append(path)
            elif path.suffix.lower() in _UNREADABLE_SUFFIXES:
                unreadable.append(path)
    if unreadable:
        logging.getLogger("trainables").warning(
            "Passed over %d photo(s) in a format that cannot be read, such as %s. "
            "Convert them to JPEG to use them.",
            len(unreadable),
            min(unreadable),
        )
    return sorted(found, key=lambda path: path.parts)


class Hashes(NamedTuple):
    file: str
    """Of the bytes, so the same on every machine."""
    pixels: str
    """Of the picture, so the same for a copy that was renamed, retagged or saved without loss."""


def image_hashes(paths: Sequence[Path]) -> list[Hashes]:
    """Each image's hashes. The first call decodes them all, and so names a damaged one."""

    def of(path: Path) -> Hashes:
        pixels = hashlib.sha256(read_image(path).tobytes()).hexdigest()
        return Hashes(hashlib.sha256(path.read_bytes()).hexdigest()[:20], pixels[:20])

    def compute() -> str:
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            return json.dumps(list(pool.map(of, paths)))

    try:
        return [Hashes(*pair) for pair in json.loads(remembered("image hashes", paths, compute))]
    except FileNotFoundError as error:
        raise InputError(f"The image {error.filename} is missing.") from None


@dataclass(frozen=True)
class ImageFiles:
    paths: Sequence[Path]
    hashes: Sequence[Hashes]

    @classmethod
    def of(cls, groups: Iterable[Sequence[Path]]) -> "ImageFiles":
        """The files of each group in turn. Hashes are remembered a group at a time."""
        pairs = [pair for paths in groups for pair in zip(paths, image_hashes(paths), strict=True)]
        return cls([path for path, _ in pairs], [hashes for _, hashes in pairs])

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, index: int) -> Image.Image:
        return read_image(self.paths[index])

    def take(self, rows: np.ndarray) -> "ImageFiles":
        return ImageFiles([self.paths[row] for row in rows], [self.hashes[row] for row in rows])

    def fingerprint(self, members: Members) -> str:
        ids = self.content_ids()
        return digest([[ids[row] for row in rows] for rows in members])

    def content_ids(self) -> list[str]:
        return [hashes.file for hashes in self.hashes]

    def name(self, index: int) -> str:
        return str(self.paths[index])


def warn_of_shared_photos(splits: Mapping[str, Split]) -> None:
    first: dict[str, tuple[str, Path]] = {}
    shared = []
    for name, split in splits.items():
        if isinstance(files := split.pictures, ImageFiles):
            for path, hashes in zip(files.paths, files.hashes, strict=True):
                home, original = first.setdefault(hashes.pixels, (name, path))
                if home != name:
                    shared.append(f"{original} ({home}) and {path} ({name})")
    if shared:
        logging.getLogger("trainables").warning(
            "%d photo(s) are in two splits, which can inflate the results. Remove one of each "
            "pair: %s%s.",
            len(shared),
            "; ".join(shared[:10]),
            "; ..." if len(shared) > 10 else "",
        )
