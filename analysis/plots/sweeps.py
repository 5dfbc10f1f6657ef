"""Test accuracy along the other axes: D as a curve, and the rest as bars."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from analysis.measures.comparisons import Contrast, ablations, at_headline, families
from analysis.measures.overall import with_averages
from analysis.plots import marks
from analysis.plots.accuracy import by_number
from analysis.plots.canvas import (
    GREY,
    Look,
    Plot,
    Sketch,
    add_legend,
    key,
    method_look,
    panels,
    wrap,
)
from analysis.records import Value
from analysis.stats.axes import Axis
from analysis.stats.results import Result, Study
from analysis.stats.sweeps import Sweep

_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "||||", "oo")
_DASHES = ((4, 2), (1.5, 1.5), (6, 1.5, 1.5, 1.5), (8, 2))
_FILE_NAMES = {"language": "ablations"}


def axis_sketches(sweep: Sweep) -> Iterator[Sketch]:
    if any(result.trials for result in sweep.results):
        name = sweep.axis.name
        draw = partial(by_number, [sweep]) if name == "descriptions" else partial(_bars, sweep)
        yield Sketch(_FILE_NAMES.get(name, sweep.axis.stored or name), name, draw)


def ablation_sketches(study: Study) -> Iterator[Sketch]:
    """For a study of several data sets."""
    for reference in ablations(study):
        name, found = str(reference.axis), families(study, reference, None)
        near = with_averages(at_headline(found, name))
        if contrasts := [each for family in near for each in family if each.difference]:
            draw = partial(_differences, study.axes[name], reference.value, contrasts)
            yield Sketch(_FILE_NAMES.get(name, study.axes[name].stored or name), name, draw)


def _differences(axis: Axis, value: Value, contrasts: Sequence[Contrast]) -> Plot:
    results = [result for each in contrasts for result in each.results]
    study, title, said = results[0].study, marks.title(results), axis.said
    labels = f"Difference from {said(value)} (points)", ""
    figure, (axes,) = panels(title, height=0.5 + 0.24 * len(contrasts), labels=labels)
    legend, names = {}, []
    contrasts = sorted(contrasts, key=lambda each: said(each.point[axis.name]))
    for row, each in enumerate(contrasts):
        assert each.difference is not None
        look: Look = method_look(study, each.results[0].method) | {"linestyle": "none"}
        legend[each.results[0].label] = key(**look)
        look |= marks.fill(all(result.complete for result in each.results), look)
        axes.errorbar(
            each.difference.mean, row, xerr=each.difference.half_width, capsize=1.5, **look
        )
        dataset = study.axes["dataset"].heading(each.point["dataset"])
        names.append(f"{wrap(dataset, 24, 1)}\n{wrap(said(each.point[axis.name]), 24, 1)}")
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=1)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    add_legend(figure, legend, marks.legend_note(results, "paired t"))
    return Plot(marks.caption(title, f"Paired difference from {said(value)}.", results), figure)


def _bars(sweep: Sweep) -> Plot:
    study, results = sweep.study, sweep.results
    level = [result for result in results if result.axes[sweep.axis.name] is None]
    methods = marks.methods([result for result in results if result not in level])
    title = marks.title(results)
    figure, (axes,) = panels(title, height=0.5 + len(sweep.columns) * (0.12 + 0.13 * len(methods)))
    legend: dict[str, Artist] = {}
    thickness = 0.8 / len(methods)
    for method in methods:
        colour = method_look(study, method)["color"]
        hatch = _HATCHES[methods.index(method) % len(_HATCHES)]
        paint = {"facecolor": colour, "edgecolor": colour, "hatch": hatch, "hatchcolor": "white"}
        legend[marks.legend_label(results, method)] = Patch(**paint)
        for row, column in enumerate(sweep.columns.values()):
            present = [each for each in methods if each in column]
            if method in column and (found := column[method].estimate):
                axes.barh(
                    row + (present.index(method) - (len(present) - 1) / 2) * thickness,
                    found.mean,
                    thickness * 0.85,
                    xerr=found.half_width,
                    error_kw={"elinewidth": 0.8, "capsize": 1.5, "ecolor": "#222222"},
                    **dict(paint, facecolor="white") if column[method].missing else paint,
                )
    legend |= _baselines(axes, level)
    floor, *others = {100 / max(result.cell.ways, 2) for result in results}  # Yes or no has 1 way.
    above = not others and all(r.estimate.mean > floor for r in results if r.estimate)
    axes.set_xlim(floor if above else 0, min(axes.get_xlim()[1], 100))
    axes.set_xlabel(marks.quantity(results) + (", from chance" if above else ""))
    names = [wrap(sweep.axis.heading(value), 11, 3) for value in sweep.columns]
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.45, -0.55), ylabel=wrap(sweep.axis.header, 20, 1))
    axes.grid(axis="x")
    add_legend(figure, legend, marks.legend_note(results))
    content = f"{marks.quantity(results)} by {sweep.axis.title}."
    if level:
        content += " A dashed line is the mean of a method that does not depend on it."
    return Plot(marks.caption(title, content, results), figure)


def _baselines(axes: Axes, level: Sequence[Result]) -> dict[str, Artist]:
    """A line for each method that ignores the axis."""
    lines: dict[str, Artist] = {}
    for number, result in enumerate(level):
        label = marks.legend_label([result], result.method)
        label += f" ({len(result.trials)}/{len(result.runs)} seeds)" * bool(result.missing)
        look = {
            "color": method_look(result.study, result.method)["color"],
            "linestyle": (0, _DASHES[number % len(_DASHES)]),
            "linewidth": 0.9,
        }
        lines[label] = key(**look)
        if result.estimate:  # The white edge shows it across a bar.
            edge = withStroke(linewidth=2, foreground="white")
            axes.axvline(result.estimate.mean, zorder=1.5, path_effects=[edge], **look)
    return lines
