"""Running a study's trials one by one in this process, with no Ray and no MLflow."""

from study.execution.lifecycle import open_study
from study.execution.worker import execute
from study.run import parse_arguments


def open_in_process(space, out, *sets):
    """The driver of a study that is checked and planned, as for `--dry-run`."""
    flags = [
        "--space",
        str(space),
        "--out",
        str(out),
        *(f"--set={assignment}" for assignment in sets),
    ]
    return open_study(parse_arguments(flags), lambda *progress: None)


def deliver(driver, job, request):
    for event in execute(request, gpus=[]):
        driver.receive(job, event)


def finish(driver, run=deliver):
    """Run what is missing, each trial by `run`. Returns the jobs that ran."""
    driver.prepare()
    ran = []
    while taken := driver.next_request():
        ran.append(taken[0])
        run(driver, *taken)
    driver.save_manifest()
    return ran


def run_in_process(space, out, *sets):
    driver = open_in_process(space, out, *sets)
    finish(driver)
    return driver
