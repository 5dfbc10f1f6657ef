"""The estimate of time left, on made-up durations whose true sum is known."""

from dataclasses import replace

import pytest

from study.executors.worker import execute
from study.progress.forecast import Forecast
from tests.study.in_process import open_in_process
from tests.study.small_studies import features_study

LOADING = 20
"""Seconds that a worker's first trial spends on imports."""


@pytest.mark.parametrize("seconds", [(100, 1), (1, 100), (2, 2)], ids=str)
@pytest.mark.parametrize(("search", "test_episodes"), [(0, 4), (5, 4), (5, 200)])
def test_every_estimate_is_within_a_factor_of_two(tmp_path, seconds, search, test_episodes):
    by_method = dict(zip(("mine", "simpleshot"), seconds, strict=True))
    space = features_study(
        tmp_path,
        protocol="episodes",
        episodes={"ways": 2, "queries": 1, "val": 4, "test": test_episodes},
        search={"trials": search, "finalists": 1},
        seeds=5,
        methods={"mine": {"source": "mine.py:Mine"}, "simpleshot": {}},
    )
    driver = open_in_process(space, tmp_path / "out")
    forecast = Forecast(driver.schedule, driver.config, slots=1)
    durations, estimates = [], []

    def carry(driver, batch, requests):
        (job,) = batch.jobs
        episodes = 4 + test_episodes * (job.kind == "seed")
        durations.append(by_method[job.cell.entry.name] * episodes / 4 + LOADING * (not durations))
        ((report,),) = execute(requests, gpus=[])
        outcome = replace(report.outcome, seconds=durations[-1])
        driver.receive(batch, [replace(report, outcome=outcome)])
        forecast.record(job, driver.schedule.results[job.key])
        estimates.append(forecast.seconds_left())

    driver.prepare()
    while taken := driver.next_batch(idle=1000):
        carry(driver, *taken)
    ratios = [left / sum(durations[n + 1 :]) for n, left in enumerate(estimates) if left]
    assert estimates[0] is None and len(ratios) >= 3
    assert all(0.5 <= ratio <= 2 for ratio in ratios), ratios
