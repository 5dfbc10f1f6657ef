"""One run of a study, from its file to its tables."""

import contextlib
import logging
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from analysis.exports import answer
from analysis.store import Store
from analysis.tables import summary
from study.command import COMPLETE, INCOMPLETE
from study.execution import cluster, encoding
from study.execution.display import Display
from study.execution.driver import Driver
from study.execution.summary import plan_text, version_changes
from study.file.config import parse_config
from study.file.reading import as_released, find_study_file, read_values
from study.tracking.location import browse_command, tracking_uri
from study.tracking.publishing import publish, start_tracker
from study.tracking.tracker import Tracker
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
            _check_name(driver, arguments)
            if not driver.schedule.finished:
                _check_resources(driver, arguments.address)
                driver.fetch_encoders()  # What arrives decides which trials are finished.
            for sentence in version_changes(driver):
                display.say(sentence)
            tracker = None if driver.schedule.finished else _run(driver, arguments, uri, display)
            driver.save_manifest()
            display.clear()
            print(summary(driver.store.folder), flush=True)
            paragraphs = answer(driver.store.folder)
            publish(driver, uri, tracker, paragraphs, display.say)
        display.say(_next_commands(driver.store.folder, uri))
        for paragraph in paragraphs:
            print(f"\n{paragraph}")
    return COMPLETE if driver.schedule.complete else INCOMPLETE


def open_study(arguments: Namespace, progress: OnProgress) -> Driver:
    path = find_study_file(arguments.space)
    try:
        config = parse_config(read_values(path, arguments.set, arguments.data))
        slug = re.sub(r"\W+", "-", config.name.lower()).strip("-")[:60] or digest(config.name)
        store = Store(arguments.out or Path("runs", slug))
        if as_released(path) != path and _began_in_format_1(store):
            logging.getLogger(__name__).warning(
                "%s began with an earlier release's %s, and goes on with that. For today's, give "
                "another --out.",
                *(store.folder, path.name),
            )
            config = parse_config(read_values(as_released(path), arguments.set, arguments.data))
        driver = Driver(config, store, _command(arguments), progress)
        driver.survey()
        _check_name(driver, arguments)
    except InputError as error:
        raise InputError(f"{arguments.space}: {error}") from None
    return driver


def _began_in_format_1(store: Store) -> bool:
    return store.has_manifest() and store.manifest().first_format == 1


def _check_name(driver: Driver, arguments: Namespace) -> None:
    """Two names can give one default folder, where the second study would hide the first."""
    earlier, name = driver.earlier, driver.config.name
    if earlier and earlier.name != name and not arguments.out:
        folder = shlex.quote(str(driver.store.folder))
        raise InputError(
            f"the name {name!r} gives the folder of the study {earlier.name!r}. Give this one its "
            f"own with --out DIR or, if it is that study renamed, go on with --out {folder}."
        )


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


def _check_resources(driver: Driver, address: str | None) -> None:
    if address:
        cluster.check_address(address)
    else:
        cluster.check_local(driver.config.resources)


def _run(driver: Driver, arguments: Namespace, uri: str, display: Display) -> Tracker:
    if not (spread := encoding.may_spread(arguments.address)):
        driver.prepare()
        driver.save_manifest()
    with cluster.connected(arguments.address, driver.store.folder) as temp:
        import ray

        from study.execution.tune.tuner import run_trials

        placement = cluster.place(driver.config.resources, ray.nodes(), arguments.max_concurrent)
        if spread:
            encoding.encode_on_cluster([*driver.schedule.needs()], display.preparing, display.say)
            driver.prepare()
            driver.save_manifest()
        schedule = driver.schedule
        display.say(
            f"Running {schedule.total - len(schedule.results)} of {schedule.total} trials, "
            f"{placement.slots} at a time on {'GPU' if placement.request['gpu'] else 'CPU'}, "
            f"into {driver.store.folder}"
        )
        tracker = start_tracker(driver, uri)
        display.begin(schedule, driver.config, placement.slots)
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


def _next_commands(folder: Path, uri: str) -> str:
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    quoted = shlex.quote(str(shown))
    return (
        f"\nThe report is {shown / 'report.html'}. Next:\n"
        f"  python -m analysis.tables {quoted} --format latex\n"
        f"  python -m analysis.figures {quoted}\n"
        f"  {browse_command(uri)}"
    )
