"""Methods that embed images, against plain loops. One thread, random data."""

import argparse
import copy
import functools
import itertools
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks import plain_birds
from benchmarks.timing import first_test_episodes, paper_spec, side_by_side
from trainables.nn.backbones import Conv4
from trainables.nn.dense import Dense
from trainables.protocols.base import SplitArrays
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks
from trainables.task import Episodes
from trainables.text.vocabulary import END
from trainables.training.device import set_up_device
from trainables.training.evaluation import Evaluator
from trainables.training.feed import on_device
from trainables.training.model import Model
from trainables.training.spec import TrialSpec
from trainables.training.steps import Trainer
from trainables.training.synthetic import random_split, vocabulary
from trainables.training.trial import build_model

CPU = torch.device("cpu")
WORDS, CAPTION_WORDS = 1500, 16


def with_stock_layers(model: Model) -> Model:
    model = copy.deepcopy(model)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Dense):
            stock = nn.Linear(layer.in_features, layer.out_features)
            stock.weight, stock.bias = layer.weight, layer.bias
            model.set_submodule(name, stock)
        elif isinstance(layer, nn.Sequential) and len(layer) and isinstance(layer[0], Conv4):
            layer[0] = nn.Sequential(layer[0].blocks, nn.Flatten())
    return model


def one_by_one(model: Model, split: SplitArrays, spec: TrialSpec, count: int) -> Callable[[], None]:
    """Testing that embeds each episode's images afresh."""
    draw = first_test_episodes(split, spec, count).draw(np.arange(count))
    images, ways = on_device(split.images, CPU), model.task.ways
    labels = torch.arange(ways).repeat_interleave(model.task.shots)

    @torch.no_grad()
    def run() -> None:
        model.eval()
        for classes, *rows in zip(draw.classes, draw.support, draw.query, strict=True):
            support, query = (
                model.method.embed(model.inputs(images, torch.from_numpy(part)))[None]
                for part in rows
            )
            text = None if split.text is None else torch.from_numpy(split.text[classes])[None]
            model.method.scores(Episodes(ways, support, labels, query, text=text))

    return run


def testing(label: str, model: Model, split: SplitArrays, spec: TrialSpec, count: int) -> None:
    few = 3 if model.pixels else 50
    evaluator = Evaluator(first_test_episodes(split, spec, count), CPU)
    rivals: dict[str, Callable[[], object]] = {
        "ours": functools.partial(evaluator.evaluate, model),
        "plain": one_by_one(with_stock_layers(model), split, spec, few),
    }
    times = side_by_side(rivals, 1 if model.pixels else 3, CPU)
    ours, plain = 1e3 * times["ours"] / count, 1e3 * times["plain"] / few
    print(f"{label}, ms per test episode: ours {ours:.3g} ({plain / ours:.1f}x), plain {plain:.3g}")


def features(low: bool) -> None:
    train = random_split(0, 20, 50, 2048, text_width=768)
    for data, classes, images in (("CUB", 50, 60), ("iNat-Anim", 135, 290)):
        test = random_split(1, classes, images, 2048, text_width=768)
        for name, shots in itertools.product(("protonet", "am3"), (1, 5, 10)):
            spec = paper_spec(name, NWayEpisodes(shots))
            model, _ = build_model(spec, train, CPU)
            testing(f"{name} {shots}-shot, the size of {data}", model, test, spec, 1000)


def birds_spec(name: str, shots: int) -> TrialSpec:
    return paper_spec(
        name, NWayEpisodes(shots, queries=16), augment=True, vocabulary=vocabulary(WORDS)
    )


def birds_split() -> SplitArrays:
    return random_split(0, 10, 30, side=96, words=WORDS, caption_words=CAPTION_WORDS)


def pixel_training(low: bool) -> None:
    train = birds_split()
    for shots in (1, 5, 10):
        spec = birds_spec("lsl", shots)
        rivals: dict[str, Callable[[], object]] = {}
        for variant in [spec, replace(spec, precision="bfloat16")][: 1 + low]:
            trainer = Trainer(*build_model(variant, train, CPU), 0)
            rivals[variant.precision] = functools.partial(trainer.train, 0, 1)
        with tempfile.TemporaryDirectory() as folder:
            steps: Iterator[Tensor] = plain_birds.train(train, shots, WORDS, Path(folder))
            times = side_by_side({**rivals, "plain": functools.partial(next, steps)}, 5, CPU)
        figures = [f"{k} {1e3 * times[k]:.0f} ({times['plain'] / times[k]:.1f}x)" for k in rivals]
        figures.append(f"plain {1e3 * times['plain']:.0f}")
        print(f"Conv-4 LSL {shots}-shot, ms per training step: {', '.join(figures)}")


def end_captions(model: Model, words: int) -> None:
    """An untrained decoder writes to the limit. This makes its samples about so many words long."""
    bias = model.get_parameter("method.decoder.output.bias").data
    bias[END] = math.log(len(bias) / words)


def pixel_testing(low: bool) -> None:
    train, test = birds_split(), random_split(1, 50, 60, side=96)
    for name in ("meta", "l3"):
        spec = birds_spec(name, 1)
        model, _ = build_model(spec, train, CPU)
        testing(f"Conv-4 {name} 1-shot", model, test, spec, 600)
    end_captions(model, CAPTION_WORDS)
    testing("Conv-4 l3 1-shot, short captions", model, test, spec, 600)


def predicting(low: bool) -> None:
    """One new episode at a time, from its images, as after deployment."""
    tasks = random_split(0, 20, 5, 4608, words=30)
    for label, train, protocol, words, length in [
        ("Conv-4, 5-way 1-shot", birds_split(), NWayEpisodes(1, queries=1), WORDS, CAPTION_WORDS),
        ("frozen features, yes or no", tasks, YesNoTasks(4), 30, 12),
    ]:
        rivals: dict[str, Callable[[], object]] = {}
        for name in ("lsl", "l3"):
            spec = paper_spec(name, protocol, vocabulary=vocabulary(words))
            model, _ = build_model(spec, train, CPU)
            end_captions(model, length)
            rivals[name] = one_by_one(model, train, spec, 10)
        times = side_by_side(rivals, 3, CPU)
        lsl, l3 = (100 * times[name] for name in rivals)
        print(f"{label}, ms to predict: LSL {lsl:.3g}, L3 {l3:.3g} ({l3 / lsl:.1f}x)")


def main() -> None:
    parts = {part.__name__: part for part in (features, pixel_training, pixel_testing, predicting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--bfloat16", action="store_true", help="for a CPU with AMX or AVX512-BF16")
    arguments = parser.parse_args()
    set_up_device(1, gpu=False)
    for name in arguments.parts:
        parts[name](arguments.bfloat16)


if __name__ == "__main__":
    main()
