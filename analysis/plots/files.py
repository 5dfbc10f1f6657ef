"""Figures as PDF and PNG."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from analysis.plots.canvas import Sketch
from analysis.render.layout import one_line
from analysis.stats.results import Study


@dataclass(frozen=True)
class Drawing:
    section: str
    name: str
    kind: str
    caption: str
    files: dict[str, bytes]
    """By their suffix."""


def draw(section: str, sketch: Sketch) -> Drawing:
    plot = sketch.draw()
    files = {suffix: plot.render(suffix) for suffix in ("pdf", "png")}
    return Drawing(section, sketch.name, sketch.kind, one_line(plot.caption), files)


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
