"""Every search, a row per trial."""

from dataclasses import dataclass
from statistics import fmean

from analysis.measures.searches import PlacedSearch, placed_searches, rerun_scores, score
from analysis.records import Trial
from analysis.render.spreadsheet import Row, as_csv
from analysis.stats.results import Study
from analysis.wording.phrases import count, setting
from analysis.wording.searches import search_name


@dataclass(frozen=True)
class Curve:
    points: str
    """Of an SVG polyline, 100 wide and 40 high."""
    caption: str


@dataclass(frozen=True)
class SearchView:
    title: str
    header: list[str]
    rows: list[list[str]]
    winner: int | None
    """Its row."""
    curve: Curve | None


def search_views(study: Study) -> dict[str, list[SearchView]]:
    """By the method's label."""
    views: dict[str, list[SearchView]] = {}
    for placed in placed_searches(study):
        if study.search_trials(placed.search):
            views.setdefault(study.label(placed.search.method), []).append(_view(study, placed))
    return views


def trials_csv(study: Study) -> str:
    rows: list[Row] = []
    for placed in placed_searches(study):
        name, search = search_name(study, placed), placed.search
        rows += [
            {
                "search": name,
                "trial": number,
                "status": trial.status,
                "winner": trial.key == search.winner,
                "val_accuracy": score(trial),
                **{f"setting_{key}": trial.settings.get(key) for key in search.space},
            }
            for number, trial in study.search_trials(search)
        ]
    return as_csv(rows)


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
        _curve(winner) if winner else None,
    )


def _curve(trial: Trial) -> Curve | None:
    if len(trial.curve) < 2:
        return None
    steps = [point.step for point in trial.curve]
    scores = [100 * point.val_accuracy for point in trial.curve]
    low, high = min(scores), max(scores)
    points = " ".join(
        f"{100 * (step - steps[0]) / (steps[-1] - steps[0] or 1):.0f},"
        f"{40 * (high - each) / (high - low or 1):.1f}"
        for step, each in zip(steps, scores, strict=True)
    )
    caption = (
        f"The winner's validation accuracy from step {steps[0]:,} to {steps[-1]:,}: it lies "
        f"between {low:.1f} and {high:.1f}, and ends at {scores[-1]:.1f}."
    )
    return Curve(points, caption)
