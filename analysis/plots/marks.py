"""What the figures of test accuracy share: how estimates are drawn, and their captions."""

from collections.abc import Sequence
from itertools import pairwise

from matplotlib.axes import Axes

from analysis.plots.canvas import Look, wrap
from analysis.records import Value
from analysis.stats.results import Result, Study
from analysis.wording import notes
from analysis.wording.phrases import capitalised, condition, count, data_names, listing
from analysis.wording.protocols import measure_name, task_name


class Scale:
    """To scale where the values are numbers whose labels would not collide, else evenly spaced."""

    def __init__(self, values: Sequence[Value]) -> None:
        numbers = [float(value) for value in values if isinstance(value, int)]
        spread = len(numbers) == len(values) and _gap(numbers) > 0.05 * (numbers[-1] - numbers[0])
        self._places = numbers if spread else [float(number) for number in range(len(values))]
        self._at = dict(zip(values, self._places, strict=True))
        self._span = self._places[-1] - self._places[0]

    def place(self, value: Value, series: int, total: int) -> float:
        """With a small shift that keeps the series' error bars off one another."""
        step = min(0.014 * (self._span or 20), 0.5 * _gap(self._places) / total)
        return self._at[value] + (series - (total - 1) / 2) * step

    def label(self, axes: Axes) -> None:
        every = -(-len(self._places) // 12)
        axes.set_xticks(self._places[::every], [str(value) for value in self._at][::every])
        margin = 0.08 * self._span or 0.5
        axes.set_xlim(self._places[0] - margin, self._places[-1] + margin)
        axes.grid(axis="y")


def fill(complete: bool, look: Look) -> Look:
    return {"markerfacecolor": look["color"] if complete else "white"}


def quantity(results: Sequence[Result]) -> str:
    return f"{capitalised(measure_name(results))} (%)"


def title(results: Sequence[Result]) -> str:
    datasets = len({result.cell.dataset for result in results})
    parts = [task_name(results), condition(results, but=["dataset", "test_ways"])]
    parts = [*parts, count(datasets, "data set")] if datasets > 1 else [data_names(results), *parts]
    text = ", ".join(filter(None, parts))
    return capitalised(text) if datasets > 1 else text


def methods(results: Sequence[Result]) -> list[str]:
    present = {result.method for result in results}
    return [method for method in results[0].study.methods if method in present]


def panel_title(study: Study, dataset: Value, panels: int) -> str:
    return wrap(study.axes["dataset"].heading(dataset), 22, 3) * (panels > 1)


def legend_note(results: Sequence[Result], test: str = "t") -> str:
    lacking = "" if all(r.complete for r in results) else " Hollow or absent: seeds are missing."
    if notes.samples_planned(results[0]) == 1:
        return f"One seed: no interval.{lacking}"
    return f"Error bars: 95% {test} interval over {notes.sample(results)}.{lacking}"


def caption(heading: str, content: str, results: Sequence[Result]) -> str:
    """It names each of the study's methods that is not among `results`."""
    study, present = results[0].study, {result.method for result in results}
    absent = [study.label(method) for method in study.methods if method not in present]
    parts = [
        f"{heading}.",
        content,
        f"Not shown, with no cell here: {listing(absent)}." if absent else "",
        notes.uncertainty(results),
        notes.inheritance(results, "Some settings"),
        *notes.inputs(results),
        *notes.failures(results),
    ]
    return " ".join(filter(None, parts))


def legend_label(results: Sequence[Result], method: str) -> str:
    found = [result for result in results if result.method == method]
    return found[0].label + notes.LEAK_MARK * any(result.leak for result in found)


def _gap(positions: Sequence[float]) -> float:
    return min((b - a for a, b in pairwise(positions)), default=1.0)
