"""Test accuracy along each axis of the grid, and what language gains."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from analysis.plots.canvas import GREY, Look, Plot, add_legend, key, method_look, panels, wrap
from analysis.records import Value
from analysis.stats.comparisons import BASELINES
from analysis.stats.intervals import Estimate
from analysis.stats.results import Result, Study
from analysis.stats.sweeps import Sweep
from analysis.tabulate import captions

_ACCURACY = "Test accuracy (%)"
_LEGIBLE_LINES = 5
_HATCHES = ("", "////", "....", "\\\\\\\\")


def sweep_plots(sweep: Sweep) -> Iterator[Plot]:
    if not any(result.trials for result in sweep.results):
        return
    if sweep.axis == "shots":
        if len(sweep.columns) > 1:
            yield _by_shots(sweep)
        if len(sweep.columns) == 1 or len(sweep.methods) > _LEGIBLE_LINES:
            for shots, column in sweep.columns.items():
                if any(result.trials for result in column.values()):
                    yield _by_method(sweep, shots)
        yield from _gain(sweep)
    elif sweep.axis == "descriptions":
        yield _by_descriptions(sweep)
    else:
        yield _bars(sweep)


def _by_shots(sweep: Sweep) -> Plot:
    study = sweep.study
    figure, (axes,) = panels(_title(sweep), height=2.1)
    legend = {}
    for number, method in enumerate(sweep.methods):
        look = method_look(study, method)
        points = {
            position: result.estimate
            for position, column in zip(_positions(sweep), sweep.columns.values(), strict=True)
            if (result := column.get(method)) and result.estimate
        }
        _line(axes, study, points, _dodge(sweep, number, len(sweep.methods)), look)
        legend[study.label(method)] = key(**look)
    _along(axes, sweep, "Shots (support images per class)", _ACCURACY)
    add_legend(figure, legend, _note(study, sweep.results))
    said = "Test accuracy against shots. Dashed methods use no language."
    return Plot("shots", _caption(sweep, said), figure)


def _by_method(sweep: Sweep, shots: Value) -> Plot:
    study, column = sweep.study, sweep.columns[shots]
    title = f"{_title(sweep)}, {captions.heading('shots', shots)}"
    figure, (axes,) = panels(title, height=0.55 + 0.22 * len(column))
    for row, (method, result) in enumerate(column.items()):
        look: Look = method_look(study, method) | {"linestyle": "none"}
        seeds = list(result.accuracy.values())
        axes.plot(
            seeds, [row + 0.25] * len(seeds), ".", color=look["color"], alpha=0.6, mew=0, ms=5
        )
        if found := result.estimate:
            fill = _fill(study, found, look)
            axes.errorbar(found.mean, row, xerr=found.half_width, capsize=1.5, **look, **fill)
    axes.set_yticks(range(len(column)), [wrap(study.label(method), 18) for method in column])
    axes.set(ylim=(len(column) - 0.4, -0.6), xlabel=_ACCURACY)
    axes.grid(axis="x")
    add_legend(figure, {}, _note(study, sweep.results))
    said = f"{captions.heading('shots', shots)} test accuracy. Each small dot is a seed."
    return Plot(f"methods {shots} shot", _caption(sweep, said), figure)


def _gain(sweep: Sweep) -> Iterator[Plot]:
    study = sweep.study
    paired = {at: own for at, own in sweep.columns.items() if own.keys() & BASELINES.values()}
    sweep = replace(sweep, columns=paired)
    gains: dict[str, dict[float, Estimate]] = {}
    for position, column in zip(_positions(sweep), sweep.columns.values(), strict=True):
        for method, result in column.items():
            baseline = column.get(BASELINES.get(method, ""))
            if baseline and (difference := result.minus(baseline)):
                gains.setdefault(method, {})[position] = difference
    if not gains:
        return
    figure, (axes,) = panels(_title(sweep))
    axes.axhline(0, color=GREY, linewidth=0.7)
    legend = {}
    for number, method in enumerate(filter(gains.__contains__, sweep.methods)):
        look = method_look(study, method)
        _line(axes, study, gains[method], _dodge(sweep, number, len(gains)), look)
        legend[f"{study.label(method)} − {study.label(BASELINES[method])}"] = key(**look)
    _along(axes, sweep, "Shots (support images per class)", "Gain from language (points)")
    add_legend(figure, legend, _note(study, sweep.results, "paired t"))
    said = (
        "Gain in test accuracy over the same model without language, paired by seed. The "
        "intervals are not corrected for multiple comparisons."
    )
    yield Plot("gain", _caption(sweep, said), figure)


def _by_descriptions(sweep: Sweep) -> Plot:
    study = sweep.study
    figure, (axes,) = panels(_title(sweep), height=2.1)
    legend: dict[str, Artist] = {}
    methods = _varied(sweep)
    for number, method in enumerate(methods):
        look = method_look(study, method)
        shift = _dodge(sweep, number, len(methods))
        points = {}
        for position, column in zip(_positions(sweep), sweep.columns.values(), strict=True):
            if (result := column.get(method)) and result.estimate:
                points[position + shift] = result.estimate.mean
                seeds = list(result.accuracy.values())
                dots = [position + shift] * len(seeds)
                fill = _fill(study, result.estimate, look)
                axes.plot(dots, seeds, look["marker"], c=look["color"], alpha=0.6, ms=2.8, **fill)
        axes.plot(list(points), list(points.values()), marker="_", color=look["color"])
        legend[study.label(method)] = key(**look)
    legend |= _baselines(axes, sweep, vertical=False)
    _along(axes, sweep, "Descriptions per class, D", _ACCURACY)
    note = f"Lines: means over {captions.count(len(study.manifest.seeds), 'seed')}. Dots: seeds."
    add_legend(figure, legend, note + _lacking(sweep.results))
    said = (
        "Test accuracy against descriptions per class. Each dot is a seed, solid lines join the "
        "means, and a dashed line is the mean of a method without language."
    )
    return Plot("descriptions", _caption(sweep, said, bars=False), figure)


def _bars(sweep: Sweep) -> Plot:
    study, methods = sweep.study, _varied(sweep)
    height = 0.5 + len(sweep.columns) * (0.12 + 0.13 * len(methods))
    figure, (axes,) = panels(_title(sweep), height=height)
    legend: dict[str, Artist] = {}
    thickness = 0.8 / len(methods)
    for row, column in enumerate(sweep.columns.values()):
        present = [method for method in methods if method in column]
        for number, method in enumerate(present):
            colour = method_look(study, method)["color"]
            hatch = _HATCHES[methods.index(method) % len(_HATCHES)]
            paint = {"facecolor": colour, "edgecolor": colour, "hatch": hatch}
            legend.setdefault(study.label(method), Patch(hatchcolor="white", **paint))
            if column[method].missing:
                paint["facecolor"] = "white"
            if found := column[method].estimate:
                axes.barh(
                    row + (number - (len(present) - 1) / 2) * thickness,
                    found.mean,
                    thickness * 0.85,
                    xerr=found.half_width,
                    hatchcolor="white",
                    error_kw={"elinewidth": 0.8, "capsize": 1.5, "ecolor": "#222222"},
                    **paint,
                )
    legend |= _baselines(axes, sweep, vertical=True)
    chance = 50 if study.card.binary else 100 / int(study.config("episodes", "ways") or 1)
    estimates = [result.estimate for result in sweep.results if result.estimate]
    above = all(found.mean > chance for found in estimates)
    axes.set_xlim(chance if above else 0, min(axes.get_xlim()[1], 100))
    axes.set_xlabel(_ACCURACY + (", from chance" if above else ""))
    names = [wrap(captions.heading(sweep.axis, value), 11, 3) for value in sweep.columns]
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.45, -0.55)
    if sweep.axis != "language":
        axes.set_ylabel(wrap(sweep.axis, 20, 1))
    axes.grid(axis="x")
    add_legend(figure, legend, _note(study, sweep.results))
    said = f"Test accuracy by {captions.axis_name(sweep.axis)}."
    if any(result.axes[sweep.axis] is None for result in sweep.results):
        said += " A dashed line is the mean of a method that does not depend on it."
    name = "ablations" if sweep.axis == "language" else sweep.axis
    return Plot(name, _caption(sweep, said), figure)


def _varied(sweep: Sweep) -> list[str]:
    """The methods that move along the axis. Along a method setting, one value is enough."""
    using = [m for m in sweep.methods if any(v is not None for v in _values(sweep, m))]
    moving = [method for method in using if len(_values(sweep, method)) > 1]
    return moving if moving and sweep.axis in ("language", "descriptions") else using


def _values(sweep: Sweep, method: str) -> set[object]:
    return {result.axes[sweep.axis] for result in sweep.series(method).values()}


def _baselines(axes: Axes, sweep: Sweep, vertical: bool) -> dict[str, Artist]:
    """A line for each method's own baseline or, where none has one, for every baseline."""
    flat = [result for result in sweep.results if result.axes[sweep.axis] is None]
    own = {BASELINES.get(method) for method in _varied(sweep)}
    lines: dict[str, Artist] = {}
    chosen = [result for result in flat if result.method in own] or flat
    for number, result in enumerate(chosen):
        if result.estimate:
            # Across bars, only black shows.
            own_colour = method_look(sweep.study, result.method)["color"]
            colour = "black" if vertical and len(chosen) <= 2 else own_colour
            draw = axes.axvline if vertical else axes.axhline
            dashes = (0, (4, 2) if number % 2 == 0 else (1.5, 1.5))
            planned = len(sweep.study.manifest.seeds)
            lack = f" ({len(result.trials)}/{planned} seeds)" if result.missing else ""
            lines[sweep.study.label(result.method) + lack] = draw(
                result.estimate.mean, color=colour, linestyle=dashes, linewidth=0.9, zorder=3
            )
    return lines


