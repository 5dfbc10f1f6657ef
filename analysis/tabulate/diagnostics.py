"""Where a study went badly: its hardest test classes and its failed trials."""

from collections.abc import Iterator
from statistics import fmean, median

from analysis.render.layout import Entry, Table
from analysis.stats.results import Result, Study
from analysis.stats.sweeps import main_point
from analysis.tabulate import captions
from analysis.tabulate.settings import search_name

_HARDEST = 10


def class_accuracy(result: Result, seed: int) -> dict[tuple[str, str], list[float]]:
    """By split and class name, the accuracy (%) on the class's queries in each of its episodes."""
    study = result.study
    episodes = study.store.episodes(result.trials[seed].key)
    found: dict[tuple[str, str], list[float]] = {}
    for split in study.splits:
        names, own = study.card.splits[split].classes, episodes[split]
        for classes, scores in zip(own.classes, own.class_accuracy, strict=True):
            for position, score in zip(classes, scores, strict=True):
                found.setdefault((split, names[position]), []).append(100 * score)
    return found


def hardest_classes(study: Study) -> Iterator[Table]:
    point = main_point(study)
    results = [result for result in study.at(point).values() if result.trials]
    scores: dict[tuple[str, str], dict[Result, list[float]]] = {}
    for result in results:
        for seed in result.trials:
            for name, own in class_accuracy(result, seed).items():
                scores.setdefault(name, {}).setdefault(result, []).extend(own)
    one, many = ("Concept", "concepts") if study.card.binary else ("Class", "classes")
    for split in study.splits if results else []:
        found = {name: own for (where, name), own in scores.items() if where == split}
        met = {name: max(map(len, own.values())) for name, own in found.items()}
        means = {name: fmean(map(fmean, own.values())) for name, own in found.items()}
        # The lowest means would otherwise belong to whichever classes were met once or twice.
        enough = median(met.values()) / 2
        ranked = sorted((name for name in found if met[name] >= enough), key=means.__getitem__)
        rows = [
            [
                name,
                f"{met[name]:,}",
                f"{means[name]:.1f}",
                *(f"{fmean(found[name][r]):.1f}" if r in found[name] else "–" for r in results),
            ]
            for name in ranked[:_HARDEST]
        ]
        notes = [
            f"Accuracy (%) on each one's own queries, over the episodes of all finished seeds, "
            f"ranked by the mean over methods. Of {len(found):,} {many}, those met less than half "
            "as often as the median are left out.",
            "The lowest of many noisy means are too low: read this as a place to look.",
        ]
        yield Table(
            f"hardest {split}",
            f"Hardest {many} of split {split}: {captions.data_name(study)}, "
            f"{captions.place(point)}",
            notes + captions.missing_seeds(results),
            [one, "Episodes", "Mean", *(study.label(result.method) for result in results)],
            "lrr" + "r" * len(results),
            [[[Entry(text) for text in row] for row in rows]],
        )


def failed_trials(study: Study) -> Table | None:
    trials = [
        (search_name(study, search), f"search trial {number}", trial)
        for search in study.searches.values()
        for number, trial in study.search_trials(search)
    ]
    for result in study.results:
        keys = result.cell.trials
        found = ((seed, study.trial(keys[seed])) for seed in result.missing if seed in keys)
        name = captions.cell_name(result)
        trials += [(name, f"seed {seed}", trial) for seed, trial in found if trial]
    rows = [
        [Entry(text) for text in (name, which, trial.status, trial.key, trial.reason or "–")]
        for name, which, trial in trials
        if trial.status in ("diverged", "crashed")
    ]
    if not rows:
        return None
    return Table(
        "failed",
        f"Failed trials: {captions.data_name(study)}",
        ["A diverged trial is a result. A crashed one is tried again when the study is next run."],
        ["Cell", "Trial", "Status", "Key", "Reason"],
        "llllp",
        [rows],
    )
