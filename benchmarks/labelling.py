"""How far labels made with no study can be trusted, and the memory that they take.

python -m benchmarks.labelling trust STUDY_FILE [--shots 5] [--draws 5]
python -m benchmarks.labelling memory

The study file names several data sets, with `protocol: all_classes` and one paired encoder.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

_BINS = 10
_HELD_OUT_SHARE = 0.2
_MISLABELLED_SHARE = 0.05
_IMAGE_COUNTS = (1000, 10_000)


class LabelledFeatures(NamedTuple):
    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray
    text: np.ndarray | None


def load(study_file: Path) -> dict[str, LabelledFeatures]:
    from study.file.config import parse_config
    from study.file.reading import read_values
    from study.planning.data import load_data
    from study.planning.preparation import class_text, image_array, text_choice
    from trainables.encoders.download import no_progress

    sets = {}
    for data in load_data(parse_config(read_values(study_file))):
        arrays = []
        for split in (data.splits["train"], data.splits["test"]):
            features = np.load(image_array(split, data.keys, False, no_progress))
            labels = np.arange(len(split.classes)).repeat([*map(len, split.members)])
            arrays += [features[np.concatenate(split.members)], labels]
        choice = text_choice({"language": "names", "descriptions": None}, data.keys, 0, False)
        text = class_text(data.splits["train"], choice, data.keys, no_progress)
        sets[data.dataset] = LabelledFeatures._make([*arrays, text])
    return sets


def calibration_error(probability: np.ndarray, right: np.ndarray) -> float:
    bins = (probability * _BINS).astype(int).clip(max=_BINS - 1)
    return float(np.abs(np.bincount(bins, probability - right)).sum() / len(right))


def one_draw(
    data: LabelledFeatures, others: dict[str, LabelledFeatures], shots: int, seed: int
) -> dict[str, float]:
    from study.predict import FewShotClassifier

    rng, classes = np.random.default_rng(seed), np.unique(data.train_labels)
    members = (np.flatnonzero(data.train_labels == label) for label in classes)
    rows = np.concatenate([rng.choice(images, shots, replace=False) for images in members])
    support, labels = data.train[rows], data.train_labels[rows]
    classifier = FewShotClassifier().fit(support, labels, data.text)
    assessment = classifier.assessment_
    probabilities = classifier.predict_proba(data.test)
    right = classes[probabilities.argmax(1)] == data.test_labels

    held = rng.choice(classes, max(1, round(_HELD_OUT_SHARE * len(classes))), replace=False)
    kept = ~np.isin(labels, held)
    partial = FewShotClassifier().fit(support[kept], labels[kept])

    swapped = rng.choice(len(rows), round(_MISLABELLED_SHARE * len(rows)), replace=False)
    noisy = labels.copy()
    noisy[swapped] = (noisy[swapped] + rng.integers(1, len(classes), len(swapped))) % len(classes)
    misled = FewShotClassifier().fit(support, noisy, data.text).assessment_
    assert assessment and misled
    suspects = {suspect.image for suspect in misled.suspects}

    low, high = assessment.interval
    unknown = data.test[np.isin(data.test_labels, held)]
    strangers = {name: classifier.unfamiliar(other.test).mean() for name, other in others.items()}
    return {
        "accuracy": right.mean(),
        "estimate": assessment.accuracy,
        "estimate's mean absolute error": abs(assessment.accuracy - right.mean()),
        "interval holds the accuracy": low <= right.mean() <= high,
        "calibration error": calibration_error(probabilities.max(1), right),
        "unfamiliar: true images": classifier.unfamiliar(data.test).mean(),
        "unfamiliar: other data sets": float(np.mean(list(strangers.values()))),
        **{f"unfamiliar: {name}": share for name, share in strangers.items()},
        "unfamiliar: held-out classes": partial.unfamiliar(unknown).mean(),
        "suspected: wrong labels": np.mean([f"X[{row}]" in suspects for row in swapped]),
        "suspected: right labels": len(assessment.suspects) / len(rows),
    }


def trust(study_file: Path, shots: int, draws: int) -> None:
    sets = load(study_file)
    means = {}
    for name, data in sets.items():
        others = {other: each for other, each in sets.items() if other != name}
        found = [one_draw(data, others, shots, seed) for seed in range(draws)]
        means[name] = pd.DataFrame(found).astype(float).mean()
    table = 100 * pd.DataFrame(means)
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string(na_rep="–"))


def _write_encoder(folder: Path) -> None:
    from tests.trainables.encoders.models import write_model

    write_model(folder, "clip")


def memory() -> None:
    """The whole command with a sheet, on generated 64-pixel images and a tiny random encoder."""
    from tests.trainables.data.layouts import write_folder

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        # In another process, since a child's peak memory starts at its parent's.
        writer = multiprocessing.Process(target=_write_encoder, args=[encoder := root / "clip"])
        writer.start()
        writer.join()
        support = write_folder(root / "support", classes=20, images=5, side=64)
        for count in _IMAGE_COUNTS:
            images = write_folder(root / str(count), 20, count // 20, 64, 0, seed=count)
            flags = ["--encoder", encoder, "--support", support, "--sheet", root / "sheet.html"]
            command = [sys.executable, "-m", "study.predict", *map(str, [*flags, images])]
            environment = os.environ | {"FEWSHOT_STUDY_CACHE": str(root / f"cache-{count}")}
            for call in ("first", "second"):
                with (root / "labels.csv").open("w") as out:
                    process = subprocess.Popen(
                        command, stdout=out, stderr=subprocess.DEVNULL, env=environment
                    )
                    _, status, usage = os.wait4(process.pid, 0)
                assert status == 0 and len(pd.read_csv(root / "labels.csv")) == count
                print(
                    f"{count:,} images, {call} call: peak {usage.ru_maxrss / 1024:,.0f} MB, "
                    f"{usage.ru_utime + usage.ru_stime:.1f} CPU seconds, "
                    f"a sheet of {(root / 'sheet.html').stat().st_size / 1e6:.1f} MB"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["trust", "memory"])
    parser.add_argument("study_file", nargs="?", type=Path)
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.what == "memory":
        memory()
    else:
        trust(arguments.study_file, arguments.shots, arguments.draws)


if __name__ == "__main__":
    main()
