"""One run of a study, from its file to its tables."""

import contextlib
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from analysis.exports import answer
from analysis.records import FORMAT
from analysis.store import Store
from analysis.tables import summary
from analysis.wording.phrases import skipped_sentences
from study.command import COMPLETE, INCOMPLETE
from study.driver import Driver
from study.executors.tune import cluster, encoding
from study.file.config import parse_config
from study.file.reading import find_study_file, read_values
from study.planning.checks import check_data
from study.planning.data import load_data
from study.planning.grid import read_grid
from study.planning.plan import make_plan
from study.progress.display import Display
from study.progress.plan_text import plan_text, version_changes
from study.recording.folders import default_folder, refuse_other_data
from study.tracking.location import browse_command, tracking_uri
from study.tracking.publishing import publish, start_tracker
from study.tracking.tracker import Tracker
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
        for sentence in skipped_sentences(driver.plan.skipped):
            display.say(sentence)
        with _locked(driver.store):
            claim_folder(driver, display.say)
            if not driver.schedule.finished:
                _check_resources(driver, arguments.address)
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
    """Read and check the file and the data, and plan. This writes nothing to the study's folder."""
    path = find_study_file(arguments.space)
    try:
        config = parse_config(read_values(path, arguments.set, arguments.data))
        read_grid(config)
        plan = make_plan(config, load_data(config))
        check_data(plan, config)
        store = Store(arguments.out or default_folder(config, plan, bool(arguments.data)))
        driver = Driver(config, plan, store, _command(arguments), progress)
        refuse_other_data(driver.earlier, plan, store.folder)
    except InputError as error:
        raise InputError(f"{arguments.space}: {error}") from None
    return driver


def claim_folder(driver: Driver, say: Callable[[str], None]) -> None:
    """Call it with the lock held: another run may have ended since the first look."""
    store = driver.store
    if store.has_manifest() and store.manifest().format < FORMAT:
        say(
            f"{store.folder} held a study of an earlier release, whose trials cannot be reused. "
            f"It is now, whole, in {store.set_aside()}."
        )
    driver.survey()
    refuse_other_data(driver.earlier, driver.plan, store.folder)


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

        from study.executors.tune.tuner import run_trials

        placement = cluster.placement_on(
            driver.config.resources, ray.nodes(), arguments.max_concurrent
        )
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
