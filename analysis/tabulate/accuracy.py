"""Tables of test accuracy: methods along an axis, by test split, and across studies."""

from collections.abc import Mapping, Sequence

from analysis.render.layout import Entry, Rank, Table
from analysis.stats.comparisons import leaders
from analysis.stats.results import Interval, Result, Study
from analysis.stats.sweeps import Sweep, main_point
from analysis.tabulate import captions

Column = Mapping[str, Result]


def sweep_table(sweep: Sweep, interval: Interval) -> Table:
    study = sweep.study
    notes = [captions.uncertainty(study, interval), captions.budget(study, sweep.results)]
    repeated = [study.label(r.method) for r in sweep.results if r.axes[sweep.axis] is None]
    if repeated:
        notes.append(f"One result, repeated along the row: {captions.listing(repeated)}.")
    return _table(
        f"{study.store.folder.name} {sweep.axis} {captions.place(sweep.held)}",
        f"{captions.task_name(study)} test accuracy (%) by {captions.axis_name(sweep.axis)}: "
        f"{captions.where(sweep)}",
        notes,
        [(captions.heading(sweep.axis, value), found) for value, found in sweep.columns.items()],
        interval,
    )


def split_table(study: Study, interval: Interval) -> Table:
    point = main_point(study)
    columns = [(name, Study(study.store.folder, name).at(point)) for name in study.splits]
    mean = study.at(point)
    return _table(
        f"{study.store.folder.name} splits",
        f"{captions.task_name(study)} test accuracy (%) by test split: "
        f"{captions.data_name(study)}, {captions.place(point)}",
        [captions.uncertainty(study, interval), captions.budget(study, list(mean.values()))],
        [*columns, ("Mean", mean)],
        interval,
    )


def studies_table(studies: Sequence[Study], interval: Interval) -> Table:
    """Each study's headline column, side by side."""
    names = [captions.data_name(study) for study in studies]
    kinds = {captions.interval_name(study, interval) for study in studies}
    shared = len(kinds) == 1 and all(len(study.manifest.seeds) > 1 for study in studies)
    columns, notes = [], []
    for study, name in zip(studies, names, strict=True):
        if names.count(name) > 1:
            name = f"{name}, {study.store.folder.name}"
        point = main_point(study)
        column = study.at(point)
        columns.append((name, column))
        notes.append(
            f"{name}: {captions.task_name(study).lower()}, {captions.place(point)}. "
            f"{captions.sample(study) + '.' if shared else captions.uncertainty(study, interval)} "
            f"{captions.budget(study, list(column.values()))}"
        )
    opening = f"Mean ± {kinds.pop()}, conditional on the test classes." if shared else ""
    return _table(
        "data sets", "Test accuracy (%) by data set", [opening, " ".join(notes)], columns, interval
    )


def accuracy_entry(result: Result, interval: Interval) -> Entry:
    """A cell's mean and interval, with the count of its seeds if it lacks any."""
    if result.estimate is None:
        reasons = set(result.missing.values())
        return Entry(reasons.pop() if len(reasons) == 1 else "no result")
    text = f"{result.estimate.mean:.1f}{captions.plus_minus(result.half_width(interval))}"
    planned = len(result.study.manifest.seeds)
    return Entry(text, suffix=f" ({len(result.trials)}/{planned})" if result.missing else "")


def caveats(results: Sequence[Result], interval: Interval) -> list[str]:
    """What a reader must know of the unusual entries among `results`."""
    notes = []
    partial = [result for result in results if result.missing and result.trials]
    if partial:
        lone = interval == "seeds" and any(len(result.trials) == 1 for result in partial)
        notes.append("(k/n): only k of n seeds" + ("; one gives no interval." if lone else "."))
    if any(result.half_width(interval) == 0 for result in results):
        notes.append(f"± 0.0: no variation over {interval}, so the interval is uninformative.")
    return notes + captions.missing_seeds(results)


def _table(
    name: str,
    title: str,
    notes: list[str],
    columns: Sequence[tuple[str, Column]],
    interval: Interval,
) -> Table:
    results = list(dict.fromkeys(result for _, column in columns for result in column.values()))
    ranks = [leaders(column.values()) for _, column in columns]
    owners = {result.method: result.study for result in results}
    order = dict.fromkeys(m for study in owners.values() for m in study.manifest.methods)
    blocks: dict[str, list[list[Entry]]] = {"no": [], "yes": []}
    for method in filter(owners.__contains__, order):
        language = captions.language_at_test(owners[method], method)
        row = [Entry(owners[method].label(method)), Entry(language)]
        for (_, column), (best, close) in zip(columns, ranks, strict=True):
            if (result := column.get(method)) is None:
                row.append(Entry("–"))
                continue
            entry = accuracy_entry(result, interval)
            suffix = entry.suffix + "†" * (result.cell.inherited and bool(result.trials))
            rank: Rank = "best" if result in best else "close" if result in close else ""
            row.append(Entry(entry.text, rank, suffix))
        blocks[language].append(row)
    if inherited := captions.inheritance([result for result in results if result.trials]):
        notes = [*notes, inherited]
    return Table(
        name,
        title,
        notes + caveats(results, interval),
        ["Method", "Language at test", *(heading for heading, _ in columns)],
        "ll" + "r" * len(columns),
        [block for block in blocks.values() if block],
        stub=2,
        ranking=_ranking(results) if any(best for best, _ in ranks) else "",
    )


def _ranking(results: Sequence[Result]) -> str:
    seeds = {len(result.study.manifest.seeds) for result in results}
    at = captions.count(min(seeds), "seed") if len(seeds) == 1 else "that many seeds"
    test = "paired t-test, Holm-corrected in the column, 5% level"
    if seeds == {1}:
        test = "no test is possible"
    scope = "" if all(result.complete for result in results) else " among cells with every seed"
    return (
        f"{{best}}: the column's highest mean{scope}. "
        f"{{close}}: not distinguished from it at {at} ({test})."
    )
