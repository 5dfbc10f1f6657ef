"""Validation accuracy during training and during the search. No test result appears here."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from analysis.plots.canvas import GREY, Look, Plot, add_legend, key, look, method_look, panels, wrap
from analysis.records import Search, Trial, Value
from analysis.stats.results import Study
from analysis.stats.sweeps import Sweep
from analysis.tabulate import captions

_FAILED: Look = {"marker": "x", "mew": 0.9, "ms": 4}


def learning_curves(sweep: Sweep) -> Iterator[Plot]:
    study = sweep.study
    columns = {
        value: column
        for value, column in sweep.columns.items()
        if any(t.curve and t.curve[-1].step for r in column.values() for t in r.trials.values())
    }
    if not columns:
        return
    figure, grid = _panels(captions.where(sweep), len(columns))
    legend = {}
    for axes, (value, column) in zip(grid, columns.items(), strict=True):
        for method, result in column.items():
            own = method_look(study, method)
            line: Look = own | {"marker": "none", "linewidth": 0.7, "alpha": 0.8}
            for trial in result.trials.values():
                steps = [point.step for point in trial.curve]
                scores = [100 * point.val_accuracy for point in trial.curve]
                if steps == [0]:
                    axes.axhline(scores[0], **line)
                else:
                    axes.plot(steps, scores, **line)
                if trial.best:
                    axes.plot(trial.best.step, 100 * trial.best.val_accuracy, ms=3, **own)
                legend[method] = key(**own)
        axes.set(title=wrap(captions.place({sweep.axis: value}), 24), xlabel="Training step")
        axes.xaxis.set_major_locator(MaxNLocator(3 if len(grid) > 1 else 6, integer=True))
        axes.set_xlim(left=-0.04 * axes.get_xlim()[1])
    entries = {study.label(method): legend[method] for method in sweep.methods if method in legend}
    add_legend(figure, entries, "A line per finished seed. Markers: chosen checkpoints.")
    caption = [
        f"{captions.where(sweep)}. Validation accuracy during training, a line per finished seed.",
        "A marker is the checkpoint that was tested. A method that does not train is level.",
        *captions.missing_seeds(sweep.results),
    ]
    yield Plot("curves", " ".join(caption), figure)


def search_progress(study: Study) -> Iterator[Plot]:
    groups: dict[str, list[Search]] = {}
    for search in _begun(study):
        shared = {axis: at for axis, at in search.axes.items() if axis != "descriptions"}
        groups.setdefault(captions.place(shared), []).append(search)
    if not groups:
        return
    figure, grid = _panels(captions.data_name(study), len(groups))
    legend = {}
    for axes, (place, searches) in zip(grid, groups.items(), strict=True):
        for search in searches:
            own = method_look(study, search.method)
            numbers, best = best_so_far(study, search)
            rises = [n for n in range(len(best)) if n == 0 or best[n] > best[n - 1]]
            axes.step(numbers, best, where="post", markevery=rises, ms=3, **own)
            legend[search.method] = key(**own)
        axes.set(title=wrap(place, 24), xlabel="Search trials")
        axes.set_xlim(0.5, max(search.budget for search in searches) + 0.5)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    entries = {study.label(m): legend[m] for m in study.manifest.methods if m in legend}
    add_legend(figure, entries, "The best complete trial so far. The first is the defaults.")
    caption = (
        f"{captions.data_name(study)}. The best validation accuracy among a search's complete "
        "trials, against the trials spent. The first trial is the method's defaults. Each line is "
        "one search, so it has no interval."
    )
    yield Plot("search", caption, figure)


def best_so_far(study: Study, search: Search) -> tuple[list[int], list[float]]:
    """Trials spent, and the best score by then, from the first complete trial on."""
    trials = study.search_trials(search)
    scores = (_score(trial) if trial.status == "complete" else -1 for _, trial in trials)
    steps = zip(trials, accumulate(scores, max), strict=True)
    kept = [(number + 1, best) for (number, _), best in steps if best >= 0]
    return [number for number, _ in kept], [best for _, best in kept]


def setting_plots(study: Study) -> Iterator[Plot]:
    for method in study.manifest.methods:
        searches = [search for search in _begun(study) if search.method == method]
        names = list(dict.fromkeys(name for search in searches for name in search.space))
        if not names:
            continue
        title = f"{study.label(method)} on {captions.data_name(study)}"
        figure, grid = _panels(title, len(names), sharey=True)
        for axes, name in zip(grid, names, strict=True):
            _setting_panel(axes, study, searches, name)
        legend = {
            captions.place(search.axes): key(linestyle="none", **look(number))
            for number, search in enumerate(searches)
        }
        note = "Ringed: the winner. Hollow: pruned early. × on the axis: diverged or crashed."
        add_legend(figure, legend, note)
        caption = (
            f"{title}. Each searched setting against validation accuracy, a point per trial. "
            f"All settings vary at once, so a panel does not isolate one's effect. {note}"
        )
        yield Plot(f"settings {method}", caption, figure)


def _setting_panel(axes: Axes, study: Study, searches: Sequence[Search], name: str) -> None:
    spaces = [search.space[name] for search in searches if name in search.space]
    choices: list[Value] = []
    for number, search in enumerate(searches):
        if name not in search.space:
            continue
        own: Look = look(number) | {"linestyle": "none", "ms": 3, "mew": 0.6}
        if any("choices" in space for space in spaces):
            drawn = [trial.settings.get(name) for _, trial in study.search_trials(search)]
            choices = list(
                dict.fromkeys([*choices, *search.space[name].get("choices", []), *drawn])
            )
        shift = (number - (len(searches) - 1) / 2) * 0.4 / len(searches)
        for _, trial in study.search_trials(search):
            value = trial.settings.get(name)
            x: Any = choices.index(value) + shift if choices else value
            if trial.best is None:
                edge: Look = {"transform": axes.get_xaxis_transform(), "clip_on": False}
                axes.plot(x, 0, **own | edge | _FAILED)
                continue
            fill = own["color"] if trial.status == "complete" else "white"
            axes.plot(x, _score(trial), markerfacecolor=fill, **own)
            if trial.key == search.winner:
                axes.plot(x, _score(trial), "o", ms=7, mfc="none", mec=GREY, mew=0.7)
    axes.set_xlabel(wrap(name, 24))
    axes.margins(y=0.12)
    if choices:
        labels = [wrap(captions.setting(choice), 12, 1) for choice in choices]
        slant: Look = {"rotation": 30, "ha": "right"} if len(" ".join(labels)) > 17 else {}
        axes.set_xticks(range(len(choices)), labels, **slant)
        axes.set_xlim(-0.5, len(choices) - 0.5)
    else:
        _numeric_axis(axes, spaces)


def _numeric_axis(axes: Axes, spaces: Sequence[Mapping[str, Any]]) -> None:
    """The whole range searched, so that a winner at its edge is seen to be."""
    low, high = min(space["low"] for space in spaces), max(space["high"] for space in spaces)
    if all(space.get("log") for space in spaces) and low < high:
        axes.set_xscale("log")
        margin = (high / low) ** 0.08
        axes.set_xlim(low / margin, high * margin)
        axes.xaxis.set_major_locator(LogLocator(numticks=4))
        axes.xaxis.set_minor_locator(NullLocator())
        if high / low < 100:
            axes.set_xticks([low, float(f"{(low * high) ** 0.5:.1g}"), high])
    elif low < high:
        axes.set_xlim(low - 0.08 * (high - low), high + 0.08 * (high - low))
        axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.xaxis.set_major_formatter(FuncFormatter(_short))


def _short(value: float, _: int) -> str:
    if 1e-12 < abs(value) < 0.01:
        return f"{value:.1e}".replace(".0e", "e").replace("e-0", "e-")
    return f"{round(value, 9):zg}"


def _panels(title: str, number: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure, grid = panels(title, number, 1.4 if number > 2 else 1.8, sharey=sharey)
    for axes in grid[::2]:
        axes.set_ylabel("Validation acc. (%)")
    for axes in grid:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    return figure, grid


def _begun(study: Study) -> list[Search]:
    begun = (
        search
        for search in study.searches.values()
        if any(trial.best for _, trial in study.search_trials(search))
    )
    return sorted(begun, key=lambda search: int(search.axes.get("shots") or 0))


def _score(trial: Trial) -> float:
    return 100 * trial.best.val_accuracy if trial.best else -1
