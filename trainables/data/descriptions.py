"""Each class's descriptions, from a file that names classes the way a person would."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from trainables.data.description_files import SUFFIXES, name_key, read_entries
from trainables.errors import InputError

MAX_CHARACTERS = 10_000

# Autocorrect curls quotation marks, and a tokenizer takes those for other words.
_PLAIN = str.maketrans("‘’“”", "''\"\"") | dict.fromkeys(range(32), " ")


def find_descriptions(folder: Path) -> Path | None:
    """The folder's `descriptions.csv`, `.tsv`, `.xlsx` or `.json`, in any letter case."""
    named = sorted(
        path
        for path in folder.iterdir()
        if re.fullmatch(r"descriptions?(\.[a-z]+)+", path.name.lower()) and path.is_file()
    )
    readable = [path for path in named if path.suffix.lower() in SUFFIXES]
    if len(readable) > 1:
        raise InputError(
            f"{folder} holds several files of descriptions: {listed(p.name for p in readable)}. "
            "Keep one, or name one (data.descriptions in a study file)."
        )
    # One in another format is returned too, so that reading it says how to save it.
    return next(iter(readable or named), None)


def read_descriptions(
    path: Path, class_names: Sequence[str], *, unused: Sequence[str] = ()
) -> tuple[tuple[str, ...], ...]:
    """For each class, its descriptions in the file's order.

    A class without text is an error. Text without a class is a warning, unless it is for one of
    `unused`, the classes that exist but were left out.
    """
    check_distinct(class_names)
    texts: dict[str, list[str]] = {name_key(name): [] for name in class_names}
    known = texts.keys() | {name_key(name) for name in unused}
    strangers: dict[str, str] = {}
    for entry in read_entries(path, known):
        text = tidy(entry.description.translate(_PLAIN), entry.where)
        if (key := name_key(entry.name)) not in known:
            strangers.setdefault(key, entry.name.strip())
        elif key in texts:
            texts[key].append(text)
    if bare := [name for name in class_names if not texts[name_key(name)]]:
        raise InputError(
            f"{path} has no description of {len(bare)} class(es): {listed(bare)}. "
            f"Add one for each, under the name of its folder.{_near_miss(bare, strangers)}"
        )
    if strangers:
        logging.getLogger("trainables").warning(
            "%s describes %d class(es) with no folder of images, so that text is not used: %s.",
            path,
            len(strangers),
            listed(strangers.values()),
        )
    return tuple(tuple(own) for own in texts.values())


def name_as_text(class_name: str) -> str:
    """What a class with no description is described by: `012.Snow_owl` gives `Snow owl`."""
    words = re.sub(r"^\d+\.(?=[^\W\d_])", "", class_name).replace("_", " ").split()
    return unicodedata.normalize("NFC", " ".join(words)) or class_name


def tidy(description: str, where: str) -> str:
    """`description` on one line. `where` names its place, should it be over the limit."""
    if len(description) > MAX_CHARACTERS:
        raise InputError(
            f"{where}: a description has {len(description):,} characters, and the limit is "
            f"{MAX_CHARACTERS:,}. Shorten it, or split it into several."
        )
    return unicodedata.normalize("NFC", " ".join(description.split()))


def check_distinct(class_names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in class_names:
        if (key := name_key(name)) in seen:
            raise InputError(
                f"The classes {seen[key]!r} and {name!r} differ only in letter case, spacing or "
                "Unicode form. Merge their folders, or rename one."
            )
        seen[key] = name


def listed(names: Iterable[str], most: int = 20) -> str:
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def _near_miss(bare: list[str], strangers: dict[str, str]) -> str:
    for name in bare:
        if name.isdecimal() and (short := name.lstrip("0") or "0") in strangers:
            return (
                f" The file has {short!r} where the folder is {name!r}: a spreadsheet drops "
                "leading zeros unless the column is formatted as text."
            )
        if close := difflib.get_close_matches(name_key(name), strangers, n=1):
            return f" Is {strangers[close[0]]!r} in the file meant to be {name!r}?"
    if strangers:
        return f" It describes these, which have no folder: {listed(strangers.values())}."
    return ""
