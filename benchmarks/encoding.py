"""Images per second beside a plain transformers loop: `python -m benchmarks.encoding`.

On a CPU it reports one core, in CPU time, so a busy machine changes little. The photos are
generated, which decides only how long they take to decode. Loading a model is not timed.
"""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from trainables.data.images.files import ImageFiles
from trainables.encoders import ImageEncoding, fetch, loading
from trainables.encoders.image_network import ImageNetwork
from trainables.nn.dense import linear

RESNET = "microsoft/resnet-50"
CASES = {
    "resnet": (RESNET, (500, 375)),
    "dinov2": ("facebook/dinov2-small", (500, 375)),
    "siglip": ("google/siglip-base-patch16-224", (500, 375)),
    "12-megapixel": (RESNET, (4000, 3000)),
}
ON_GPU = torch.cuda.is_available()
PLAIN_BATCH = 64 if ON_GPU else 16
clock = time.perf_counter if ON_GPU else time.process_time


def median_seconds(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """They take turns, so a busy moment slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            began = clock()
            work()
            times[name].append(clock() - began)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def matmul_peak(dtype: torch.dtype, side: int) -> float:
    """GFLOP/s, at the best of a few products of square matrices."""
    matrix = torch.randn(side, side, device=loading.device()).to(dtype)
    product = {"product": lambda: linear(matrix, matrix)[0, 0].item()}
    return 2 * side**3 / min(median_seconds(product, 1)["product"] for _ in range(10)) / 1e9


def write_photos(folder: Path, count: int, size: tuple[int, int]) -> list[Path]:
    """Smooth colour and some grain, which compresses about as a photo does."""
    rng = np.random.default_rng(0)
    colours = Image.fromarray(rng.integers(20, 236, (30, 40, 3), np.uint8)).resize(size)
    grain = rng.integers(0, 16, (size[1], size[0], 1), np.uint8)
    Image.fromarray(np.asarray(colours) + grain).save(path := folder / f"{size[0]}.jpg", quality=92)
    return [path] * count


def plain_loop(model_folder: Path, paths: list[Path]) -> tuple[Callable[[], object], float]:
    """The loop of a model card, and the GFLOP of one image's products and convolutions."""
    library = loading.library()
    processor = library.AutoImageProcessor.from_pretrained(model_folder)
    model = library.AutoModel.from_pretrained(model_folder).to(loading.device())
    forward = getattr(model, "get_image_features", model)

    @torch.no_grad()
    def encode(batch: list[Path]) -> torch.Tensor:
        images = [Image.open(path).convert("RGB") for path in batch]
        inputs = processor(images, return_tensors="pt").to(loading.device())
        return forward(**inputs).pooler_output.cpu()

    # The counter does not know the CPU's fused attention.
    plain_attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    with plain_attention, FlopCounterMode(display=False) as counter:
        encode(paths[:1])
    starts = range(0, len(paths), PLAIN_BATCH)
    return (
        lambda: [encode(paths[start : start + PLAIN_BATCH]) for start in starts],
        counter.get_total_flops() / 1e9,
    )


def measure(case: str, folder: Path, arguments: argparse.Namespace) -> None:
    name, size = CASES[case]
    paths, model_folder = write_photos(folder, arguments.images, size), fetch(name, "images")
    pictures = ImageFiles.of([paths[:1]]).take(np.zeros(len(paths), np.int64))
    plain, gigaflop = plain_loop(model_folder, paths)
    encodings = {"float32": ImageEncoding(name)}
    if arguments.bfloat16:
        encodings["bfloat16"] = ImageEncoding(name, precision="bfloat16")
    if math.prod(size) > 10**6:
        encodings |= {f"{k}, fast_jpeg": replace(e, fast_jpeg=True) for k, e in encodings.items()}

    def ours(network: ImageNetwork) -> Callable[[], object]:
        return lambda: list(network.encode(pictures))

    rivals = {label: ours(ImageNetwork(e, model_folder)) for label, e in encodings.items()}
    seconds = median_seconds({"plain loop": plain, **rivals}, arguments.rounds)
    print(f"{name}, {size[0]} x {size[1]} photos, {gigaflop:.1f} GFLOP an image")
    for label, taken in seconds.items():
        rate, gain = len(paths) / taken, seconds["plain loop"] / taken
        print(f"  {label:<20}{rate:9.2f} images/s{gain:7.2f}x{rate * gigaflop:9.0f} GFLOP/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--images", type=int, default=1024 if ON_GPU else 16)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bfloat16", action="store_true", help="for hardware that has it")
    arguments = parser.parse_args()
    if not ON_GPU:
        torch.set_num_threads(1)
    for dtype in (torch.float32, torch.bfloat16)[: 1 + arguments.bfloat16]:
        peak = matmul_peak(dtype, 8192 if ON_GPU else 1024)
        print(f"Matrix products in {dtype}: {peak:,.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as folder:
        for case in arguments.cases:
            measure(case, Path(folder), arguments)


if __name__ == "__main__":
    main()
