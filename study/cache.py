"""`python -m study.cache`: the size of the feature cache, and clearing it."""

import argparse
import contextlib
import re
import sys
from pathlib import Path

from study.command import COMPLETE, exit_code
from trainables.cache import cache_folder

CACHE_PARTS = {
    "rows": "each image's and text's features; slow to make again",
    "arrays": "each split's array, as trials read it; quick to make again",
    "memos": "checksums of files",
    "layouts": "generated ShapeWorld tasks",
}
_HASH = "[0-9a-f]{20}"
_ENTRY = re.compile(rf"(partial-)?(\d+-)?{_HASH}\.(npy|npz|json|txt|safetensors)(\.lock)?")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m study.cache",
        description="Show the size of the feature cache. FEWSHOT_STUDY_CACHE names its folder.",
    )
    parser.add_argument(
        "--clear",
        nargs="?",
        const="all",
        choices=["all", *CACHE_PARTS],
        help="delete the whole cache, or one part, while no study runs; results are not in it",
    )
    clear = parser.parse_args().clear
    return exit_code(lambda: _show(clear))


def _show(clear: str | None) -> int:
    if clear:
        freed = sum(_clear(part) for part in CACHE_PARTS if clear in ("all", part))
        print(f"Freed {_megabytes(freed)}.")
    sizes = {part: sum(file.lstat().st_size for file in _entries(part)) for part in CACHE_PARTS}
    print(f"{cache_folder()}: {_megabytes(sum(sizes.values()))}")
    for part, size in sizes.items():
        print(f"  {part:<8}{_megabytes(size):>14}  {CACHE_PARTS[part]}")
    return COMPLETE


def _entries(part: str) -> list[Path]:
    """Only files named as the cache names its own, since the folder may hold the user's too."""
    return [
        file
        for folder in _folders(part)
        for file in folder.iterdir()
        if _ENTRY.fullmatch(file.name) and file.is_file()
    ]


def _folders(part: str) -> list[Path]:
    """Innermost first."""
    top = cache_folder() / part
    inner = [path for path in top.glob("*") if re.fullmatch(_HASH, path.name)]
    return [path for path in (*(inner if part == "rows" else ()), top) if path.is_dir()]


def _clear(part: str) -> int:
    freed = 0
    for file in _entries(part):
        freed += file.lstat().st_size
        file.unlink()
    for folder in _folders(part):
        with contextlib.suppress(OSError):  # It holds something else.
            folder.rmdir()
    return freed


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


if __name__ == "__main__":
    sys.exit(main())
