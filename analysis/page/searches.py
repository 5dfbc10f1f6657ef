"""Every search, a row per trial."""

from statistics import fmean

from analysis.measures.searches import PlacedSearch, placed_searches, rerun_scores
from analysis.render.layout import Table, TableEntry
from analysis.stats.results import DETAILED_RUNS, Study
from analysis.wording.phrases import count, setting
from analysis.wording.searches import search_name


def search_tables(study: Study) -> dict[str, list[Table]]:
    """By the method's label."""
    tables: dict[str, list[Table]] = {}
    for placed in placed_searches(study, DETAILED_RUNS):
        if study.search_trials(placed.search):
            tables.setdefault(study.label(placed.search.method), []).append(_table(study, placed))
    return tables


def _table(study: Study, placed: PlacedSearch) -> Table:
    search, rows = placed.search, []
    for number, trial in study.search_trials(search):
        reruns, won = rerun_scores(study, search, trial.key), trial.key == search.winner
        scores = [trial.score, *[fmean(reruns) if reruns else None] * bool(search.finalists)]
        status = trial.status + f" at {trial.steps}" * (trial.status == "pruned")
        status = "finalist" if trial.key in search.finalists else status
        texts = [str(number), "winner" if won else status]
        texts += ["–" if each is None else f"{each:.1f}" for each in scores]
        texts += [setting(trial.settings.get(name)) for name in search.space]
        rows.append([TableEntry(text, "best" if won else "") for text in texts])
    header = ["Trial", "Status", "Score", *["Reruns"] * bool(search.finalists), *search.space]
    title = f"{search_name(study, placed)}: {count(len(rows), 'trial')}"
    return Table(title, title, [], header, "ll" + "r" * len(header[2:]), [rows])
