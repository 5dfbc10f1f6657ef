"""How results vary: by source of variance, and seed by seed."""

from collections.abc import Sequence

from analysis.measures.variance import SOURCES, variance_components
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import DETAILED_RUNS, Result, Study
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import capitalised, condition, data_names, place
from analysis.wording.protocols import measure_name, protocol_words


def variance_table(study: Study) -> Table | None:
    """At the headline, on each data set."""
    datasets = study.values["dataset"]
    columns = [column.values() for column in study.by_dataset(study.headline).values()]
    components = {
        r: found for column in columns for r in column if (found := variance_components(r))
    }
    if not components:
        return None
    results = list(components)
    sources = [name for name in SOURCES if any(name in found for found in components.values())]
    words, fixed = protocol_words(results[0]), results[0].card.fixed_tasks
    tests = f"test {words.fixed_item}s" if fixed else "episodes"
    names = {"splits": "class splits", "seeds": "seeds", "episodes": tests}
    several = len(datasets) > 1

    def row(result: Result) -> list[TableEntry]:
        found = {n: f"{sd:.2f} ({share:.0%})" for n, (sd, share) in components[result].items()}
        stub = *[data_names([result])] * several, result.label + entries.leak_mark([result])
        return plain_row(*stub, *(found.get(source, "–") for source in sources))

    caption = [
        "Each source's standard deviation in points and, in brackets, its share of the mean's "
        f"variance, over {notes.sample(results)}."
    ]
    return Table(
        f"{study.name} variance",
        f"Sources of variance: {condition(results)}",
        caption + notes.inputs(results),
        [*["Data set"] * several, "Method", *(capitalised(names[source]) for source in sources)],
        "l" * (1 + several) + "r" * len(sources),
        [block for column in columns if (block := [row(r) for r in column if r in components])],
        stub=1 + several,
        latex=entries.latex_labels(results),
    )


def seeds_table(results: Sequence[Result]) -> Table:
    """Of one study: a row per result, and a column per run."""
    study = results[0].study
    runs = sorted({run for result in results for run in result.runs})[:DETAILED_RUNS]
    several, seeds = study.class_splits > 1, len(study.manifest.seeds) > 1
    blocks: dict[str, list[list[TableEntry]]] = {}
    for result in results:
        scores = {run: f"{score:.1f}" for run, score in result.accuracy.items()} | result.missing
        row = plain_row(place(study, result.axes), *(scores.get(run, "–") for run in runs))
        name = TableEntry(result.label, suffix=entries.leak_mark([result]))
        blocks.setdefault(result.method, []).append([name, *row])
    names = [
        [f"split {run.class_split}"] * several + [f"seed {run.seed}"] * (seeds or not several)
        for run in runs
    ]
    return Table(
        f"{study.name} seeds",
        f"Each run's {measure_name(results)} (%): {data_names(results)}",
        [f"Up to {DETAILED_RUNS} runs of {notes.sample(results)}.", *notes.inputs(results)],
        ["Method", "Cell", *(capitalised(", ".join(name)) for name in names)],
        "ll" + "r" * len(runs),
        list(blocks.values()),
        stub=2,
        latex=entries.latex_labels(results),
    )
