"""Own methods that exit, crash their process, hang, or let queries see each other."""

import pytest

from study.executors.tune.isolation import execute_in_child
from study.executors.tune.watchdog import Watchdog
from study.progress.display import Display
from study.progress.forecast import Forecast
from tests.study.in_process import finish, open_in_process, run_in_process
from tests.study.small_studies import FAULTY_LINE, features_study

WHERE = f"(mine.py, line {FAULTY_LINE})"


def first_request(folder, line="pass"):
    driver = open_in_process(features_study(folder, line), folder / "out", "search.trials=0")
    driver.prepare()
    batch, (request,) = driver.next_batch()
    return driver, batch, request


def test_sys_exit_is_a_crash_with_its_line(tmp_path):
    space = features_study(tmp_path, "sys.exit('no licence')")
    driver = run_in_process(space, tmp_path / "out", "search.trials=0")
    reasons = {trial.reason for trial in driver.schedule.results.values()}
    assert reasons == {f"SystemExit: it called sys.exit('no licence') {WHERE}"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("os._exit(7)", "ended itself with exit code 7, as os._exit does"),
        ("ctypes.string_at(0)", f"crashed with SIGSEGV: Segmentation fault {WHERE}"),
    ],
)
def test_a_trial_that_lost_its_worker_runs_where_the_cause_can_be_seen(tmp_path, line, cause):
    driver, batch, request = first_request(tmp_path, line)
    assert not request.isolated
    driver.lost(batch, "the actor died")
    again, (request,) = driver.next_batch()
    assert again.jobs == batch.jobs and request.isolated
    driver.receive(again, *execute_in_child([request], gpus=[]))
    assert driver.store.crash(batch.jobs[0].key).reason == f"its process {cause}"


@pytest.mark.slow
def test_a_kill_from_outside_is_still_a_lost_worker(tmp_path):
    _, _, request = first_request(tmp_path, "os.kill(os.getpid(), signal.SIGKILL)")
    with pytest.raises(RuntimeError, match="killed by SIGKILL"):
        next(execute_in_child([request], gpus=[]))


def test_a_silent_trial_is_named_at_growing_intervals(tmp_path, caplog):
    driver, batch, _ = first_request(tmp_path)
    (job,) = batch.jobs
    now = 0
    watchdog = Watchdog(None, lambda: now)
    watchdog.started(job)
    for now in range(0, 1000, 10):  # noqa: B007
        assert watchdog.check() == []
    advice = "`train.time_limit: SECONDS` ends trials that hang."
    assert caplog.messages == [
        f"mine 2-shot, seed 0 has reported nothing for {silence}. {advice}"
        for silence in ("0:01:00", "0:05:00")
    ]

    # It was only slow, so the like of it is no news.
    watchdog.heard(job)
    watchdog.ended(job)
    watchdog.started(driver.next_batch()[0].jobs[0])
    now += 1000
    watchdog.check()
    assert len(caplog.messages) == 2


def test_the_time_limit_counts_from_the_start_whatever_is_reported(tmp_path):
    (job,) = first_request(tmp_path)[1].jobs
    now = 100
    watchdog = Watchdog(10, lambda: now)
    watchdog.started(job)
    now = 109
    watchdog.heard(job)
    assert watchdog.check() == []
    now = 111
    assert watchdog.check() == [job]


def test_a_leak_gets_one_warning_and_a_whole_search_one_line(tmp_path, capsys):
    space = features_study(tmp_path, "query = query - query.mean(1, keepdim=True)")
    driver = open_in_process(space, tmp_path / "out")
    with Display() as display:
        display.begin(driver, Forecast(driver.config, {}, slots=1), local=False)
        driver.observers = [display]
        finish(driver)
    lines = capsys.readouterr().err.splitlines()
    (warning,) = (line for line in lines if line.startswith("Warning"))
    assert "mine: a query's scores depend on the other queries" in warning
    assert len(lines) == 5 and ": complete, best validation" in lines[0]
