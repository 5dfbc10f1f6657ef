"""Running a study's trials one by one in this process, with no Ray and no MLflow."""

from study.lifecycle import open_study
from study.run import parse_arguments
from study.worker import carry_out


def run_in_process(space, out, *sets):
    flags = ["--space", str(space), "--out", str(out), *(f"--set={own}" for own in sets)]
    driver = open_study(parse_arguments(flags), lambda *progress: None)
    driver.prepare()
    while taken := driver.next_order():
        job, order = taken
        for event in carry_out(order, gpus=[]):
            driver.receive(job, event)
    driver.save_manifest()
    return driver
