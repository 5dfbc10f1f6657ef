"""A contact sheet: one HTML file of every photo under its label, with those to check first."""

import base64
import io
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, Self

import jinja2
from PIL import Image

from study.labelling.labels import Block, confidence
from study.labelling.sources import Prepared, image_names
from trainables.data.pool import Pictures
from trainables.errors import InputError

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
    thumbnail: tuple[int, int]
    """Its start and length in the spool."""


class Sheet:
    """Thumbnails wait in a temporary file until the order is known."""

    def __init__(self, path: Path, min_probability: float) -> None:
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise InputError(f"--sheet {path}: name a file that ends in .html.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._doubtful = path, min_probability or DOUBTFUL
        self._photos: list[_Photo] = []
        self._problems: list[tuple[str, str]] = []

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile(dir=self._path.parent)
        return self

    def __exit__(self, *error: object) -> None:
        self._spool.close()

    def add(self, block: Block, classes: Sequence[str]) -> None:
        unread = block.rows["problem"] != ""
        self._problems += block.rows.loc[unread, ["image", "problem"]].itertuples(False, None)
        rows = block.rows[~unread]
        probabilities = rows[[f"p_{name}" for name in classes]].to_numpy()
        ranks = (-probabilities).argsort(axis=1, kind="stable")
        facts = zip(rows["image"], confidence(rows), rows["unfamiliar"], ranks, strict=True)
        for row, (path, probability, unfamiliar, order) in enumerate(facts):
            place = self._spool.tell(), self._spool.write(_thumbnail(block.pictures, row))
            best, second = classes[order[0]], classes[order[1]]
            self._photos.append(_Photo(path, best, probability, second, unfamiliar, place))

    def write(self, prepared: Prepared, notes: Sequence[str]) -> None:
        support, assessment = prepared.support, prepared.labeller.assessment
        pictures = support.pictures
        assert pictures is not None
        members = dict(zip(support.classes, support.members, strict=True))
        row_of = {name: row for row, name in enumerate(image_names(support))}

        def examples(label: str) -> Iterator[tuple[str, str]]:
            for row in members.get(label, ())[:_EXAMPLES_SHOWN]:
                yield pictures.name(row), _thumbnail(pictures, row).decode()

        unfamiliar, doubtful = [], []
        groups: dict[str, list[_Photo]] = {name: [] for name in prepared.labeller.classes}
        for photo in sorted(self._photos, key=lambda photo: (photo.label, photo.probability)):
            if photo.unfamiliar:
                unfamiliar.append(photo)
            elif photo.probability < self._doubtful:
                doubtful.append(photo)
            else:
                groups[photo.label].append(photo)
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["visible"] = _visible
        environment.filters["file_name"] = lambda path: Path(path).name
        template = files(__package__).joinpath("sheet.html").read_text(encoding="utf-8")
        page = environment.from_string(template).stream(
            count=len(self._photos),
            notes=notes,
            unfamiliar=unfamiliar,
            doubtful=doubtful,
            threshold=self._doubtful,
            problems=self._problems,
            suspects=assessment.suspects if assessment else [],
            groups=groups,
            examples=examples,
            spooled=self._spooled,
            example_thumbnail=lambda name: _thumbnail(pictures, row_of[name]).decode(),
        )
        page.dump(str(self._path), "utf-8", "backslashreplace")

    def _spooled(self, photo: _Photo) -> str:
        start, length = photo.thumbnail
        self._spool.seek(start)
        return self._spool.read(length).decode()


def _thumbnail(pictures: Pictures, row: int) -> bytes:
    """A JPEG in base64, with none of the photo's metadata."""
    image = pictures.read(row, _SIDE)
    image.thumbnail((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    image.info.clear()
    image.save(content := io.BytesIO(), "JPEG", quality=70, optimize=True)
    return base64.b64encode(content.getvalue())


def _visible(text: str) -> str:
    """Line breaks and the marks that reverse text are spelt out, so that no name can mislead."""

    def hidden(character: str) -> bool:
        reorders = unicodedata.bidirectional(character)[:2] in ("LR", "RL", "PD", "FS")
        return reorders or unicodedata.category(character) == "Cc"

    return "".join(ascii(each)[1:-1] if hidden(each) else each for each in text)