def _line(
    axes: Axes,
    study: Study,
    points: Mapping[float, Estimate],
    shift: float,
    look: Look,
) -> None:
    means = [found.mean for found in points.values()]
    axes.plot([x + shift for x in points], means, **{**look, "marker": "none"})
    for x, found in points.items():
        axes.errorbar(
            x + shift,
            found.mean,
            yerr=found.half_width,
            capsize=1.5,
            elinewidth=0.8,
            **{**look, "linestyle": "none", **_fill(study, found, look)},
        )


def _fill(study: Study, found: Estimate, look: Look) -> Look:
    whole = found.seeds == len(study.manifest.seeds)
    return {"markerfacecolor": look["color"] if whole else "white"}


def _positions(sweep: Sweep) -> list[float]:
    """To scale where the values are numbers whose labels would not collide, else evenly spaced."""
    numbers = [float(value) for value in sweep.columns if isinstance(value, int)]
    numeric = len(numbers) == len(sweep.columns)
    if numeric and numbers and _least_gap(numbers) > 0.05 * (numbers[-1] - numbers[0]):
        return numbers
    return [float(position) for position in range(len(sweep.columns))]


def _least_gap(positions: Sequence[float]) -> float:
    return min((b - a for a, b in pairwise(positions)), default=1.0)


