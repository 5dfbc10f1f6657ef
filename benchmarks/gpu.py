"""Training steps on a GPU, and what they imply for Table 1 of Jackson et al. 2022.

The features are random, at iNat-Anim's size. This needs no Ray and no network.
"""

import argparse
import functools

import torch

from benchmarks.timing import first_test_episodes, paper_spec, side_by_side
from trainables.protocols.base import SplitArrays
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks
from trainables.training.device import device_name, set_up_device
from trainables.training.evaluation import Evaluator
from trainables.training.spec import TrialSpec
from trainables.training.steps import Trainer
from trainables.training.synthetic import random_split, vocabulary
from trainables.training.trial import build_model

STEPS, VALIDATIONS, SEEDS = 50_000, 20, 5
TIMED_STEPS = 100


def step_times(spec: TrialSpec, train: SplitArrays, device: torch.device) -> dict[str, float]:
    trainers = {
        name: Trainer(*build_model(spec, train, device), spec.seed, graph=name == "graph")
        for name in ("launches", "graph")
    }
    rivals = {
        name: functools.partial(trainer.train, 0, TIMED_STEPS) for name, trainer in trainers.items()
    }
    return {
        name: seconds / TIMED_STEPS for name, seconds in side_by_side(rivals, 1, device).items()
    }


def table_one(device: torch.device) -> None:
    train = random_split(0, 403, 290, 2048, text_width=768)
    test = random_split(1, 135, 290, 2048, text_width=768)
    print("method    shots  launches ms  graph ms  1,000 episodes ms  one run s")
    total = 0.0
    for name in ("protonet", "am3", "maml", "fumi"):
        for shots in (0, 1, 3, 5, 10)[name != "am3" :]:
            spec = paper_spec(name, NWayEpisodes(shots))
            step = step_times(spec, train, device)
            model, _ = build_model(spec, train, device)
            evaluator = Evaluator(first_test_episodes(test, spec, 1000), device)
            rivals = {"test": functools.partial(evaluator.evaluate, model)}
            evaluation = side_by_side(rivals, 1, device)["test"]
            run = STEPS * step["graph"] + (VALIDATIONS + 1) * evaluation
            total += SEEDS * run
            print(
                f"{name:9} {shots:5} {1e3 * step['launches']:12.2f} {1e3 * step['graph']:9.3f} "
                f"{1e3 * evaluation:18.0f} {run:10.1f}",
                flush=True,
            )
    print(f"85 runs of {STEPS:,} steps, one at a time, extrapolated: {total / 60:.1f} minutes")


def second_paper(device: torch.device) -> None:
    birds = random_split(0, 100, 20, side=96, words=1500, caption_words=16)
    scenes = random_split(0, 2000, 5, 4608, words=30)
    print("method    data        launches ms  graph ms")
    for name in ("meta", "l3", "lsl"):
        for label, train, spec in [
            (
                "Birds",
                birds,
                paper_spec(name, NWayEpisodes(1), augment=True, vocabulary=vocabulary(1500)),
            ),
            (
                "ShapeWorld",
                scenes,
                paper_spec(name, YesNoTasks(4), vocabulary=vocabulary(30)),
            ),
        ]:
            step = step_times(spec, train, device)
            print(f"{name:9} {label:10} {1e3 * step['launches']:12.2f} {1e3 * step['graph']:9.3f}")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA GPU.")
    device = set_up_device(1, gpu=True)
    print(device_name(device), "with torch", torch.__version__)
    second_paper(device)
    table_one(device)


if __name__ == "__main__":
    main()
