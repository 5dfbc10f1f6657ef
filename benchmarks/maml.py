"""MAML and FuMI against their peers: one thread, the paper's sizes, random features."""

import argparse
import functools
from collections.abc import Callable
from dataclasses import replace

import torch

from benchmarks.peers import installed_peers
from benchmarks.timing import first_test_episodes, paper_spec, side_by_side
from trainables.protocols.n_way import NWayEpisodes
from trainables.training.device import set_up_device
from trainables.training.evaluation import Evaluator
from trainables.training.steps import Trainer
from trainables.training.synthetic import random_split
from trainables.training.trial import build_model

STEPS, EPISODES, PEER_EPISODES = 5, 1000, 4


def compare(name: str, shots: int, rounds: int, low: bool, device: torch.device) -> None:
    train = random_split(0, 100, 100, 2048, text_width=768)
    test = random_split(1, 135, 290, 2048, text_width=768)  # The size of iNat-Anim's test split.
    spec = paper_spec(name, NWayEpisodes(shots))
    few, all_ = (
        Evaluator(first_test_episodes(test, spec, count), device)
        for count in (PEER_EPISODES, EPISODES)
    )
    training: dict[str, Callable[[], object]] = {}
    testing: dict[str, Callable[[], object]] = {}
    for precision in ("float32", "bfloat16")[: 1 + low]:
        model, feed = build_model(replace(spec, precision=precision), train, device)  # type: ignore[arg-type]
        training[precision] = functools.partial(Trainer(model, feed, 0).train, 0, STEPS)
        testing.setdefault("ours", functools.partial(all_.evaluate, model))
    peers = installed_peers()
    for label, peer in peers.items():
        model, feed = build_model(spec, train, device)
        ours = few.scores(model)
        model.method = peer(model.method)  # type: ignore[arg-type]
        torch.testing.assert_close(few.scores(model), ours, atol=0.02, rtol=0.02)
        training[label] = functools.partial(Trainer(model, feed, 0).train, 0, STEPS)
        testing[label] = functools.partial(few.evaluate, model)

    stretches = side_by_side(training, rounds, device)
    step = {label: 1e3 * seconds / STEPS for label, seconds in stretches.items()}
    episode = {
        label: 1e3 * seconds / (EPISODES if label == "ours" else PEER_EPISODES)
        for label, seconds in side_by_side(testing, max(1, rounds // 3), device).items()
    }
    for work, times in (("ms per training step", step), ("ms per test episode", episode)):
        fastest = min(times[label] for label in peers)
        figures = ", ".join(
            f"{label} {ms:.3g}" + ("" if label in peers else f" ({fastest / ms:.1f}x)")
            for label, ms in times.items()
        )
        print(f"{name} {shots}-shot, {work}: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["maml", "fumi"])
    parser.add_argument("--shots", nargs="+", type=int, default=[1, 5, 10])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--bfloat16", action="store_true", help="for a CPU with AMX or AVX512-BF16")
    arguments = parser.parse_args()
    device = set_up_device(1, gpu=False)
    for name in arguments.methods:
        for shots in arguments.shots:
            compare(name, shots, arguments.rounds, arguments.bfloat16, device)


if __name__ == "__main__":
    main()
