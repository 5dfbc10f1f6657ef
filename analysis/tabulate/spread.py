"""How results vary: by source of variance, and seed by seed."""

from collections.abc import Sequence

from analysis.measures.variance import SOURCES, variance_components
from analysis.render.layout import Table, TableEntry, plain_row
from analysis.stats.results import Result, Study
from analysis.tabulate import entries
from analysis.wording import notes
from analysis.wording.phrases import capitalised, data_names, listing, place, where
from analysis.wording.protocols import protocol_words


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
    keys = {"splits": "class_splits", "seeds": "seeds", "episodes": "episodes.test"}
    keys["episodes"] = tests if fixed else keys["episodes"]
    several = len(datasets) > 1

    def row(result: Result) -> list[TableEntry]:
        found = components[result]
        return [
            *plain_row(*[data_names([result])] * several),
            TableEntry(result.label, suffix=entries.leak_mark([result])),
            *plain_row(
                *(
                    f"{found[s].sd:.2f} ({found[s].share:.0%})" if s in found else "–"
                    for s in sources
                )
            ),
        ]

    advice = listing((keys[source] for source in sources), "or")
    caption = [
        "Each source's standard deviation in points and, in brackets, its share of the variance "
        f"of the mean; {notes.sample(results)}.",
        f"To narrow an interval, add what has the largest share: {advice}. "
        "Few samples make these estimates rough.",
    ]
    if "splits" in sources:
        alone = "" if "seeds" in sources else " and, with one seed, that of training"
        caption.append(
            f"The class splits' part holds their searches' luck{alone}. More class splits shrink "
            "every part."
        )
    point = {**study.headline, "dataset": None if several else datasets[0]}
    return Table(
        f"{study.store.folder.name} variance",
        f"Sources of variance: {where(study, point)}",
        caption + notes.inputs(results),
        [*["Data set"] * several, "Method", *(capitalised(names[source]) for source in sources)],
        "l" * (1 + several) + "r" * len(sources),
        [block for column in columns if (block := [row(r) for r in column if r in components])],
        stub=1 + several,
        latex=entries.latex_labels(results),
    )


def seeds_table(results: Sequence[Result]) -> Table:
    """Of one study: a row per stored cell, and a column per seed."""
    study = results[0].study
    seeds = study.manifest.seeds
    blocks: dict[str, list[list[TableEntry]]] = {}
    for result in results:
        for number in result.cells:
            runs = [run for run in result.runs if run.class_split == number]
            scores = (result.missing.get(run) or f"{result.accuracy[run]:.1f}" for run in runs)
            point = {**result.axes, "class_split": number if study.class_splits > 1 else None}
            name = TableEntry(result.label, suffix=entries.leak_mark([result]))
            blocks.setdefault(result.method, []).append(
                [name, *plain_row(place(study, point), *scores)]
            )
    return Table(
        f"{study.store.folder.name} seeds",
        f"Each seed's test accuracy (%): {data_names(results)}",
        [f"{capitalised(notes.sample(results))}.", *notes.inputs(results)],
        ["Method", "Cell", *(f"Seed {seed}" for seed in seeds)],
        "ll" + "r" * len(seeds),
        list(blocks.values()),
        stub=2,
        latex=entries.latex_labels(results),
    )
