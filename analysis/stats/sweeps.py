"""Which tables and figures a grid calls for. A sweep is methods against one axis."""

from collections import Counter
from dataclasses import dataclass

from analysis.records import Value
from analysis.stats.results import Axes, Result, Study

LANGUAGES = {
    "full": "Full language",
    "color_only": "Colour only",
    "no_color": "No colour",
    "shuffled_words": "Shuffled words",
    "shuffled_captions": "Shuffled captions",
}


@dataclass(frozen=True)
class Sweep:
    study: Study
    axis: str
    point: Axes
    """Where the other axes are held."""
    columns: dict[Value, dict[str, Result]]
    """By the axis's value, then by method."""

    @property
    def results(self) -> list[Result]:
        found = (result for column in self.columns.values() for result in column.values())
        return list(dict.fromkeys(found))

    @property
    def methods(self) -> list[str]:
        present = {result.method for result in self.results}
        return [method for method in self.study.manifest.methods if method in present]

    @property
    def held(self) -> Axes:
        """The other axes that matter to some method here."""
        results = self.results
        return {
            axis: value
            for axis, value in self.point.items()
            if axis != self.axis and any(result.axes[axis] is not None for result in results)
        }

    def series(self, method: str) -> dict[Value, Result]:
        return {value: found[method] for value, found in self.columns.items() if method in found}


def sweeps(study: Study) -> list[Sweep]:
    """Methods by shots, then each other axis that varies, until every cell has appeared."""
    values = {axis: axis_values(study, axis) for axis in study.manifest.axes}
    main = main_point(study)
    chosen: list[Sweep] = []
    shown: set[Result] = set()

    def along(axis: str, point: Axes) -> Sweep:
        found = {value: study.at({**point, axis: value}) for value in values[axis]}
        columns = {
            value: column
            for value, column in found.items()
            if any(result.axes[axis] is not None for result in column.values())
        }
        return Sweep(study, axis, point, columns)

    def add(sweep: Sweep, even_if_shown: bool = False) -> None:
        if sweep.columns and (even_if_shown or not shown.issuperset(sweep.results)):
            chosen.append(sweep)
            shown.update(sweep.results)

    def filled(result: Result) -> dict[str, Value]:
        return {axis: main[axis] if at is None else at for axis, at in result.axes.items()}

    add(along("shots", main))
    for axis in study.manifest.axes:
        if axis == "shots" or len(values[axis]) < 2:
            continue
        used = (result for result in study.results if result.axes[axis] is not None)
        points = dict.fromkeys(tuple((filled(r) | {axis: main[axis]}).items()) for r in used)
        nearest_first = sorted(points, key=lambda point: len(set(point) - set(main.items())))
        found = (along(axis, dict(point)) for point in nearest_first)
        for position, sweep in enumerate(s for s in found if len(s.columns) > 1):
            add(sweep, even_if_shown=position == 0)
    for result in study.results:
        for point in (filled(result), result.axes):
            if result not in shown:
                add(along("shots", point))
    return chosen


def main_point(study: Study) -> dict[str, Value]:
    """The headline: full language, the fewest shots above 0, and else what most cells share."""
    point: dict[str, Value] = {}
    for axis in study.manifest.axes:
        values = axis_values(study, axis)
        counts = Counter(result.axes[axis] for result in study.results)
        if axis == "shots":
            point[axis] = next((shots for shots in values if shots), 0)
        elif axis == "language":
            point[axis] = next(iter(values), None)
        else:
            preferred = values[::-1] if axis == "descriptions" else values
            point[axis] = max(preferred, key=counts.__getitem__, default=None)
    return point


def axis_values(study: Study, axis: str) -> list[Value]:
    """Numbers in order, then the rest as the plan lists them."""
    found = dict.fromkeys(result.axes[axis] for result in study.results)
    order = [*LANGUAGES, *found] if axis == "language" else list(found)
    return sorted(
        (value for value in found if value is not None),
        key=lambda value: (1, order.index(value)) if isinstance(value, str) else (0, value),
    )
