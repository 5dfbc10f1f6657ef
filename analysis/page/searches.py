"""Every search, a row per trial."""

from dataclasses import dataclass
from statistics import fmean

from analysis.measures.searches import PlacedSearch, placed_searches, rerun_scores, score
from analysis.stats.results import Study
from analysis.wording.phrases import count, setting
from analysis.wording.searches import search_name


@dataclass(frozen=True)
class SearchView:
    title: str
    header: list[str]
    rows: list[list[str]]
    winner: int | None
    """Its row."""


def search_views(study: Study) -> dict[str, list[SearchView]]:
    """By the method's label."""
    views: dict[str, list[SearchView]] = {}
    for placed in placed_searches(study):
        if study.search_trials(placed.search):
            views.setdefault(study.label(placed.search.method), []).append(_view(study, placed))
    return views


def _view(study: Study, placed: PlacedSearch) -> SearchView:
    search, winner = placed.search, study.winner(placed.search)
    trials, finals = study.search_trials(search), bool(search.finalists)
    rows = []
    for number, trial in trials:
        reruns = rerun_scores(study, search, trial.key)
        scores = [score(trial), *[fmean(reruns) if reruns else None] * finals]
        stopped = f" at {trial.curve[-1].step}" if trial.status == "pruned" and trial.curve else ""
        rows.append(
            [
                str(number),
                "winner" if trial is winner else trial.status + stopped,
                *("–" if each is None else f"{each:.1f}" for each in scores),
                *(setting(trial.settings.get(name)) for name in search.space),
            ]
        )
    return SearchView(
        f"{search_name(study, placed)}: {count(len(trials), 'trial')}",
        ["Trial", "Status", "Val.", *["Reruns"] * finals, *search.space],
        rows,
        next((row for row, (_, trial) in enumerate(trials) if trial is winner), None),
    )
