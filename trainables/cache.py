"""The user's cache folder: entries named by a hash of what decides them, written atomically."""

import errno
import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

_CRC_OF_A_SEALED_FILE = 0x2144DF1C
"""The CRC-32 of any bytes followed by their own. NumPy ignores what follows an array."""


def digest(*parts: object) -> str:
    """A stable hash of JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def cache_folder() -> Path:
    if chosen := os.environ.get("FEWSHOT_STUDY_CACHE"):
        return Path(chosen).absolute()
    from platformdirs import user_cache_path  # Not at the top: a bare GPU machine lacks it.

    return user_cache_path("fewshot-study")


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """`write(path)`, so that the file is whole or absent. No two may write one path at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"partial-{path.name}")
    try:
        write(partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # These name no file.
            where = path if error.errno == errno.EFBIG else cache_folder()
            raise OSError(error.errno, error.strerror, str(where)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def cached_file(name: str, write: Callable[[Path], object]) -> Path:
    """The cache entry `name`, made by `write(path)` if it is missing or damaged."""
    path = cache_folder() / name
    if _is_whole(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f"{path.name}.lock")):
        if not _is_whole(path):
            write_whole(path, write)
    return path


def _is_whole(path: Path) -> bool:
    try:
        match path.suffix:
            case ".npy":
                return _crc(path) == _CRC_OF_A_SEALED_FILE
            case ".npz":
                with zipfile.ZipFile(path) as archive:
                    return archive.testzip() is None
            case ".json":
                json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        return False
    return path.exists()


def _crc(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return value


def cached_array(key: str, make: Callable[[], np.ndarray]) -> Path:
    """The `.npy` entry `key`, for an array that fits in memory."""
    return cached_file(f"arrays/{key}.npy", lambda path: _write_rows(path, len(a := make()), [a]))


def cached_rows(key: str, rows: int, blocks: Callable[[], Iterable[np.ndarray]]) -> Path:
    """The `.npy` entry `key`, streamed to disk a block of rows at a time."""
    return cached_file(f"arrays/{key}.npy", lambda path: _write_rows(path, rows, blocks()))


def _write_rows(path: Path, rows: int, blocks: Iterable[np.ndarray]) -> None:
    """By plain writes: on a full disk a memory map gets SIGBUS, and `np.save` names no cause."""
    written = 0
    with path.open("wb") as file:
        for block in blocks:
            if not written:
                header = {"descr": block.dtype.str, "shape": (rows, *block.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header | {"fortran_order": False})
            file.write(block.tobytes())
            written += len(block)
        file.flush()
        file.write(_crc(path).to_bytes(4, "little"))
    if written != rows:
        raise ValueError(f"expected {rows} rows and got {written}")


def remembered(purpose: object, files: Sequence[Path], compute: Callable[[], str]) -> str:
    """`compute()`, not run again until `purpose` or one of `files` changes.

    This is how a content hash costs one `stat` per file on every run but the first.
    """
    marks = []
    for file in files:
        status = file.stat()
        marks.append((str(file.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    name = f"memos/{digest(purpose, marks)}.json"
    entry = cached_file(name, lambda path: path.write_bytes(json.dumps(compute()).encode()))
    return json.loads(entry.read_bytes())
