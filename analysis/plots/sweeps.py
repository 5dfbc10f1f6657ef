"""Test accuracy along the other axes: D as a curve, and the rest as bars."""

from collections.abc import Iterator
from functools import partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from analysis.plots import marks
from analysis.plots.canvas import Plot, Sketch, add_legend, key, method_look, panels, wrap
from analysis.stats.sweeps import Sweep
from analysis.wording import notes
from analysis.wording.protocols import chance

_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "||||", "oo")
_DASHES = ((4, 2), (1.5, 1.5), (6, 1.5, 1.5, 1.5), (8, 2))
_FILE_NAMES = {"language": "ablations"}


def axis_sketches(sweep: Sweep) -> Iterator[Sketch]:
    if any(result.trials for result in sweep.results):
        name = sweep.axis.name
        draw = _by_descriptions if name == "descriptions" else _bars
        yield Sketch(_FILE_NAMES.get(name, sweep.axis.stored or name), name, partial(draw, sweep))


def _by_descriptions(sweep: Sweep) -> Plot:
    study, results, methods = sweep.study, sweep.results, _varied(sweep)
    title, scale = marks.title(results, sweep.held), marks.Scale(list(sweep.columns))
    figure, (axes,) = panels(title, height=2.1)
    legend: dict[str, Artist] = {}
    for number, method in enumerate(methods):
        look = method_look(study, method)
        series = {scale.place(d, number, len(methods)): r for d, r in sweep.series(method).items()}
        for complete in (True, False):
            chosen = ((x, r) for x, r in series.items() if r.complete == complete)
            if dots := [(x, y) for x, result in chosen for y in result.sample_means()]:
                style = {"color": look["color"], **marks.fill(complete, look)}
                axes.plot(*zip(*dots, strict=True), look["marker"], alpha=0.6, ms=2.8, **style)
        means = {x: result.estimate.mean for x, result in series.items() if result.estimate}
        axes.plot(list(means), list(means.values()), marker="_", color=look["color"])
        legend[marks.legend_label(results, method)] = key(**look)
    legend |= _baselines(axes, sweep, vertical=False)
    scale.label(axes)
    axes.set(xlabel="Descriptions per class, D", ylabel=marks.ACCURACY)
    noun = notes.sample_noun(results)
    add_legend(figure, legend, f"Lines: means. Dots: {noun}s.{marks.lacking(results)}")
    content = (
        f"Test accuracy against descriptions per class. Each dot is a {noun}, solid lines join "
        "the means, and a dashed line is the mean of a method without language."
    )
    return Plot(marks.caption(title, content, results, bars=False), figure)


def _bars(sweep: Sweep) -> Plot:
    study, results, methods = sweep.study, sweep.results, _varied(sweep)
    title = marks.title(results, sweep.held)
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
    legend |= _baselines(axes, sweep, vertical=True)
    floor, *others = {chance(result) for result in results}
    above = not others and all(r.estimate.mean > floor for r in results if r.estimate)
    axes.set_xlim(floor if above else 0, min(axes.get_xlim()[1], 100))
    axes.set_xlabel(marks.ACCURACY + (", from chance" if above else ""))
    names = [wrap(sweep.axis.heading(value), 11, 3) for value in sweep.columns]
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.45, -0.55), ylabel=wrap(sweep.axis.header, 20, 1))
    axes.grid(axis="x")
    add_legend(figure, legend, marks.legend_note(results))
    content = f"Test accuracy by {sweep.axis.title}."
    if sweep.level:
        content += " A dashed line is the mean of a method that does not depend on it."
    return Plot(marks.caption(title, content, results), figure)


def _varied(sweep: Sweep) -> list[str]:
    """The methods that have a value on the axis."""
    using = {r.method for r in sweep.results if r.axes[sweep.axis.name] is not None}
    return [method for method in sweep.methods if method in using]


def _baselines(axes: Axes, sweep: Sweep, vertical: bool) -> dict[str, Artist]:
    """A line for each method that ignores the axis."""
    lines: dict[str, Artist] = {}
    draw = axes.axvline if vertical else axes.axhline
    for number, result in enumerate(sweep.level):
        label = marks.legend_label([result], result.method)
        label += f" ({len(result.trials)}/{len(result.runs)} seeds)" * bool(result.missing)
        look = {
            "color": method_look(sweep.study, result.method)["color"],
            "linestyle": (0, _DASHES[number % len(_DASHES)]),
            "linewidth": 0.9,
        }
        lines[label] = key(**look)
        if result.estimate:  # The white edge shows it across a bar.
            edge = withStroke(linewidth=2, foreground="white")
            draw(result.estimate.mean, zorder=1.5, path_effects=[edge], **look)
    return lines
