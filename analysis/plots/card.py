"""The data card: what the splits hold, and one episode as a model meets it."""

import base64
import io
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from analysis.plots.canvas import COLOURS, GREY, Plot, Sketch, inches, letters, panels, wrap
from analysis.records import Card, SplitCard
from analysis.stats.axes import data_name
from analysis.wording.phrases import count
from analysis.wording.protocols import protocol_words

_LINE = 0.125
"""Inches per line of text."""
_MARGIN = 0.06


def card_sketches(card: Card) -> Iterator[Sketch]:
    yield Sketch("data", "data", partial(_data_card, card), card)
    if any(each.query for each in card.example):
        yield Sketch("episode", "episode", partial(_example_episode, card), card)


def images_per_class(split: SplitCard, fixed_tasks: bool) -> list[int]:
    """Generated ShapeWorld lists a training concept once for each of its tasks."""
    if fixed_tasks:
        return split.images_per_class
    totals: Counter[str] = Counter()
    for name, images in zip(split.classes, split.images_per_class, strict=True):
        totals[name] += images
    return list(totals.values())


def _data_card(card: Card) -> Plot:
    splits, terms = (
        {n: split for n, split in card.splits.items() if split.images},
        protocol_words(card),
    )
    one, many = terms.one, terms.many.capitalize()
    if tasks := card.fixed_tasks and not terms.counts_labels:
        one, many = "task", "Tasks"
    # Where images are split, each split has the same classes, and so the same descriptions.
    texts = list(splits.values())[: 1 if terms.counts_labels else None] * (
        card.described is not False
    )
    words: Counter[int] = sum((Counter(split.description_words) for split in texts), Counter())
    figure, grid = panels(data_name(card), 3 if words else 2, height=1.1, across=1)
    members = [images_per_class(split, tasks) for split in splits.values()]
    sizes = [len(counts) for counts in members]
    bars = grid[0].barh(range(len(sizes)), sizes, color=COLOURS[0])
    grid[0].bar_label(bars, [f"{size:,}" for size in sizes], padding=2, fontsize=7)
    grid[0].set_yticks(range(len(sizes)), [wrap(name, 14, 1) for name in splits])
    grid[0].set(xlabel=many, xlim=(0, max(sizes) * 1.15), ylim=(len(sizes) - 0.4, -0.6))
    grid[0].xaxis.set_major_locator(MaxNLocator(5, integer=True))
    images = Counter(number for counts in members for number in counts)
    _histogram(grid[1], images, f"Images per {one}", many)
    if words:
        _histogram(grid[2], words, "Words per description", "Descriptions")
    first = " of the first class split" * (len(card.class_splits) > 1)
    caption = (
        f"{data_name(card)}: {many.lower()} in each part{first}, and images per {one} in a part. "
        f"In all, {count(sum(split.images for split in splits.values()), 'image')}"
        + (f" and {count(words.total(), 'description')}." if words else ", and no descriptions.")
    )
    return Plot(caption, figure)


def _example_episode(card: Card) -> Plot:
    example = card.example
    supports = max(len(each.support) for each in example)
    queries = max(len(each.query) for each in example)
    side = min(0.62, (inches() - 2 * _MARGIN - 0.15) / (supports + queries))
    figure = Figure()
    title = wrap(data_name(card), letters(52), 3)
    texts = ["" if each.text == each.name else wrap(each.text, letters(58), 4) for each in example]
    names = [wrap(each.name, 48) for each in example]
    lines = [len(f"{name}\n{text}".splitlines()) for name, text in zip(names, texts, strict=True)]
    head = _LINE * (title.count("\n") + 3)
    height = head + sum(number * _LINE + side + 0.1 for number in lines)
    figure.set_size_inches(inches(), height)
    figure.text(
        inches() / 2,
        height - 0.05,
        title,
        ha="center",
        va="top",
        size=8,
        transform=figure.dpi_scale_trans,
    )
    starts = {"Support": _MARGIN, "Query": _MARGIN + supports * side + 0.15}
    top = height - head
    for label, left in starts.items():
        figure.text(left, top + 0.05, label, color=GREY, size=7, transform=figure.dpi_scale_trans)
    for each, name, text, number in zip(example, names, texts, lines, strict=True):
        for start, thumbnails in zip(starts.values(), (each.support, each.query), strict=True):
            for position, thumbnail in enumerate(thumbnails):
                box = (start + position * side, top - side, side - 0.03, side - 0.03)
                axes = figure.add_axes(tuple(np.divide(box, (inches(), height) * 2)))
                image = Image.open(io.BytesIO(base64.b64decode(thumbnail))).convert("RGB")
                axes.imshow(image, interpolation="none")  # The PDF then holds it unenlarged.
                axes.set_axis_off()
        top -= side + 0.03
        below = top - _LINE * len(name.splitlines())
        figure.text(
            _MARGIN, top, name, va="top", size=7, weight="bold", transform=figure.dpi_scale_trans
        )
        figure.text(_MARGIN, below, text, va="top", size=7, transform=figure.dpi_scale_trans)
        top -= number * _LINE + 0.07
    return Plot(f"{data_name(card)}: {protocol_words(card).example}.", figure)


def _histogram(axes: Axes, counts: Mapping[int, int], x: str, y: str) -> None:
    low, high = min(counts, default=0), max(counts, default=0)
    # Bins hold equally many whole numbers, or the bars would ripple.
    width = (high - low) // 30 + 1
    edges = np.arange(low, high + width + 1, width) - 0.5
    axes.hist(
        list(counts), list(edges), weights=list(counts.values()), color=COLOURS[0], rwidth=0.9
    )
    axes.set(xlabel=x, ylabel=y, xlim=(edges[0] - 2 * width, edges[-1] + 2 * width))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
