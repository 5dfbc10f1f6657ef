"""The papers' figures beside a study's own, and how the two protocols differ."""

from dataclasses import dataclass, field

from analysis.records import Value
from analysis.render.layout import Entry, Table
from analysis.stats.results import Interval, Result, Study
from analysis.stats.sweeps import axis_values, main_point
from analysis.tabulate import captions
from analysis.tabulate.accuracy import accuracy_entry, caveats


@dataclass(frozen=True)
class Protocol:
    paper: str
    data: str
    kind: str
    uncertainty: str
    figures: dict[tuple[str, int, str], str]
    """By method, shots and language, with the digits that the source gives."""
    config: dict[tuple[str, str], Value]
    """The paper's values for keys of the study file."""
    encoders: dict[str, str] = field(default_factory=dict)
    classes: int | None = None
    images: int | None = None
    seeds: int | None = None
    descriptions: int | None = None
    backbone: str = "frozen"


_JACKSON = Protocol(
    paper="Jackson et al. (2022)",
    data="iNat-Anim",
    kind="inat_anim",
    uncertainty="the paper's stated uncertainty over 5 seeds",
    figures={
        (method, shots, "full"): figure
        for method, row in {
            "protonet": ["", "71.7 ± 0.2", "83.9 ± 0.3", "85.9 ± 0.2", "88.3 ± 0.2"],
            "maml": ["", "72 ± 1", "81 ± 1", "84 ± 2", "87.1 ± 0.1"],
            "am3": ["71.0 ± 0.8", "80.8 ± 0.4", "85.9 ± 0.5", "86.3 ± 0.6", "88.5 ± 0.2"],
            "fumi": ["", "78.9 ± 0.4", "82.7 ± 0.6", "85.1 ± 0.4", "87.1 ± 0.2"],
        }.items()
        for shots, figure in zip((0, 1, 3, 5, 10), row, strict=True)
        if figure
    },
    config={
        ("data", "text"): "description",
        ("episodes", "ways"): 5,
        ("episodes", "queries"): 20,
        ("episodes", "test"): 1000,
        ("train", "steps"): 50_000,
        ("train", "select"): "loss",
    },
    encoders={"image_encoder": "ResNet-152", "text_encoder": "bert-base-uncased"},
    classes=673,
    images=195_605,
    seeds=5,
)
_MU_SHAPEWORLD = Protocol(
    paper="Mu et al. (2020)",
    data="ShapeWorld",
    kind="shapeworld",
    uncertainty="1.96 sd/√n over one model's episodes",
    figures={
        ("meta", 4, "full"): "60.59 ± 1.07",
        ("l3", 4, "full"): "66.60 ± 1.18",
        ("lsl", 4, "full"): "67.29 ± 1.03",
        ("lsl", 4, "color_only"): "64.2",
        ("lsl", 4, "no_color"): "64.6",
        ("lsl", 4, "shuffled_words"): "67.1",
        ("lsl", 4, "shuffled_captions"): "57.0",
    },
    config={
        ("data", "concepts"): 3000,
        ("data", "train_tasks"): 9000,
        ("episodes", "test"): 4000,
        ("train", "steps"): 5000,
        ("train", "select"): "accuracy",
    },
    encoders={"image_encoder": "VGG-16"},
)
_MU_BIRDS = Protocol(
    paper="Mu et al. (2020)",
    data="Birds (CUB-200-2011)",
    kind="cub",
    uncertainty="1.96 sd/√n over one model's episodes",
    figures={
        ("meta", 1, "full"): "57.97 ± 0.96",
        ("l3", 1, "full"): "53.96 ± 1.06",
        ("lsl", 1, "full"): "61.24 ± 0.96",
    },
    config={
        ("data", "pixels"): 84,
        ("data", "augment"): True,
        ("episodes", "ways"): 5,
        ("episodes", "queries"): 16,
        ("episodes", "test"): 600,
        ("train", "steps"): 60_000,
        ("train", "select"): "accuracy",
    },
    classes=200,
    descriptions=20,
    backbone="conv4",
)
_KEYS = {
    "text": "text from",
    "augment": "augmentation",
    "concepts": "concepts",
    "train_tasks": "training tasks",
    "pixels": "image side",
    "ways": "ways",
    "queries": "queries per class",
    "test": "test episodes",
    "steps": "training steps",
    "select": "checkpoints chosen by validation",
}


