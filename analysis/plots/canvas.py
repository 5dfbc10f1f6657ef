"""The look that every figure shares: one column wide, and legible without telling colours apart."""

import io
import textwrap
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.render.layout import one_line
from analysis.stats.results import Study

Look = dict[str, Any]
"""Keyword arguments that style a line."""

WIDTH = 3.3
"""Inches: one column of a two-column paper."""
GREY = "#555555"

# Okabe and Ito's palette, less its yellow, which is faint on white; then some of Paul Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#117733"),
)
MARKERS = "os^DvPX<>ph*d"

_STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "figure.titlesize": 8,
    "figure.labelsize": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "hatch.linewidth": 0.6,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.usetex": False,
    "text.parse_math": False,  # A dollar sign in a user's text is a dollar sign.
}


@dataclass(frozen=True)
class Plot:
    caption: str
    figure: Figure

    def render(self, kind: str) -> bytes:
        content = io.BytesIO()
        undated = {"CreationDate": None} if kind == "pdf" else None
        with style():
            if engine := self.figure.get_layout_engine():  # Once is enough for every format.
                for axes in self.figure.axes:
                    for line in axes.lines:  # An empty, unclipped one would claim the corner.
                        line.set_in_layout(False)
                engine.execute(self.figure)
                self.figure.set_layout_engine(None)
            self.figure.savefig(content, format=kind, dpi=300, metadata=undated)
        return content.getvalue()


@dataclass(frozen=True)
class Sketch:
    """A figure that is not yet drawn, since drawing is most of a report's time."""

    name: str
    kind: str
    """Figures of one kind differ only in their place in the grid."""
    make: Callable[[], Plot]

    def draw(self) -> Plot:
        with style():
            return self.make()


def style() -> AbstractContextManager[None]:
    return matplotlib.style.context(_STYLE)


def wrap(text: str, width: int, lines: int = 2) -> str:
    return "\n".join(textwrap.wrap(one_line(text), width, max_lines=lines, placeholder="…"))


def look(position: int) -> Look:
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)]}


def method_look(study: Study, method: str) -> Look:
    """The same in every figure of a study. A method without language is dashed."""
    solid = {name: info.language != "never" for name, info in study.manifest.methods.items()}
    # In this order, colours that must repeat fall on lines of different styles.
    position = sorted(solid, key=solid.__getitem__).index(method)
    return look(position) | {"linestyle": "-" if solid[method] else "--"}


def key(**look: Any) -> Line2D:
    """A legend's sample of `look`."""
    return Line2D([], [], **look)


def panels(
    title: str, number: int = 1, height: float = 1.9, across: int = 2, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A titled figure of `number` panels, each `height` inches tall."""
    across = min(across, number)
    down = -(-number // across)
    title = wrap(title, 52, 3)
    size = (WIDTH, down * height + 0.15 * (title.count("\n") + 2))
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title)
    grid = list(figure.subplots(down, across, squeeze=False, sharey=sharey).flat)
    for spare in grid[number:]:
        spare.remove()
    return figure, grid[:number]


def add_legend(figure: Figure, entries: Mapping[str, Artist], note: str = "") -> None:
    """Below the panels, so that it hides no data. The figure grows to hold it."""
    labels = [wrap(label, 48) for label in entries]
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    across = max(1, min(len(labels), 56 // (longest + 6)))
    across = -(-len(labels) // -(-len(labels) // across)) if labels else 1  # Even columns.
    note = wrap(note, 60, 6)
    legend = figure.legend(
        list(entries.values()) or [key(linestyle="none")],
        labels or [""],
        loc="outside lower center",
        ncols=across,
        title=note or None,
        title_fontsize=6.5,
    )
    legend.get_title().set(color=GREY, multialignment="center")
    height = legend.get_window_extent().height / figure.dpi
    figure.set_figheight(figure.get_figheight() + height)
