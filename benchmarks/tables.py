"""How long `python -m analysis.tables` takes, as a whole process, on made-up studies.

python -m benchmarks.tables
"""

import itertools
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from analysis import records
from analysis.store import Store

SIZES = {
    "quick-start size": (4, (1, 5), (20,), 3),
    "10,000 trials": (10, (1, 2, 3, 4, 5, 6, 8, 10, 15, 20), tuple(range(5, 105, 5)), 5),
}
"""Methods, shots, values of D and seeds. Every trial is a seed trial, which tables must read."""
COMMANDS: list[list[str]] = [[], ["--format", "csv"], ["--format", "latex", "--against", "method0"]]
REPEATS = 3


def write_study(
    folder: Path, methods: int, shots: tuple[int, ...], depths: tuple[int, ...], seeds: int
) -> int:
    store, rng = Store(folder), random.Random(0)
    names = [f"method{number}" for number in range(methods)]
    curve = [
        records.Point(step=2500 * n, train_loss=1.0, val_loss=1.0, val_accuracy=0.5)
        for n in range(1, 21)
    ]
    cells = []
    for method, shot, depth in itertools.product(names, shots, depths):
        name = f"{method}-{shot}-{depth}"
        keys = {seed: f"{name}-{seed}" for seed in range(seeds)}
        axes: dict[str, records.Value] = {"shots": shot, "language": "full", "descriptions": depth}
        cells.append(
            records.Cell(
                id=name,
                method=method,
                axes=axes,
                dataset="Made up",
                encoder="none",
                ways=5,
                settings={},
                trials=keys,
            )
        )
        for seed, key in keys.items():
            trial = records.Trial(
                key=key,
                kind="seed",
                status="complete",
                method=method,
                shots=shot,
                seed=seed,
                settings={"lr": 0.001, "dropout": 0.2},
                curve=curve,
                best=curve[-1],
                test={"test": records.Summary(mean=rng.gauss(0.8, 0.01), sd=0.1, episodes=1000)},
            )
            # Not `save_trial`, which waits for the disk each time.
            store.trial_folder(key).mkdir(parents=True)
            (store.trial_folder(key) / "trial.json").write_text(trial.model_dump_json(indent=1))
    split = records.SplitCard(classes=["a"], images=1, images_per_class=[1], description_words={})
    card = records.Card(
        label="Made up",
        kind="folder",
        generated=True,
        protocol="episodes",
        fixed_tasks=False,
        class_splits=[{"test": split}],
        example=[],
    )
    manifest = records.Manifest(
        name="benchmark",
        version="",
        command="",
        config={"episodes": {"ways": 5, "test": 1000}},
        cards={card.label: card},
        encodings=[
            records.Encoding(
                dataset=card.label, encoder="none", keys={}, image_encoder=None, text_encoder=None
            )
        ],
        setting_axes=[],
        axes=["shots", "language", "descriptions"],
        seeds=list(range(seeds)),
        methods={name: records.MethodInfo(label=name, language="always") for name in names},
        cells=cells,
        searches=[],
    )
    store.save_manifest(manifest)
    return len(cells) * seeds


def measure(arguments: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "analysis.tables", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    print(f"| Study | Trials | Options | Seconds, median of {REPEATS} | CPU seconds |")
    print("|---|---|---|---|---|")
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            trials = write_study(Path(folder), *size)
            for options in COMMANDS:
                runs = [measure([folder, *options]) for _ in range(REPEATS)]
                wall, cpu = map(statistics.median, zip(*runs, strict=True))
                print(f"| {name} | {trials:,} | {' '.join(options)} | {wall:.1f} | {cpu:.1f} |")


if __name__ == "__main__":
    main()