def published_table(study: Study, interval: Interval) -> Table | None:
    protocol = _protocol(study)
    if protocol is None:
        return None
    point = main_point(study)
    for axis, value in (("descriptions", protocol.descriptions), ("backbone", protocol.backbone)):
        if axis in point and value in axis_values(study, axis):
            point[axis] = value
    blocks: dict[str, list[list[Entry]]] = {}
    results = []
    for (method, shots, language), figure in protocol.figures.items():
        condition: dict[str, Value] = {"shots": shots, "language": language}
        if result := study.at(point | condition).get(method):
            results.append(result)
            blocks.setdefault(method, []).append(
                [
                    Entry(study.label(method)),
                    Entry(captions.language_at_test(study, method)),
                    Entry(captions.place(condition)),
                    Entry(figure, suffix="" if language == "full" else "‡"),
                    accuracy_entry(result, interval),
                ]
            )
    if not results:
        return None
    notes = [
        f"Published: on {protocol.data}, ± {protocol.uncertainty}.",
        f"This study: {captions.uncertainty(study, interval)} {captions.budget(study, results)}",
    ]
    if any(result.axes["language"] not in (None, "full") for result in results):
        notes.append("‡ From the authors' recorded runs; the paper shows these only as bars.")
    if differences := _differences(study, protocol, results):
        notes.append(f"This study differs from the paper's protocol: {'; '.join(differences)}.")
    else:
        notes.append("The data, episodes and training show no departure from the paper's.")
    if fixed := _fixed_settings(study, list(blocks)):
        notes.append(f"Set by the study file: {'; '.join(fixed)}.")
    return Table(
        f"{study.store.folder.name} published",
        f"Test accuracy (%) published by {protocol.paper} and reproduced on "
        f"{captions.data_name(study)}",
        notes + caveats(results, interval),
        ["Method", "Language at test", "Condition", "Published", "This study"],
        "lllrr",
        list(blocks.values()),
    )


def _protocol(study: Study) -> Protocol | None:
    mu = _MU_SHAPEWORLD if study.card.binary else _MU_BIRDS
    return {"jackson2022": _JACKSON, "mu2020": mu}.get(study.manifest.config.get("paper") or "")


def _differences(study: Study, protocol: Protocol, results: list[Result]) -> list[str]:
    card = study.card
    found: list[tuple[str, object, object]] = []
    if card.kind != protocol.kind or card.generated:
        found.append(("data", captions.data_name(study), f"the authors' {protocol.data}"))
    else:
        splits = card.splits.values()
        found.append(("classes", sum(len(split.classes) for split in splits), protocol.classes))
        found.append(("images", sum(split.images for split in splits), protocol.images))
    backbones = {(r.cell.settings or {}).get("backbone", protocol.backbone) for r in results}
    found += [("backbone", backbone, protocol.backbone) for backbone in sorted(map(str, backbones))]
    for key, theirs in protocol.encoders.items():
        ours = str(study.config("data", key))
        brought = key == "image_encoder" and card.kind == "inat_anim"
        if brought:
            ours = str(study.config("data", "features") or theirs)
        if _letters(theirs) not in _letters(ours) and "frozen" in backbones:
            found.append((key.replace("_", " "), ours, theirs))
    for (section, key), value in protocol.config.items():
        found.append((_KEYS[key], study.config(section, key), value))
    depths = dict.fromkeys(result.axes["descriptions"] for result in results)
    found += [("D", depth, protocol.descriptions) for depth in depths]
    found.append(("seeds", len(study.manifest.seeds), protocol.seeds))
    if protocol is _MU_BIRDS and not study.config("data", "word_vectors"):
        found.append(("initial word vectors", "random", "GloVe"))
    if study.config("train", "precision") != "float32":
        found.append(("precision", study.config("train", "precision"), "float32"))
    if len(study.splits) == 1 and protocol is _MU_SHAPEWORLD:
        found.append(("split", study.splits[0], "the mean of test and test_same"))
    if any(result.search for result in results):
        found.append(("settings", "searched", "the authors' own"))
    return [
        f"{what} {_shown(ours)}, not {_shown(theirs)}"
        for what, ours, theirs in found
        if None not in (ours, theirs) and ours != theirs
    ]


def _fixed_settings(study: Study, methods: list[str]) -> list[str]:
    """The defaults are the papers' values, so only these can differ without a search."""
    written = study.manifest.config.get("methods") or {}
    found = []
    for method in methods:
        own = (written.get(method) or {}).items()
        fixed = [
            f"{name} by shots" if isinstance(value, dict) else f"{name}={captions.setting(value)}"
            for name, value in own
            if not isinstance(value, dict) or "by_shots" in value
        ]
        found += [f"{study.label(method)}'s {', '.join(fixed)}"] if fixed else []
    return found


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:,}" if isinstance(value, int) else str(value)
