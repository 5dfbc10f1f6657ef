"""Tables of test accuracy: along an axis, by test split, across studies, or as the user chose."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from analysis.measures.comparisons import leaders
from analysis.render.layout import Rank, Table, TableEntry, plain_row
from analysis.stats.axes import Axis, data_name
from analysis.stats.pivot import Key, Pivot, merged_axis
from analysis.stats.results import Result, Study, spelled
from analysis.stats.sweeps import Sweep
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import capitalised, listing, place, where
from analysis.wording.protocols import accuracy_name, task_name

_REPEATED = "A method that ignores the axis is repeated."


@dataclass(frozen=True)
class _Column:
    heading: str
    results: Mapping[Key, Result]
    """By row."""
    group: str = ""


def sweep_table(sweep: Sweep) -> Table:
    study, axis = sweep.study, sweep.axis
    return _by_method(
        f"{study.store.folder.name} {axis.name} {place(study, sweep.held)}",
        f"{accuracy_name(sweep.results)} (%) by {axis.title}: {where(study, sweep.held)}",
        [(axis.heading(value), column) for value, column in sweep.columns.items()],
        [_REPEATED] * bool(sweep.level),
    )


def split_tables(study: Study) -> list[Table]:
    """For each data set that has several test splits."""
    tables = []
    for dataset in study.values["dataset"]:
        point, splits = {**study.headline, "dataset": dataset}, study.test_splits[str(dataset)]
        if len(splits) < 2 or not (mean := study.at(point)):
            continue
        only = {**study.where, "dataset": {spelled(dataset)}}
        views = ((name, Study(study.store.folder, name, study.interval, only)) for name in splits)
        columns = [(name, view.at(point)) for name, view in views]
        table = _by_method(
            f"{study.store.folder.name} splits {place(study, {'dataset': dataset})}",
            f"{accuracy_name(list(mean.values()))} (%) by test split: {where(study, point)}",
            [*columns, ("Mean", mean)],
            described=list(mean.values()),
        )
        tables.append(table)
    return tables


def studies_table(studies: Sequence[Study]) -> Table:
    """The headline column of each study's data sets, side by side."""
    found = [
        (study, point, column)
        for study in studies
        for dataset in study.values["dataset"]
        if (column := study.at(point := {**study.headline, "dataset": dataset}))
    ]
    names = [data_name(study.manifest.cards[str(point["dataset"])]) for study, point, _ in found]
    columns, places = [], []
    for (study, point, column), name in zip(found, names, strict=True):
        heading = f"{name}, {study.store.folder.name}" if names.count(name) > 1 else name
        columns.append((heading, column))
        task = task_name(list(column.values()))
        places.append(f"{heading}: {task}, {where(study, {**point, 'dataset': None})}.")
    return _by_method("data sets", "test accuracy (%) by data set", columns, places)


def pivot_table(pivot: Pivot) -> Table:
    results = list(dict.fromkeys(pivot.results.values()))
    rows, axes = ([pivot.axis(name) for name in side] for side in (pivot.rows, pivot.columns))
    columns = []
    for key in pivot.keys(1):
        headings = [axis.heading(value) for axis, value in zip(axes, key, strict=True)]
        found = {row: result for (row, column), result in pivot.results.items() if column == key}
        *groups, heading = headings or ["Accuracy"]
        columns.append(_Column(heading, found, ", ".join(groups)))

    def held(results: Sequence[Result]) -> str:
        study, laid_out = results[0].study, (*pivot.rows, *pivot.columns)
        used = {name for r in results for name, at in r.axes.items() if at is not None}
        return where(study, {n: at for n, at in study.headline.items() if n in used - {*laid_out}})

    by_study = {r.study: held([s for s in results if s.study is r.study]) for r in results}
    shared = len(set(by_study.values())) == 1
    titles = [axis.title for axis in (*rows, *axes) if axis.name != "method"] or ["method"]
    title = f"{accuracy_name(results)} (%) by {listing(titles)}"
    remarks = [
        f"{s.store.folder.name}: {text}." for s, text in by_study.items() if not shared and text
    ]
    if len(results) < len(pivot.results):
        remarks.append(_REPEATED)
    return _table(
        " ".join([*pivot.rows, "by", *pivot.columns]),
        ": ".join(filter(None, [title, next(iter(by_study.values())) * shared])),
        rows,
        pivot.keys(0),
        columns,
        remarks,
    )


