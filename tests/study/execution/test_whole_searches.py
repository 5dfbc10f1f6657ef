"""A search that one worker runs whole gives the trials that it would one by one."""

import random
from dataclasses import replace

import pytest

from study.execution.worker import execute
from tests.study.execution.small_studies import features_study
from tests.study.execution.test_schedule import results
from tests.study.in_process import deliver, finish, open_in_process, run_in_process

CRASH = "assert str(knob) != os.environ.get('CRASH_AT')"
METHODS = {"mine": {"source": "mine.py:Mine"}, "simpleshot": {}}
SEARCHES, SEARCH = 4, 9


def one_by_one(driver, job, request):
    deliver(driver, job, replace(request, rest=None))


@pytest.fixture(scope="module", params=[{"lag": 1}, {"lag": 3, "finalists": 3}], ids=str)
def reference(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    search = {"trials": SEARCH, **request.param}
    space = features_study(folder, CRASH, methods=METHODS, search=search)
    driver = open_in_process(space, folder / "out")
    assert len(finish(driver, one_by_one)) == SEARCHES * (SEARCH + 1)
    assert len({trial.best.val_accuracy for trial in driver.schedule.searches[0].finished}) > 2
    return space, driver


def test_it_takes_one_request_and_changes_no_trial(reference, tmp_path):
    space, expected = reference
    driver = open_in_process(space, tmp_path)
    assert len(finish(driver)) == 2 * SEARCHES
    assert results(driver) == results(expected)
    assert driver.manifest().searches == expected.manifest().searches


def test_it_can_report_early_or_be_stopped_between_any_two_trials(reference, tmp_path):
    space, expected = reference
    rng, stops = random.Random(0), 0

    class Stopper:
        def running(self, *state):
            pass

        def ended(self, job, trial):
            if rng.random() < 0.2:
                raise KeyboardInterrupt

    def sometimes_out_of_time(driver, job, request):
        rest = request.rest and replace(request.rest, seconds=rng.choice([0, 100]))
        deliver(driver, job, replace(request, rest=rest))

    while not (driver := open_in_process(space, tmp_path)).schedule.finished:
        driver.observers = [Stopper()]
        try:
            finish(driver, sometimes_out_of_time)
        except KeyboardInterrupt:
            stops += 1
    assert stops > 3 and results(driver) == results(expected)


@pytest.mark.parametrize("victim", [2, 6])
def test_a_crash_in_it_is_one_trials_and_the_next_run_undoes_it(
    reference, tmp_path, monkeypatch, victim
):
    space, expected = reference
    knob = expected.schedule.searches[0].finished[victim].settings["knob"]
    monkeypatch.setenv("CRASH_AT", str(knob))
    whole, apart = (open_in_process(space, tmp_path / name) for name in ("whole", "apart"))
    finish(whole)
    finish(apart, one_by_one)
    assert whole.schedule.searches[0].finished[victim].status == "crashed"
    assert results(whole) == results(apart)

    monkeypatch.delenv("CRASH_AT")
    assert results(run_in_process(space, tmp_path / "whole")) == results(expected)


@pytest.mark.parametrize("fault", ["lost", "timed_out"])
def test_only_the_trial_that_ends_its_worker_is_blamed(reference, tmp_path, fault):
    space, expected = reference
    culprit = expected.schedule.searches[0].keys[3]

    def carry(driver, job, request):
        reaches_it = request.rest and job.search is driver.schedule.searches[0] and job.number <= 3
        if not (reaches_it or job.key == culprit):
            assert not request.isolated
            return driver.receive(job, *execute(request, gpus=[]))
        return driver.lost(job, "killed") if fault == "lost" else driver.timed_out(job)

    driver = open_in_process(space, tmp_path, "train.time_limit=30")
    finish(driver, carry)
    failed = {key: trial.reason for key, trial in driver.schedule.results.items() if trial.failed}
    assert list(failed) == [culprit] and driver.schedule.complete
    assert ("killed" if fault == "lost" else "train.time_limit, 30 seconds") in failed[culprit]
