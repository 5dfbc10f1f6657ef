"""Choosing a search's next trial from a fixed prefix of its earlier ones.

Nothing here keeps state, so a search comes out the same at any concurrency and after any stop.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from analysis.records import Trial
from study.file.space import Range, Space
from trainables.cache import digest

OPENING = 4
"""After the defaults, this many trials spread over the space without looking at results."""
PRUNING_PEERS = 3
BEST_SEEN, LATEST_SEEN = 25, 75
"""TPE models the best and the latest trials, so that a long search does not slow down."""


def visible(index: int, lag: int, opening: bool = True) -> int:
    """How many of its search's first trials decide trial `index`."""
    return 0 if opening and index <= OPENING else max(0, index - lag + 1)


def suggest(
    space: Space, index: int, history: Sequence[Trial], opening: bool = True
) -> dict[str, Any]:
    """Trial `index`'s settings. Without the fixed `opening`, Optuna chooses all but the first."""
    if index == 0:
        return space.start
    if opening and index <= OPENING:
        return space.with_values(
            {n: _spread(n, bounds, index - 1) for n, bounds in space.ranges.items()}
        )
    return space.with_values(_ask_optuna(space, index, history))


def thresholds(history: Sequence[Trial], steps: int) -> dict[int, float]:
    """Optuna's median rule, sparing the first third of training, where slow starters lag."""
    seen = defaultdict(list)
    for trial in history[-(BEST_SEEN + LATEST_SEEN) :]:
        for point in trial.curve if trial.status == "complete" else ():
            seen[point.step].append(point.val_accuracy)
    return {
        step: statistics.median(values)
        for step, values in seen.items()
        if len(values) >= PRUNING_PEERS and 3 * step >= steps
    }


def winner(trials: Sequence[Trial]) -> Trial | None:
    """The earliest complete trial with the best validation accuracy."""
    return max((t for t in trials if t.status == "complete"), key=_score, default=None)


def _score(trial: Trial) -> float:
    return trial.best.val_accuracy if trial.best else 0.0


def _spread(name: str, bounds: Range, position: int) -> Any:
    """A Latin hypercube: the opening visits each quarter of a range, and each of a few choices."""
    quarter = sorted(range(OPENING), key=lambda rank: digest(name, rank))[position]
    share = (quarter + 0.5) / OPENING
    if "choices" in bounds:
        return bounds["choices"][int(share * len(bounds["choices"]))]
    low, high = bounds["low"], bounds["high"]
    value = (
        low * math.exp(share * math.log(high / low))
        if bounds["log"]
        else low + share * (high - low)
    )
    return _rounded(value, bounds)


def _rounded(value: float, bounds: Range) -> float:
    """Three digits: short enough to print in a paper exactly as it was run."""
    short = round(value) if isinstance(bounds["low"], int) else float(f"{value:.3g}")
    return min(max(short, bounds["low"]), bounds["high"])


def _ask_optuna(space: Space, index: int, history: Sequence[Trial]) -> dict[str, Any]:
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

    sampler = optuna.samplers.TPESampler(seed=index, n_startup_trials=2, constant_liar=False)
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
