"""The estimate of time, on made-up timings and durations whose true sum is known."""

from dataclasses import replace

import pytest

from study.executors.worker import execute
from study.progress.forecast import MACHINERY_SECONDS, Forecast, timed_as
from study.run import carry_out, parse_arguments
from tests.study.in_process import open_in_process
from tests.study.small_studies import features_study
from trainables.training.timing import Timing

EPISODES = {"protocol": "episodes", "episodes": {"ways": 2, "queries": 1, "val": 4, "test": 50}}


def test_a_seed_is_its_steps_its_validations_and_its_test_worked_by_hand(tmp_path):
    keys = {"train": {"steps": 10, "eval_every": 4}, "search": {"trials": 0}, "seeds": 3}
    space = features_study(tmp_path, methods=["protonet"], **EPISODES, **keys)
    driver = open_in_process(space, tmp_path / "out")
    timings = {timed_as(driver.plan.cells[0]): Timing(build=7, step=2, episode=0.5, image=0.1)}
    validation, test = 4 * 0.5 + 4 * 6 * 0.1, 50 * 0.5 + 60 * 0.1  # The test split has 60 images.
    seed = 7 + 10 * 2 + 4 * validation + test + MACHINERY_SECONDS
    forecast = Forecast(driver.config, timings, slots=2)
    assert forecast.stages(driver.schedule, driver.schedule.searches) == pytest.approx(
        (0, 3 * seed / 2)
    )


@pytest.mark.parametrize("slower", [(1, 1), (20, 0.1)], ids=str)
def test_there_is_one_from_the_start_and_finished_trials_correct_it(tmp_path, slower):
    methods = {"mine": {"source": "mine.py:Mine"}, "simpleshot": {}}
    search = {"trials": 4, "finalists": 1}
    space = features_study(tmp_path, methods=methods, search=search, seeds=5, **EPISODES)
    driver, slower = (
        open_in_process(space, tmp_path / "out"),
        dict(zip(methods, slower, strict=True)),
    )
    timings = {timed_as(cell): Timing(episode=10) for cell in driver.plan.cells}
    forecast = Forecast(driver.config, timings, slots=1)
    durations, estimates = [], [forecast.seconds_left(driver.schedule)]
    while taken := driver.next_batch(idle=1000):
        (job,), ((report,),) = taken[0].jobs, execute(taken[1], gpus=[])
        durations.append(slower[job.cell.entry.name] * 10 * (4 + 50 * (job.kind == "seed")))
        outcome = replace(report.outcome, seconds=durations[-1])
        driver.receive(taken[0], [replace(report, outcome=outcome)])
        forecast.record(job, driver.schedule.results[job.key])
        estimates.append(forecast.seconds_left(driver.schedule))
    assert estimates[0] == pytest.approx(2 * (4 * 40 + 5 * 540), rel=0.01)
    for done in range(3, len(durations)):
        assert estimates[done] == pytest.approx(sum(durations[done:]), rel=0.25)


def test_a_dry_run_gives_each_stage_and_for_a_question_a_round_and_the_cap(tmp_path, capsys):
    keys = {
        "methods": ["simpleshot", "logistic"],
        "decide": {"compare": ["simpleshot", "logistic"]},
    }
    space = features_study(tmp_path, **EPISODES, **keys)
    assert (
        carry_out(parse_arguments([f"--space={space}", f"--out={tmp_path}/out", "--dry-run"]))[1]
        == 0
    )
    *_, plan, first, further = capsys.readouterr().out.splitlines()
    assert "until its 1 comparison(s) are decided. At the cap of 40: 80 cells" in plan
    assert (
        first.startswith("Its next look takes about") and "searches" in first and "seeds" in first
    )
    assert "Each further round takes about" in further and "the cap of 40" in further
    assert not (tmp_path / "out").exists()
