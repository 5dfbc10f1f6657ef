"""Time and peak memory of the closed-form methods on all classes at once, on generated features.

Each method has a process of its own, and scores every query in one call. One thread.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import torch
from torch.nn.functional import normalize

from trainables.methods.registry import MethodSource
from trainables.task import Episodes, Task
from trainables.training.device import set_up_device
from trainables.training.model import Model

METHODS = [
    "zero_shot",
    "simpleshot",
    "logistic",
    "cross_modal",
    "tip_adapter",
    "gda",
    "proker",
    "clap",
    "text_gp",
]
WIDTH = 768


@torch.no_grad()
def measure(name: str, classes: int, shots: int, queries: int) -> str:
    set_up_device(1, gpu=False)
    torch.manual_seed(0)
    # As in real features, all rows share a direction, and a few others carry most of the variance.
    spectrum = normalize(torch.arange(10, 10 + WIDTH) ** -0.5, dim=0)
    shared = 2 * normalize(torch.randn(WIDTH), dim=0)
    centres = 0.4 * spectrum * torch.randn(classes, WIDTH)

    def around(labels: torch.Tensor, noise: float) -> torch.Tensor:
        rows = torch.randn(len(labels), WIDTH).mul_(noise * spectrum)
        return normalize(rows.add_(centres[labels]).add_(shared))

    labels, truth = torch.arange(classes).repeat_interleave(shots), torch.arange(queries) % classes
    support, query, text = around(labels, 1), around(truth, 1), around(torch.arange(classes), 0.3)
    method = MethodSource(name).load()
    model = Model(method, method.Settings(), Task(classes, shots, (WIDTH,), all_classes=True))
    model.fit_scaling(support)
    support, query = model.scale_(support)[None], model.scale_(query)[None]

    began = time.process_time()
    scores = model.method.scores(Episodes(classes, support, labels, query, text=text[None]))
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    accuracy = (scores[0].argmax(1) == truth).float().mean()
    return f"{name:12} {seconds:8.2f} s of CPU {peak / 1e9:6.2f} GB at most {accuracy:7.1%} right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--shots", type=int, default=16)
    parser.add_argument("--queries", type=int, default=50_000)
    arguments = parser.parse_args()
    sizes = arguments.classes, arguments.shots, arguments.queries
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in arguments.methods:
            print(pool.submit(measure, name, *sizes).result(), flush=True)


if __name__ == "__main__":
    main()