def _by_method(
    name: str,
    title: str,
    columns: Sequence[tuple[str, Mapping[str, Result]]],
    remarks: Sequence[str] = (),
    described: Sequence[Result] = (),
) -> Table:
    results = [result for _, column in columns for result in column.values()]
    axis = merged_axis([result.study for result in results], "method")
    rows: list[Key] = [(method,) for method in axis.ordered(r.method for r in results)]
    keyed = [_Column(text, {(m,): r for m, r in column.items()}) for text, column in columns]
    return _table(name, title, [axis], rows, keyed, remarks, described)


def _table(
    name: str,
    title: str,
    axes: Sequence[Axis],
    rows: Sequence[Key],
    columns: Sequence[_Column],
    remarks: Sequence[str],
    described: Sequence[Result] = (),
) -> Table:
    """The caption is about `described`, or else about every result."""
    results = list(dict.fromkeys(r for column in columns for r in column.results.values()))
    row_per_method = any(axis.name == "method" for axis in axes)
    ranks = _ranks(columns, row_per_method)
    balanced = entries.unbalanced(results)
    by_row = [[column.results[row] for column in columns if row in column.results] for row in rows]
    traits = entries.traits(by_row) if row_per_method else {}
    header = [*(axis.header for axis in axes), *traits]
    blocks: dict[tuple[Key, bool], list[list[TableEntry]]] = {}
    for row, found, *trait in zip(rows, by_row, *traits.values(), strict=True):
        line = plain_row(*map(Axis.heading, axes, row), *trait)
        for number, column in enumerate(columns):
            line.append(_entry(column.results.get(row), ranks.get((row, number), ""), balanced))
        task = tuple(value for axis, value in zip(axes, row, strict=True) if axis.changes_task)
        language = row_per_method and not task and any(r.language_at_test for r in found)
        blocks.setdefault((task, language), []).append(line)

    caption = [
        notes.uncertainty(described or results),
        *remarks,
        "In brackets: balanced accuracy." * balanced,
        notes.inheritance([result for result in results if result.trials]),
    ]
    grouped = any(column.group for column in columns)
    return Table(
        name,
        capitalised(title).removesuffix(": "),
        [*caption, *notes.inputs(results), *notes.failures(results)],
        [*header, *(column.heading for column in columns)],
        "l" * len(header) + "r" * len(columns),
        [blocks[key] for key in sorted(blocks, key=lambda key: key[1])],
        stub=len(header),
        groups=[""] * len(header) + [column.group for column in columns] if grouped else (),
        latex=entries.latex_labels(results),
    )


def _entry(result: Result | None, rank: Rank, balanced: bool) -> TableEntry:
    if result is None:
        return TableEntry("–")
    entry = entries.accuracy_entry(result, balanced)
    inherited = result.cell.inherited and bool(result.trials)
    return TableEntry(entry.text, rank, entry.suffix + "†" * inherited)


def _ranks(columns: Sequence[_Column], down: bool) -> dict[tuple[Key, int], Rank]:
    """Among the results of a column, or else of a row, that met the same task."""
    rivals: dict[Hashable, dict[tuple[Key, int], Result]] = {}
    for number, column in enumerate(columns):
        for row, result in column.results.items():
            task = [
                result.coordinates[name] for name in ("dataset", "encoder", "shots", "test_ways")
            ]
            line = number if down else row
            rivals.setdefault((line, result.test_identity, *task), {})[row, number] = result
    ranks: dict[tuple[Key, int], Rank] = {}
    for group in rivals.values():
        best, close = leaders(dict.fromkeys(group.values()))
        ranks |= {at: "best" for at, result in group.items() if result in best}
        ranks |= {at: "close" for at, result in group.items() if result in close}
    return ranks
