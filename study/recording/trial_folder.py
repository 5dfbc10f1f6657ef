"""A worker's report as the files of a trial folder."""

import functools
import json
from dataclasses import asdict
from importlib.metadata import distributions

from analysis import records, store
from study.execution.schedule import Job
from study.execution.worker import Report
from study.recording.card import strip
from trainables.data.pool import Split
from trainables.training.spec import Description, Evaluation, TrialSpec, Validation

METHOD_FILE = "method.py"
MOST_IMAGES_SHOWN = 5


def point(validation: Validation) -> records.Point:
    return records.Point(**asdict(validation))


def trial_record(job: Job, spec: TrialSpec, report: Report) -> records.Trial:
    outcome = report.outcome
    return records.Trial(
        key=job.key,
        kind=job.kind,
        status=outcome.status,
        reason=outcome.reason,
        method=spec.method.name,
        shots=spec.shots,
        seed=spec.seed,
        settings=spec.settings,
        curve=[point(validation) for validation in outcome.curve],
        best=point(outcome.best) if outcome.best else None,
        test={name: _summary(result) for name, result in outcome.test.items()},
        task=outcome.task,
        versions={**dict(report.versions), **_driver_versions()},
        device=report.device,
        host=report.host,
        started=report.started,
        seconds=outcome.seconds,
    )


def trial_files(spec: TrialSpec, report: Report, validation: Split) -> dict[str, bytes]:
    outcome = report.outcome
    if outcome.weights is None:
        return {}
    episodes = {
        name: records.Episodes(
            classes=result.classes.tolist(),
            accuracy=result.accuracy.round(9).tolist(),
            class_accuracy=result.class_accuracy.round(9).tolist(),
        ).model_dump()
        for name, result in outcome.test.items()
    }
    files = {store.WEIGHTS: outcome.weights, store.EPISODES: json.dumps(episodes).encode()}
    if spec.method.code:
        files[METHOD_FILE] = spec.method.code.encode()
    return files | _decoded_files(outcome.descriptions, validation)


def _summary(result: Evaluation) -> records.Summary:
    accuracy = result.accuracy
    sd = accuracy.std(ddof=1) if len(accuracy) > 1 else 0.0
    return records.Summary(mean=accuracy.mean(), sd=sd, episodes=len(accuracy))


def _decoded_files(descriptions: list[Description], split: Split) -> dict[str, bytes]:
    files, entries = {}, []
    for place, said in enumerate(descriptions):
        image = None
        if split.pictures is not None:
            image = f"decoded-{place}.png"
            files[image] = strip(split.pictures, said.images[:MOST_IMAGES_SHOWN])
        entry = records.Decoded(name=split.classes[said.class_number], text=said.text, image=image)
        entries.append(entry.model_dump())
    return {**files, store.DECODED: json.dumps(entries, indent=1).encode()} if entries else {}


@functools.cache
def _driver_versions() -> dict[str, str]:
    names = ("ray", "optuna", "transformers")
    return {name: found.version for name in names for found in distributions(name=name)}
