"""Figures as PDF and PNG. Drawing is most of a report's time, so it is done only once."""

import hashlib
import logging
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from PIL import Image

from analysis.plots.canvas import Sketch
from analysis.render.layout import one_line
from analysis.stats.results import Study

_SUFFIXES = ("pdf", "png")


@dataclass(frozen=True)
class Drawing:
    section: str
    name: str
    kind: str
    caption: str
    files: dict[str, bytes]
    """By their suffix."""


class FigureCache:
    """Takes a figure from the study's folder if its PNG's hash of its sources still holds."""

    def __init__(self, study: Study) -> None:
        self.path = study.store.folder / "figures"
        source = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
        settings = {n: at for n, at in dict.items(matplotlib.rcParams) if n != "backend"}
        self._setup = _digest(source, matplotlib.__version__, settings)
        runs = [(key, trial.status, trial.started) for key, trial in study.run_trials().items()]
        self._results = _digest(study.manifest.model_dump_json(), study.where, runs)
        self._warned = False

    def drawing(self, section: str, sketch: Sketch) -> Drawing:
        mark = _digest(self._setup, sketch.name, sketch.points, sketch.source or self._results)
        caption, files = self._stored(sketch.name, mark) or self._drawn(sketch, mark)
        return Drawing(section, sketch.name, sketch.kind, caption, files)

    def _stored(self, name: str, mark: str) -> tuple[str, dict[str, bytes]] | None:
        try:
            files = {suffix: (self.path / f"{name}.{suffix}").read_bytes() for suffix in _SUFFIXES}
            with Image.open(self.path / f"{name}.png") as image:
                notes = image.info
                image.verify()
        except (OSError, SyntaxError):  # The second is Pillow's word for a wrong checksum.
            return None
        unchanged = notes.get("Comment") == _digest(mark, files["pdf"])
        return (notes["Description"], files) if unchanged else None

    def _drawn(self, sketch: Sketch, mark: str) -> tuple[str, dict[str, bytes]]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            plot = sketch.draw()
            caption, pdf = one_line(plot.caption), plot.render("pdf", {"CreationDate": None})
            png = plot.render("png", {"Description": caption, "Comment": _digest(mark, pdf)})
        glyphs = re.findall(r"Glyph (\d+) ", " ".join(str(each.message) for each in caught))
        if glyphs and not self._warned:
            self._warned = True
            logging.getLogger(__name__).warning(
                "The figures' font lacks some letters, such as %s. Name one that has them as "
                "font.family in your matplotlibrc.",
                one_line(chr(int(glyphs[0]))),
            )
        return caption, {"pdf": pdf, "png": png}


def save_figures(study: Study, drawings: Iterable[Drawing]) -> list[Path]:
    """With their captions, in the study's `figures`."""
    folder = study.store.folder / "figures"
    folder.mkdir(exist_ok=True)
    written, captions = [], []
    for drawing in drawings:
        captions.append(f"{drawing.name}\n{drawing.caption}\n")
        for suffix, content in drawing.files.items():
            written.append(folder / f"{drawing.name}.{suffix}")
            written[-1].write_bytes(content)
    written.append(folder / "captions.txt")
    written[-1].write_text("\n".join(captions), encoding="utf-8")
    return written


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
