"""How often a method is right, against how sure it says it is."""

from collections.abc import Iterator, Mapping
from functools import partial

from analysis.measures.mistakes import mistakes
from analysis.plots import marks
from analysis.plots.canvas import GREY, Plot, Sketch, add_legend, key, method_look, panels
from analysis.stats.results import Result, Study
from analysis.wording import notes

_FEWEST_QUERIES = 20


def calibration_sketches(study: Study) -> Iterator[Sketch]:
    columns = {
        name: [result for result in column.values() if result.trials]
        for name, column in study.by_dataset(study.headline).items()
    }
    stored = {
        name: column
        for name, column in columns.items()
        if any(mistakes(result).calibration.any() for result in column)
    }
    if stored:
        yield Sketch("calibration", "calibration", partial(_reliability, study, stored))


def _reliability(study: Study, columns: Mapping[str, list[Result]]) -> Plot:
    results = [result for column in columns.values() for result in column]
    several = len(columns) > 1
    title, labels = marks.title(results), ("Stated probability (%)", "Right (%)")
    figure, grid = panels(title, len(columns), 1.5 if several else 2.2, sharey=True, labels=labels)
    legend = {}
    for axes, (dataset, column) in zip(grid, columns.items(), strict=True):
        axes.plot([0, 100], [0, 100], color=GREY, linewidth=0.6)
        for result in column:
            found = mistakes(result)
            if (error := found.calibration_error) is None:
                continue
            queries, sure, right = found.calibration[found.calibration[:, 0] >= _FEWEST_QUERIES].T
            look = method_look(study, result.method)
            axes.plot(100 * sure / queries, 100 * right / queries, ms=2.5, clip_on=False, **look)
            legend[result.label + f" ({error:.1f})" * (not several)] = key(**look)
        axes.set(xlim=(0, 100), ylim=(0, 100))
        axes.set_title(marks.panel_title(study, dataset, len(columns)))
    note = "Below the diagonal: too sure."
    note += "" if several else " Brackets: calibration error, in points."
    add_legend(figure, legend, note)
    content = (
        "How often the chosen class is right, against the probability that the model's own "
        f"softmax gives it, in ten bins over all finished seeds. A bin of fewer than "
        f"{_FEWEST_QUERIES} queries is not drawn. {note}"
    )
    return Plot(" ".join([f"{title}.", content, *notes.inputs(results)]), figure)
