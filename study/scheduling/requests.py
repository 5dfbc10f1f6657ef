"""A job as a request: all that a worker on any machine needs to run it."""

from collections.abc import Mapping
from typing import Any

from analysis.store import WEIGHTS, Store
from study.file.config import Config
from study.planning.inputs import Inputs
from study.planning.preparation import pixel_view
from study.scheduling.messages import TrialRequest
from study.scheduling.schedule import Job, Schedule
from study.search import sampling
from study.search.halving import rung_thresholds
from trainables.training.spec import Trained, TrialSpec, Validation


def make_request(
    job: Job, config: Config, schedule: Schedule, inputs: Inputs, store: Store
) -> TrialRequest:
    cell, search, train = job.cell, job.search, config.train
    method = cell.entry.method

    def length(settings: Mapping[str, Any]) -> tuple[int, int]:
        return train.length(method.Settings(**settings).batch if method.trains() else 1)

    rungs, trained = {}, None
    rerun = search.rerun(job.number) if job.kind == "search" else None
    if job.kind == "seed":
        settings = schedule.settings[cell][job.seed]
        if twin := schedule.trained_twin(job):
            curve = [Validation(**point.model_dump()) for point in twin.curve]
            trained = Trained(curve, (store.trial_folder(twin.key) / WEIGHTS).read_bytes())
    elif rerun:
        settings = (search.finalists or [])[rerun[0]].settings
    else:
        seen = search.seen_by(job.number)
        settings = sampling.suggest(cell.space, job.number, seen)
        rungs = rung_thresholds(length(settings)[0], seen, lambda t: length(t.settings)[0])
    steps, eval_every = length(settings)
    view = pixel_view(cell.data.keys)
    spec = TrialSpec(
        cell.entry.source,
        settings,
        cell.protocol,
        job.seed,
        side=view.side,
        augment=view.augment,
        vocabulary=inputs.vocabulary(cell, job.seed),
        steps=steps,
        eval_every=eval_every,
        select=train.select,
        patience=train.patience,
        precision=train.precision if method.trains() else "float32",
        rungs=rungs,
        fresh_validation=rerun is not None,
        cuda_graph=train.cuda_graph,
        checkpoint_seconds=train.checkpoint_seconds,
    )
    threads = max(1, int(config.resources.cpu))
    files = dict(inputs.files(job.need))
    return TrialRequest(spec, files, store.checkpoint(job.key), threads, trained)
