"""A contact sheet: one HTML file of every photo under its label, with those to check first."""

import base64
import io
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from study.labelling.classifier import FewShotClassifier
from trainables.data.pool import Pictures

DOUBTFUL = 0.7
"""Below this probability, unless the user abstains at another."""
_SIDE = 128
_EXAMPLES_SHOWN = 5


class _Photo(NamedTuple):
    path: str
    label: str
    probability: float
    runner_up: str
    unfamiliar: bool
    row: int


def write_sheet(
    path: Path,
    table: pd.DataFrame,
    pictures: Pictures,
    classifier: FewShotClassifier,
    notes: Sequence[str],
    threshold: float,
) -> None:
    """`pictures` are those of the table's rows that have no problem."""
    classes, names = classifier.classes_, classifier.example_names_
    rows = table[table["problem"] == ""]
    ranks = np.argsort(-rows[[f"p_{name}" for name in classes]].to_numpy(), 1, kind="stable")
    best, second = classes[ranks[:, :2]].T.tolist()
    facts = rows["image"], best, rows["probability"], second, rows["unfamiliar"], range(len(rows))
    unfamiliar, doubtful = [], []
    groups: dict[str, list[_Photo]] = {name: [] for name in classes.tolist()}
    for photo in sorted(map(_Photo, *facts), key=lambda photo: (photo.label, photo.probability)):
        if photo.unfamiliar:
            unfamiliar.append(photo)
        elif photo.probability < threshold:
            doubtful.append(photo)
        else:
            groups[photo.label].append(photo)
    labels = classes[classifier.examples_.labels]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["visible"] = _visible
    environment.filters["file_name"] = lambda path: Path(path).name
    template = files(__package__).joinpath("sheet.html").read_text(encoding="utf-8")
    page = environment.from_string(template).stream(
        count=len(rows),
        notes=notes,
        unfamiliar=unfamiliar,
        doubtful=doubtful,
        threshold=threshold,
        problems=table.loc[table["problem"] != "", ["image", "problem"]].to_numpy().tolist(),
        suspects=classifier.assessment_.suspects if classifier.assessment_ else [],
        groups=groups,
        examples=lambda label: np.array(names)[labels == label][:_EXAMPLES_SHOWN].tolist(),
        thumbnail=lambda photo: _thumbnail(pictures, photo.row),
        example_thumbnail=lambda name: _thumbnail(
            classifier.pictures_ or pictures, names.index(name)
        ),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    page.dump(str(path), "utf-8", "backslashreplace")


def _thumbnail(pictures: Pictures, row: int) -> str:
    """A JPEG in base64, with none of the photo's metadata."""
    image = pictures.read(row, _SIDE)
    image.thumbnail((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    image.info.clear()
    image.save(content := io.BytesIO(), "JPEG", quality=70, optimize=True)
    return base64.b64encode(content.getvalue()).decode()


def _visible(text: str) -> str:
    """Line breaks and the marks that reverse text are spelt out, so that no name can mislead."""

    def hidden(character: str) -> bool:
        reorders = unicodedata.bidirectional(character)[:2] in ("LR", "RL", "PD", "FS")
        return reorders or unicodedata.category(character) == "Cc"

    return "".join(ascii(each)[1:-1] if hidden(each) else each for each in text)
