"""One run of a study, from its file to its tables."""

import contextlib
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from analysis.store import Store
from analysis.tables import summary
from study.command import COMPLETE, INCOMPLETE
from study.execution import cluster
from study.execution.display import Display
from study.execution.driver import Driver
from study.execution.summary import plan_text, version_changes
from study.file.config import parse_config
from study.file.reading import find_study_file, read_values
from study.tracking.mlflow_copy import already_copied, database_file, mean_test_accuracy
from study.tracking.tracker import Tracker, tracking_uri, without_password
from trainables.cache import digest
from trainables.encoders import OnProgress
from trainables.errors import InputError

SECONDS_FOR_MLFLOW_ON_STOP = 2.0


def run_study(arguments: Namespace) -> int:
    with Display() as display:
        driver = open_study(arguments, display.preparing)
        uri = tracking_uri(arguments.tracking_uri)
        if arguments.dry_run:
            print(plan_text(driver))
            return COMPLETE
        for sentence in driver.plan.skipped:
            display.say(sentence)
        with _locked(driver.store):
            driver.survey()  # Again: another run may have ended since the first look.
            for sentence in version_changes(driver):
                display.say(sentence)
            tracker = None if driver.schedule.finished else _run(driver, arguments, uri, display)
            driver.save_manifest()
            display.clear()
            print(summary(driver.store.folder), flush=True)
            _publish(driver, uri, tracker, display)
        display.say(_next_commands(driver.store.folder, uri))
    return COMPLETE if driver.schedule.complete else INCOMPLETE


def open_study(arguments: Namespace, progress: OnProgress) -> Driver:
    path = find_study_file(arguments.space)
    try:
        config = parse_config(read_values(path, arguments.set, arguments.data))
        slug = re.sub(r"\W+", "-", config.name.lower()).strip("-")[:60] or digest(config.name)
        store = Store(arguments.out or Path("runs", slug))
        driver = Driver(config, store, _command(arguments), progress)
        driver.survey()
    except InputError as error:
        raise InputError(f"{arguments.space}: {error}") from None
    return driver


def _command(arguments: Namespace) -> str:
    """The command without the flags that change no result."""
    words = ["python", "-m", "study.run", "--space", arguments.space]
    flags = {"--data": arguments.data, "--out": [arguments.out], "--set": arguments.set}
    for flag, values in flags.items():
        words += [word for value in values if value for word in (flag, str(value))]
    return shlex.join(words)


@contextlib.contextmanager
def _locked(store: Store) -> Iterator[None]:
    store.scratch.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(store.scratch / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is using {store.folder}. Wait for it, stop it, or give another --out."
        ) from None
    with held:
        yield


def _run(driver: Driver, arguments: Namespace, uri: str, display: Display) -> Tracker:
    if arguments.address:
        cluster.check_address(arguments.address)
    else:
        cluster.check_local(driver.config.resources)
    driver.prepare()
    driver.save_manifest()
    schedule = driver.schedule
    with cluster.connected(arguments.address, driver.store.folder) as temp:
        import ray

        from study.execution.tuner import run_trials

        placement = cluster.place(driver.config.resources, ray.nodes(), arguments.max_concurrent)
        display.say(
            f"Running {schedule.total - len(schedule.results)} of {schedule.total} trials, "
            f"{placement.slots} at a time on {'GPU' if placement.request['gpu'] else 'CPU'}, "
            f"into {driver.store.folder}"
        )
        tracker = _start_tracker(driver, uri)
        display.begin(schedule, driver.config.train.steps)
        driver.observers = [display, tracker]
        try:
            run_trials(driver, placement, temp, shared_disk=not arguments.address)
        except BaseException:
            tracker.stopped()
            with contextlib.suppress(OSError):
                driver.save_manifest()
            tracker.wait(SECONDS_FOR_MLFLOW_ON_STOP)
            raise
    return tracker


def _start_tracker(driver: Driver, uri: str) -> Tracker:
    tracker = Tracker(uri, driver.config.name, driver.store.folder)
    for key, trial in driver.schedule.results.items():
        tracker.ended(driver.schedule.jobs[key], trial)
    return tracker


def _publish(driver: Driver, uri: str, tracker: Tracker | None, display: Display) -> None:
    """Write the report and finish MLflow's copy, unless they already show these results."""
    store, results, manifest = driver.store, driver.schedule.results, driver.manifest()
    mark = digest(manifest.model_dump(), {key: trial.started for key, trial in results.items()})
    report, reported = store.folder / "report.html", store.scratch / "reported"
    fresh = report.exists() and reported.exists() and reported.read_text() == mark
    if fresh and already_copied(uri, mark):
        return
    tracker = tracker or _start_tracker(driver, uri)
    tracker.stopped()
    for cell, stored in zip(driver.plan.cells, manifest.cells, strict=True):
        tested = [results[key] for key in stored.trials.values() if results[key].test]
        if tested:
            tracker.cell_ended(cell, [mean_test_accuracy(trial) for trial in tested])
    if not fresh:
        from analysis.report import write_report

        display.say("Writing the report")
        report = write_report(store.folder)
        reported.write_text(mark)
    tracker.reported(report, mark)
    tracker.wait()


def _next_commands(folder: Path, uri: str) -> str:
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    quoted = shlex.quote(str(shown))
    if database_file(uri) == Path.cwd() / "mlflow.db":
        tracking = "mlflow ui"
    elif uri.startswith("http"):
        tracking = f"# MLflow is at {without_password(uri)}"
    else:
        tracking = f"mlflow ui --backend-store-uri {shlex.quote(without_password(uri))}"
    return (
        f"\nThe report is {shown / 'report.html'}. Next:\n"
        f"  python -m analysis.tables {quoted} --format latex\n"
        f"  python -m analysis.figures {quoted}\n"
        f"  {tracking}"
    )
