"""A job as a request: all that a worker on any machine needs to run it."""

from analysis.store import WEIGHTS, Store
from study.execution.schedule import Job, Schedule
from study.execution.worker import RestOfSearch, TrialRequest
from study.file.config import Config
from study.planning.inputs import Inputs
from study.planning.preparation import pixel_view
from study.search import sampling
from trainables.training.spec import Trained, TrialSpec, Validation


def make_request(
    job: Job, config: Config, schedule: Schedule, inputs: Inputs, store: Store
) -> TrialRequest:
    cell, search, train = job.cell, job.search, config.train
    thresholds, trained, rest = {}, None, None
    if job.kind == "search":
        seen = search.seen_by(job.number)
        settings = sampling.suggest(cell.space, job.number, seen)
        thresholds = sampling.thresholds(seen, train.steps)
        if search.in_one_worker:
            rest = RestOfSearch(cell.space, list(search.finished), search.group.budget, search.lag)
    else:
        settings = schedule.settings[cell][job.seed]
        if twin := schedule.trained_twin(job):
            curve = [Validation(**point.model_dump()) for point in twin.curve]
            trained = Trained(curve, (store.trial_folder(twin.key) / WEIGHTS).read_bytes())
    view = pixel_view(cell.data.keys)
    spec = TrialSpec(
        cell.entry.source,
        settings,
        cell.protocol,
        job.seed,
        side=view.side,
        augment=view.augment,
        vocabulary=inputs.vocabulary(cell, job.seed),
        steps=train.steps,
        eval_every=train.eval_every,
        select=train.select,
        patience=train.patience,
        precision=train.precision if cell.entry.method.trains() else "float32",
        thresholds=thresholds,
        cuda_graph=train.cuda_graph,
        checkpoint_seconds=train.checkpoint_seconds,
    )
    threads = max(1, int(config.resources.cpu))
    files = dict(inputs.files(job.need))
    return TrialRequest(spec, files, store.checkpoint(job.key), threads, trained, rest)
