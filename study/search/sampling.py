"""Choosing a search's next trial from a fixed prefix of its earlier ones.

Nothing here keeps state, so a search comes out the same at any concurrency and after any stop.
"""

from collections.abc import Sequence
from typing import Any

from analysis.records.trial import Trial
from study.file.space import Range, Space

BEST_SEEN, LATEST_SEEN = 25, 75
"""TPE models the best and the latest trials, so that a long search does not slow down."""


def suggest(space: Space, index: int, history: Sequence[Trial], sample: int = 0) -> dict[str, Any]:
    """Trial `index`'s settings: the defaults first, and then Optuna's, anew in each sample."""
    seed = index + 1_000_000 * sample
    return space.with_values(_ask_optuna(space, seed % 2**32, history)) if index else space.start


def _score(trial: Trial) -> float:
    return trial.best.val_accuracy if trial.best else 0.0


def _rounded(value: float, bounds: Range) -> float:
    """Three digits: short enough to print in a paper exactly as it was run."""
    short = round(value) if isinstance(bounds["low"], int) else float(f"{value:.3g}")
    return min(max(short, bounds["low"]), bounds["high"])


def _ask_optuna(space: Space, seed: int, history: Sequence[Trial]) -> dict[str, Any]:
    import optuna  # Not at the top: a finished study never needs it.
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, optuna.distributions.BaseDistribution] = {}
    for name, bounds in space.ranges.items():
        if "choices" in bounds:
            distributions[name] = CategoricalDistribution(bounds["choices"])
        else:
            kind = IntDistribution if isinstance(bounds["low"], int) else FloatDistribution
            distributions[name] = kind(bounds["low"], bounds["high"], log=bounds["log"])

    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=2, constant_liar=False)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    results = [trial for trial in history if trial.status != "crashed"]
    older = sorted(results[:-LATEST_SEEN], key=_score, reverse=True)[:BEST_SEEN]
    for trial in [*older, *results[-LATEST_SEEN:]]:
        # A diverged trial scores 0, which steers the search away from it.
        state = optuna.trial.TrialState["PRUNED" if trial.status == "pruned" else "COMPLETE"]
        study.add_trial(
            optuna.trial.create_trial(
                state=state,
                value=_score(trial),
                params={name: trial.settings[name] for name in distributions},
                distributions=distributions,
                intermediate_values={trial.curve[-1].step: _score(trial)} if trial.curve else {},
            )
        )
    return {
        name: value if "choices" in space.ranges[name] else _rounded(value, space.ranges[name])
        for name, value in study.ask(distributions).params.items()
    }
