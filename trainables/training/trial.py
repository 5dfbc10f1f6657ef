"""One trial: train, choose a checkpoint on validation, and test it if handed test splits."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

import numpy as np
import torch
from safetensors import SafetensorError

from trainables.methods.base import TrainedSettings
from trainables.task import Task
from trainables.training.checkpoint import History, load_checkpoint, save_checkpoint
from trainables.training.evaluation import Evaluator, draw_episodes
from trainables.training.feed import TrainingFeed
from trainables.training.model import Model, to_bytes
from trainables.training.spec import (
    SEARCH_SEED,
    Outcome,
    Progress,
    SplitArrays,
    TrialSpec,
    Validation,
)
from trainables.training.steps import Trainer, seed_torch


def build_model(
    spec: TrialSpec, train: SplitArrays, device: torch.device
) -> tuple[Model, TrainingFeed]:
    """The seed's initial model, with its statistics taken from the training split."""
    task = Task(
        spec.ways,
        spec.shots,
        image_shape=train.images.shape[1:] if train.images.ndim == 2 else (3, spec.side, spec.side),
        text_width=0 if train.text is None else train.text.shape[1],
        vocabulary=spec.vocabulary,
        binary=spec.binary,
    )
    method = spec.method.load()
    seed_torch(spec.seed, 0)
    model = Model(method, method.Settings(**spec.settings), task).to(device)
    feed = TrainingFeed(model, train, spec, device)
    with torch.no_grad():
        model.fit_scaling(feed.images)
        model.method.fit(feed)
    return model, feed


def run_trial(
    spec: TrialSpec,
    splits: Mapping[str, SplitArrays],
    device: torch.device,
    checkpoint: bytes | None = None,
) -> Iterator[Progress | Outcome]:
    """Yield `Progress` at each validation that more training follows, and then one `Outcome`."""
    began = saved = time.monotonic()
    model, feed = build_model(spec, splits["train"], device)

    def evaluators(prefix: str, seed: int, count: int) -> dict[str, Evaluator]:
        return {
            name: Evaluator(arrays, draw_episodes(name, arrays, spec, seed, count), device)
            for name, arrays in splits.items()
            if name.startswith(prefix)
        }

    validators = evaluators("val", SEARCH_SEED, spec.val_episodes)
    trains = isinstance(model.method.settings, TrainedSettings)
    trainer = Trainer(model, feed, spec.seed, spec.cuda_graph) if trains else None
    history = History()
    if trainer and checkpoint:
        try:
            history = load_checkpoint(checkpoint, model, trainer.optimizer)
        except (KeyError, RuntimeError, SafetensorError):  # Damaged, or another release's.
            yield from run_trial(spec, splits, device)
            return
        began -= history.seconds

    while True:
        step = history.curve[-1].step if history.curve else 0
        stop = min(step + spec.eval_every, spec.steps) if trainer else 0
        loss = trainer.train(step, stop).item() if trainer else None
        results = [validator.evaluate(model) for validator in validators.values()]
        point = Validation(
            stop,
            loss,
            val_loss=float(np.mean([result.loss for result in results])),
            val_accuracy=float(np.mean([result.accuracy.mean() for result in results])),
        )
        history.seconds = time.monotonic() - began
        if not math.isfinite(point.val_loss + (loss or 0.0)):
            reason = f"the loss was not finite by step {stop}"
            yield Outcome("diverged", reason, history.curve, seconds=history.seconds)
            return
        history.curve.append(point)
        best = _best(history.curve, spec)
        if best is point:
            history.best_weights = {name: w.clone() for name, w in model.state_dict().items()}
        if not trainer or stop == spec.steps or stop - best.step >= (spec.patience or math.inf):
            break
        if max(seen.val_accuracy for seen in history.curve) < spec.thresholds.get(stop, 0.0):
            reason = f"below the median of earlier trials at step {stop}"
            yield Outcome("pruned", reason, history.curve, best, seconds=history.seconds)
            return
        content = None
        if time.monotonic() - saved >= spec.checkpoint_seconds:
            content, saved = save_checkpoint(model, trainer.optimizer, history), time.monotonic()
        yield Progress(list(history.curve), content)

    outcome = Outcome("complete", None, history.curve, best)
    if testers := evaluators("test", spec.seed, spec.test_episodes):
        model.load_state_dict(history.best_weights)
        test = {name: tester.evaluate(model) for name, tester in testers.items()}
        if all(math.isfinite(result.loss) for result in test.values()):
            outcome = replace(
                outcome,
                test=test,
                weights=to_bytes(history.best_weights),
                descriptions=validators["val"].describe(model),
                task=asdict(model.task),
            )
        else:
            outcome = Outcome("diverged", "its test scores were not finite", history.curve)
    yield replace(outcome, seconds=time.monotonic() - began)


def _best(curve: list[Validation], spec: TrialSpec) -> Validation:
    """The earliest of the best validations."""
    if spec.select == "loss":
        return min(curve, key=lambda point: point.val_loss)
    return max(curve, key=lambda point: point.val_accuracy)
