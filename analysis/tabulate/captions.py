"""The words around the numbers, shared by tables, figures and the report."""

from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.records import Value
from analysis.stats.results import Axes, Interval, Result, Study
from analysis.stats.sweeps import LANGUAGES, Sweep

_AXES = {"language": "language ablation", "descriptions": "descriptions per class (D)"}


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def setting(value: Value) -> str:
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def plus_minus(half_width: float | None) -> str:
    """Only an interval of no width at all reads ± 0.0."""
    if half_width is None:
        return ""
    return f" ± {max(half_width, 0.01):.2f}" if 0 < half_width < 0.05 else f" ± {half_width:.1f}"


def data_name(study: Study) -> str:
    label = study.card.label
    unsaid = study.card.generated and "generated" not in label.lower()
    return f"{label} (generated data)" if unsaid else label


def task_name(study: Study) -> str:
    return "Binary" if study.card.binary else f"{study.config('episodes', 'ways')}-way"


def axis_name(axis: str) -> str:
    return _AXES.get(axis, axis)


def heading(axis: str, value: Value) -> str:
    """One value of an axis, at the head of a column."""
    if axis == "shots":
        return f"{value}-shot"
    if axis == "language":
        return LANGUAGES.get(str(value), str(value))
    if axis == "descriptions":
        return f"D = {value}"
    return str(value).lower() if isinstance(value, bool) else str(value)


_UNSAID = (("language", "full"), ("descriptions", "all"))


def place(axes: Axes) -> str:
    """A point of the grid in words. Defaults, and a setting left to the search, go unsaid."""
    parts = []
    for axis, value in axes.items():
        if value in (None, "tuned") or (axis, value) in _UNSAID:
            continue
        said = heading(axis, value)
        if axis == "language":
            said = said.lower()
        parts.append(said if axis == "shots" or axis in _AXES else f"{axis} = {said}")
    return ", ".join(parts)


def cell_name(result: Result) -> str:
    return f"{result.study.label(result.method)} ({place(result.axes)})"


def where(sweep: Sweep) -> str:
    held = place(sweep.held)
    return data_name(sweep.study) + (f", {held}" if held else "")


def language_at_test(study: Study, method: str) -> str:
    return "yes" if study.manifest.methods[method].language == "always" else "no"


def sample(study: Study) -> str:
    """The seeds and episodes behind each figure."""
    trials = (trial for result in study.results for trial in result.trials.values())
    tested = next(trials, None)
    planned = int(study.config("episodes", "test") or 0)
    sizes = [tested.test[split].episodes if tested else planned for split in study.splits]
    kind = "fixed test task" if study.card.fixed_tasks else "test episode"
    said = f"{count(len(study.manifest.seeds), 'seed')}, {count(sum(sizes), kind)} per seed"
    if len(sizes) > 1:
        return f"{said} (the mean of splits {listing(study.splits)})"
    return said if study.splits == ["test"] else f"{said} (split {study.splits[0]})"


def interval_name(study: Study, interval: Interval) -> str:
    if interval == "episodes":
        return "95% interval over one model's episodes (1.96 sd/√n, averaged over seeds)"
    tasks = " plus the tasks' sampling variance" if study.card.fixed_tasks else ""
    return f"95% Student's t interval over seeds{tasks}"


def uncertainty(study: Study, interval: Interval = "seeds") -> str:
    classes = "concepts" if study.card.binary else "classes"
    if interval == "seeds" and len(study.manifest.seeds) == 1:
        return f"{sample(study)}, conditional on the test {classes}. One seed gives no interval."
    return (
        f"Mean ± {interval_name(study, interval)}, conditional on the test {classes}; "
        f"{sample(study)}."
    )


def budget(study: Study, results: Sequence[Result]) -> str:
    budgets = sorted({result.search.budget for result in results if result.search})
    if not budgets:
        return "Settings were not searched."
    trials = count(budgets[-1], "trial")
    if len(budgets) > 1:
        trials = f"{budgets[0]} to {trials}"
    searched = {result.method for result in results if result.search}
    fixed = dict.fromkeys(study.label(r.method) for r in results if r.method not in searched)
    exception = f" (no search for {listing(fixed)})" if fixed else ""
    return f"Settings were chosen on validation, in {trials} per search{exception}."


def absence(result: Result) -> str:
    """Such as "1 diverged, 2 pending"."""
    return ", ".join(f"{n} {why}" for why, n in Counter(result.missing.values()).items())


def missing_seeds(results: Sequence[Result]) -> list[str]:
    lacking = [result for result in dict.fromkeys(results) if result.missing]
    if not lacking:
        return []
    if len(lacking) > 4:
        reasons = Counter(why for result in lacking for why in result.missing.values())
        totals = ", ".join(f"{n} {why}" for why, n in reasons.items())
        return [f"Seeds are missing in {len(lacking)} cells: {totals}."]
    return [f"Missing seeds: {'; '.join(f'{cell_name(r)}, {absence(r)}' for r in lacking)}."]


def inheritance(results: Sequence[Result], subject: str = "† Settings") -> str:
    heirs = [result for result in results if result.cell.inherited]
    places = dict.fromkeys(place(result.search.axes) for result in heirs if result.search)
    if not places:
        return ""
    source = f"at {' or '.join(places)}" if len(places) < 3 else "in another cell"
    if any(result.axes["language"] not in (None, "full") for result in heirs):
        languages = {result.search.axes.get("language") for result in heirs if result.search}
        source += ", with full language" if languages <= {None, "full"} else ""
    depths = {result.search.axes.get("descriptions") for result in heirs if result.search}
    if depths == {"all"} and any(result.axes["descriptions"] != "all" for result in heirs):
        source += ", with all descriptions"
    return f"{subject} inherited from the method's search {source}."
