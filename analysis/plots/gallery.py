"""Every figure that a study's cells call for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from analysis.plots.accuracy import sweep_plots
from analysis.plots.canvas import Plot, style
from analysis.plots.card import data_card, example_episode
from analysis.plots.training import learning_curves, search_progress, setting_plots
from analysis.render.layout import slug
from analysis.stats.results import Study
from analysis.stats.sweeps import sweeps
from analysis.tabulate import captions


def gallery(study: Study) -> Iterator[tuple[str, Plot]]:
    """Each plot with its section of the report. Names are distinct, and safe as file names."""
    taken: set[str] = set()
    with style():
        for section, place, plots in _sections(study):
            for plot in plots:
                name = slug(plot.name) or "axis"
                name = slug(f"{name} {place}") if name in taken else name
                name = f"{name}-{len(taken)}" if name in taken else name
                taken.add(name)
                yield section, replace(plot, name=name)


def _sections(study: Study) -> Iterator[tuple[str, str, Iterable[Plot]]]:
    for sweep in sweeps(study):
        place = captions.place(sweep.held)
        yield "results", place, sweep_plots(sweep)
        if sweep.axis not in ("language", "descriptions"):
            yield "training", f"{sweep.axis} {place}", learning_curves(sweep)
    yield "search", "", search_progress(study)
    yield "search", "", setting_plots(study)
    yield "data", "", [data_card(study), *example_episode(study)]
