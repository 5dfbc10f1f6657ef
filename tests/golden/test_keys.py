"""The trial keys that release format 1 gave. They never change: add studies, and edit none."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from analysis.records import Point, Trial
from tests.study.in_process import open_in_process
from tests.trainables.data.layouts import write_cub, write_inat_anim
from trainables.methods import BUILT_IN

HERE = Path(__file__).parent
OWN = HERE.parent / "stored" / "format-1-encoders" / "own_method.py"
FIRST_METHODS = list(BUILT_IN)[:14]


def plain_photo(path, number):
    """PPM, whose bytes no library's release can change."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4), (number % 256, number // 256, 0)).save(path, "PPM")


def photos(folder, parts=("",)):
    for number in range(15 * 4):
        name = number // 4
        plain_photo(folder / parts[name % len(parts)] / f"Kind_{name}" / f"{number}.ppm", number)
    return {"kind": "folder", "path": str(folder), "split_seed": 3}


def birds(folder):
    for number, file in enumerate(sorted(write_cub(folder, 12, 4, captions=2).rglob("*.jpg"))):
        plain_photo(file, number)
    return {"kind": "cub", "path": str(folder), "pixels": 32}


def animals(folder):
    write_inat_anim(folder, classes=15, width=4)
    with h5py.File(folder / "image_embeddings_resnet-152.hdf5", "r+") as file:
        file["images"][...] = np.arange(90 * 4).reshape(90, 4)
    return {"kind": "inat_anim", "path": str(folder)}


ABLATED = [
    {"shots": [1, 2], "descriptions": [1, "all"]},
    {"language": ["no_color", "shuffled_captions"]},
]
FEW = {name: {"train_queries": 2} for name in ("protonet", "am3", "lsl")}
STUDIES = {
    "every method": lambda _: {
        "data": {"kind": "shapeworld_classes", "classes": 15},
        "grid": {"shots": [0, 1]},
        "methods": {name: {} for name in FIRST_METHODS}
        | {"own": {"source": f"{OWN}:GatedPrototypes"}},
    },
    "folder": lambda folder: {"data": photos(folder), "grid": ABLATED, "methods": FEW},
    "split folders": lambda folder: {
        "data": photos(folder, ("train", "val", "test")) | {"image_size": 64, "image_stage": 2},
        "methods": FEW,
    },
    "cub": lambda folder: {"data": birds(folder), "methods": FEW},
    "inat_anim": lambda folder: {"data": animals(folder), "methods": FEW},
    "shapeworld": lambda _: {
        "data": {"kind": "shapeworld", "concepts": 12, "train_tasks": 8, "scenes": 100},
        "grid": {"backbone": ["frozen", "conv4"]},
        "methods": ["meta", "l3"],
    },
}


def study_keys(name, folder, *sets):
    """Every trial's key, were each search won by its defaults."""
    values = {"name": name, "episodes": {"ways": 3, "queries": 2}, "seeds": 2}
    values |= {"search": {"trials": 1}, **STUDIES[name](folder / "data")}
    values["data"] |= {"image_encoder": "tiny/paired", "text_encoder": "tiny/paired"}
    (folder / "study.yaml").write_text(json.dumps(values))
    schedule = open_in_process(folder / "study.yaml", folder / "out", *sets).schedule
    best = Point(step=1, train_loss=1, val_loss=1, val_accuracy=0.5)
    while job := schedule.take():
        fixed = {"method": "", "shots": 0, "seed": 0, "settings": job.cell.space.start}
        trial = Trial(key=job.key, kind=job.kind, status="complete", best=best, **fixed)
        schedule.record(job, trial)
    return {job.name: key for key, job in schedule.jobs.items()}


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_file_keeps_its_keys(name, tmp_path):
    assert study_keys(name, tmp_path) == json.loads((HERE / "keys.json").read_text())[name]