def _dodge(sweep: Sweep, number: int, total: int) -> float:
    """A small shift that keeps the methods' error bars off one another."""
    positions = _positions(sweep)
    span = (positions[-1] - positions[0]) or 20
    return (number - (total - 1) / 2) * min(0.014 * span, 0.5 * _least_gap(positions) / total)


def _along(axes: Axes, sweep: Sweep, x: str, y: str) -> None:
    shown = _positions(sweep)
    axes.set_xticks(shown, [str(value) for value in sweep.columns])
    margin = 0.08 * (shown[-1] - shown[0]) or 0.5
    axes.set(xlabel=x, ylabel=y, xlim=(shown[0] - margin, shown[-1] + margin))
    axes.grid(axis="y")


def _title(sweep: Sweep) -> str:
    study = sweep.study
    parts = (
        captions.data_name(study),
        captions.task_name(study).lower(),
        captions.place(sweep.held),
    )
    return ", ".join(filter(None, parts))


def _note(study: Study, results: Sequence[Result], test: str = "t") -> str:
    seeds = len(study.manifest.seeds)
    tasks = " and the tasks" if study.card.fixed_tasks else ""
    said = f"Error bars: 95% {test} interval over {seeds} seeds{tasks}."
    return (said if seeds > 1 else "One seed: no interval.") + _lacking(results)


def _lacking(results: Sequence[Result]) -> str:
    return "" if all(r.complete for r in results) else " Hollow or absent: seeds are missing."


def _caption(sweep: Sweep, said: str, bars: bool = True) -> str:
    study = sweep.study
    parts = [
        f"{_title(sweep)}.",
        said,
        captions.uncertainty(study) if bars else f"{captions.sample(study)}.",
        captions.budget(study, sweep.results),
        captions.inheritance(sweep.results, "Cells not searched themselves have settings"),
        *captions.missing_seeds(sweep.results),
    ]
    return " ".join(filter(None, parts))
