"""Test accuracy and language's gain against shots, with a panel for each data set."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.measures.comparisons import controls, paired
from analysis.plots import marks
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
from analysis.stats.intervals import Estimate
from analysis.stats.results import Result
from analysis.stats.sweeps import Sweep
from analysis.wording import notes
from analysis.wording.phrases import capitalised, listing
from analysis.wording.protocols import measure_name

_LEGIBLE_LINES = 5
_AGAINST_SHUFFLED: Look = {"linestyle": ":", "marker": "*", "ms": 5}


def shots_sketches(sweeps: Sequence[Sweep]) -> Iterator[Sketch]:
    """`sweeps` are along shots, and differ only in their data set."""
    results = _results(sweeps)
    if not any(result.trials for result in results):
        return
    shots, several = sweeps[0].axis.ordered(r.axes["shots"] for r in results), len(sweeps) > 1
    if len(shots) > 1:
        yield Sketch("datasets" if several else "shots", "shots", partial(by_number, sweeps))
    if len(shots) == 1 or len(marks.methods(results)) > _LEGIBLE_LINES:
        for value in shots:
            if any(result.trials for result in results if result.axes["shots"] == value):
                name = "datasets" if several and len(shots) == 1 else f"methods {value} shot"
                yield Sketch(name, "methods", partial(_by_method, sweeps, value))
    if any(result.minus(control) for result in results for control in controls(result)):
        yield Sketch("gain", "gain", partial(_gain, sweeps))


def by_number(sweeps: Sequence[Sweep]) -> Plot:
    """Lines along shots, or along D."""
    study, axis, results = sweeps[0].study, sweeps[0].axis, _results(sweeps)
    methods, scale = (
        marks.methods(results),
        _scale(results, axis),
    )
    title = marks.title(results)
    figure, grid = _panels(sweeps, title, scale, marks.quantity(results))
    for axes, sweep in zip(grid, sweeps, strict=True):
        for number, method in enumerate(methods):
            points = {
                scale.place(shots, number, len(methods)): (result.estimate, result.complete)
                for shots, result in sweep.series(method).items()
                if result.estimate
            }
            _line(axes, points, method_look(study, method))
    legend = {marks.legend_label(results, m): key(**method_look(study, m)) for m in methods}
    add_legend(figure, legend, marks.legend_note(results))
    content = f"{marks.quantity(results)} against {axis.title}. Dashed methods use no language."
    return Plot(marks.caption(title, content, results), figure)


def _by_method(sweeps: Sequence[Sweep], shots: Value) -> Plot:
    sweeps = [sweep for sweep in sweeps if shots in sweep.columns]
    study = sweeps[0].study
    results = [result for sweep in sweeps for result in sweep.columns[shots].values()]
    methods = marks.methods(results)
    title = marks.title(results)
    height = 0.55 + (0.22 if len(sweeps) == 1 else 0.16) * len(methods)
    figure, grid = panels(
        title, len(sweeps), height, sharey=True, labels=(marks.quantity(results), "")
    )
    for axes, sweep in zip(grid, sweeps, strict=True):
        for method, result in sweep.columns[shots].items():
            look: Look = method_look(study, method) | {"linestyle": "none"}
            row, dots = methods.index(method), result.estimate.values if result.estimate else ()
            axes.plot(dots, [row + 0.25] * len(dots), ".", c=look["color"], alpha=0.6, mew=0, ms=5)
            if found := result.estimate:
                look |= marks.fill(result.complete, look)
                axes.errorbar(found.mean, row, xerr=found.half_width, capsize=1.5, **look)
        names = [wrap(marks.legend_label(results, method), 18) for method in methods]
        axes.set_yticks(range(len(methods)), names)
        axes.set(
            ylim=(len(methods) - 0.4, -0.6),
            title=marks.panel_title(sweep.study, sweep.point["dataset"], len(sweeps)),
        )
        axes.grid(axis="x")
    add_legend(figure, {}, marks.legend_note(results))
    content = f"{marks.quantity(results)}. Each small dot is a {notes.sample_noun(results)}."
    return Plot(marks.caption(title, content, results), figure)


def _gain(sweeps: Sequence[Sweep]) -> Plot:
    study, results = sweeps[0].study, _results(sweeps)
    pairs = [
        (r, control, gain)
        for r in results
        for control in controls(r)
        if (gain := paired(r, control))
    ]
    lines = {
        (r.method, c.method): None for m in study.methods for r, c, _ in pairs if r.method == m
    }
    sweeps = [sweep for sweep in sweeps if any(result in sweep.results for result, _, _ in pairs)]
    scale, title = _scale([result for result, _, _ in pairs], sweeps[0].axis), marks.title(results)
    figure, grid = _panels(sweeps, title, scale, "Gain from language (points)")
    legend = {}
    for number, (method, control) in enumerate(lines):
        look = method_look(study, method) | (_AGAINST_SHUFFLED if control == method else {})
        for axes, sweep in zip(grid, sweeps, strict=True):
            points = {
                scale.place(r.axes["shots"], number, len(lines)): (gain, r.complete and c.complete)
                for r, c, gain in pairs
                if (r.method, c.method) == (method, control) and r in sweep.results
            }
            _line(axes, points, look)
        against = "shuffled" if control == method else study.label(control)
        legend[f"{marks.legend_label(results, method)} − {against}"] = key(**look)
    for axes in grid:
        axes.axhline(0, color=GREY, linewidth=0.7, zorder=1)
    controlled = {method for method, _ in lines}
    others = [r.label for r in results if r.reads_text and r.method not in controlled]
    absent = f" Not shown, for lack of a control: {listing(others)}." if others else ""
    add_legend(figure, legend, marks.legend_note(results, "paired t") + absent)
    content = (
        f"Paired gain in {measure_name(results)} over the same model without language, or over "
        f"itself with shuffled text. The intervals are not corrected for multiplicity.{absent}"
    )
    return Plot(marks.caption(title, content, results), figure)


def _line(axes: Axes, points: Mapping[float, tuple[Estimate, bool]], look: Look) -> None:
    """Each point is an estimate, and whether it has every seed."""
    means = [found.mean for found, _ in points.values()]
    axes.plot(list(points), means, **{**look, "marker": "none"})
    for complete in (True, False):
        if chosen := {x: found for x, (found, whole) in points.items() if whole == complete}:
            axes.errorbar(
                list(chosen),
                [found.mean for found in chosen.values()],
                yerr=[
                    float("nan") if f.half_width is None else f.half_width for f in chosen.values()
                ],
                capsize=1.5,
                elinewidth=0.8,
                **{**look, "linestyle": "none", **marks.fill(complete, look)},
            )


def _panels(
    sweeps: Sequence[Sweep], title: str, scale: marks.Scale, quantity: str
) -> tuple[Figure, list[Axes]]:
    alone = len(sweeps) == 1
    labels = capitalised(sweeps[0].axis.title), quantity.replace(" from language" * (not alone), "")
    figure, grid = panels(title, len(sweeps), 2.1 if alone else 1.6, labels=labels)
    for axes, sweep in zip(grid, sweeps, strict=True):
        scale.label(axes)
        axes.set_title(marks.panel_title(sweep.study, sweep.point["dataset"], len(sweeps)))
    return figure, grid


def _results(sweeps: Sequence[Sweep]) -> list[Result]:
    return [result for sweep in sweeps for result in sweep.results]


def _scale(results: Sequence[Result], axis: Axis) -> marks.Scale:
    return marks.Scale(axis.ordered(result.axes[axis.name] for result in results))
