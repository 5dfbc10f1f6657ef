"""Study folders with made-up trials, written through the real store."""

import base64
import io
import itertools
import json
import math
import random
from statistics import fmean, stdev

from PIL import Image
from pydantic import TypeAdapter

from analysis.records.manifest import (
    Card,
    Cell,
    Encoding,
    ExampleClass,
    Manifest,
    MethodInfo,
    Search,
    SplitCard,
)
from analysis.records.trial import EpisodeScores, Point, Summary, Trial
from analysis.store import DECODED, EPISODES, Store

METHODS = {
    "protonet": ("ProtoNet", "never"),
    "maml": ("MAML", "never"),
    "am3": ("AM3", "always"),
    "fumi": ("FuMI", "always"),
    "meta": ("Meta", "never"),
    "l3": ("L3", "training"),
    "lsl": ("LSL", "training"),
    "zero_shot": ("Zero-shot", "always"),
}
COUNTERPARTS = {"fumi": "maml", "am3": "protonet", "l3": "meta", "lsl": "meta"}
BUILT_IN = (
    *("dataset", "encoder", "class_split", "shots", "language", "descriptions"),
    *("test_ways", "val_shots", "imbalance"),
)
ABLATIONS = ["color_only", "no_color", "shuffled_words", "shuffled_captions"]
SPACE = {
    "lr": {"low": 1e-5, "high": 1e-2, "log": True},
    "dropout": {"low": 0.0, "high": 0.5, "log": False},
    "scaling": {"choices": ["none", "center", "unit"]},
}
HOSTILE = r"=1+1 a_b 5% & <script>alert(1)</script> $x^{2$ \bad #|~[é]猫"


def info(method):
    label, language = METHODS.get(method, (method, "always"))
    return MethodInfo(label=label, language=language, counterpart=COUNTERPARTS.get(method))


def cell(method, shots=1, scores=None, language="full", descriptions=20, **axes):
    """`scores` has, for each seed, an accuracy in percent, "pending", "crashed" or "diverged".

    `("diverged", accuracy)` is a run that was tested at its best checkpoint.
    """
    if info(method).language == "never":
        language = descriptions = None
    axes = {"shots": shots, "language": language, "descriptions": descriptions, **axes}
    return method, axes, scores


def jackson_cells():
    """Methods by shots at D = 20, with ablations and other Ds at 1 shot."""
    cells = [cell(m, s) for m in ("protonet", "maml", "am3", "fumi") for s in (1, 3, 5, 10)]
    cells += [cell("am3", 0)]
    cells += [cell(m, language=kind) for m in ("am3", "fumi") for kind in ABLATIONS]
    return cells + [cell(m, descriptions=d) for m in ("am3", "fumi") for d in (1, 5, 10)]


def across_cells(methods=("protonet", "am3"), shots=(1,), **axes):
    """Every combination of `axes`, with plausible scores."""
    places = [dict(zip(axes, at, strict=True)) for at in itertools.product(*axes.values())]
    return [cell(m, k, descriptions="all", **at) for m in methods for at in places for k in shots]


def mu_cells(shots=4, descriptions="all"):
    cells = [cell(m, shots, descriptions=descriptions) for m in ("meta", "l3", "lsl")]
    return cells + [cell("lsl", shots, None, kind, descriptions) for kind in ABLATIONS]


def png(shade, width=32):
    content = io.BytesIO()
    Image.new("RGB", (width, 32), (shade % 256, 120, 200)).save(content, "PNG")
    return content.getvalue()


def make_card(splits=("test",), text="a small bird with a red belly", class_splits=1, **changes):
    classes = [f"{text[:12]} {number}" for number in range(8)]
    split = SplitCard(
        classes=classes,
        images=388,
        fingerprint="same",
        images_per_class=list(range(45, 53)),
        description_words={7: 3, 9: 12, 10: 20, 14: 5},
    )
    parts = [dict.fromkeys(("train", "val", *splits), split) for _ in range(class_splits)]
    for number, each in enumerate(parts if class_splits > 1 else ()):
        names = [f"{text[:12]} {(number + n) % 40}" for n in range(40)]
        for name, chosen in (("test", names[:8]), ("val", names[8:16]), ("train", names[16:])):
            sizes = [50] * len(chosen)
            each[name] = split.model_copy(update={"classes": chosen, "images_per_class": sizes})
    thumbnail = [base64.b64encode(png(shade)).decode() for shade in (0, 80, 160)]
    example = [
        ExampleClass(name=name, text=text, support=thumbnail[:1], query=thumbnail[1:])
        for name in classes[:3]
    ]
    fields = {
        "label": "Birds",
        "kind": "cub",
        "generated": False,
        "protocol": "episodes",
        "fixed_tasks": False,
        "class_splits": parts,
        "example": example,
    }
    return Card(**fields | changes)


def write_study(
    folder, cells, seeds=3, budget=0, card=None, name="birds", episodes=12, space=SPACE, **config
):
    """Cells without scores get plausible ones. With a budget, each method and shots is searched."""
    store, card, rng = Store(folder), card or make_card(), random.Random(0)
    seeds = list(range(1, len(cells[0][2] or range(seeds)) + 1))
    names = list(dict.fromkeys(axis for _, axes, _ in cells for axis in axes))
    settings = [axis for axis in names if axis not in BUILT_IN]
    datasets = dict.fromkeys(axes["dataset"] for _, axes, _ in cells if "dataset" in axes)
    cards = {each: card.model_copy(update={"label": each}) for each in datasets}
    ways = 1 if card.protocol == "yes_no" else 5
    planned, searches = [], {}
    for number, (method, axes, scores) in enumerate(cells):
        axes = {axis: axes.get(axis) for axis in names}
        group = f"search{len(searches)}"
        group = next((k for k, s in searches.items() if _serves(s, method, axes)), group)
        inherited = group in searches
        if budget and not inherited:
            searches[group] = _search(store, group, method, axes, budget, space, rng)
        scores = scores or [_plausible(method, axes) + rng.gauss(0, 0.5) for _ in seeds]
        keys = {seed: f"cell{number}-{seed}" for seed in seeds}
        for seed, score in zip(seeds, scores, strict=True):
            _seed_trial(store, card, keys[seed], method, axes, seed, score, episodes, rng)
        planned.append(
            Cell(
                id=f"cell{number}",
                method=method,
                axes=axes,
                dataset=axes.get("dataset", card.label),
                encoder=axes.get("encoder", "tiny"),
                class_split=axes.get("class_split", 0),
                ways=axes.get("test_ways", ways),
                search=group if budget else None,
                inherited=inherited,
                settings={"lr": 0.001, **{axis: axes[axis] for axis in settings}},
                trials=keys,
            )
        )
    defaults = {
        "name": name,
        "paper": None,
        "data": {"kind": card.kind, "image_encoder": "microsoft/resnet-50", "text_encoder": "bert"},
        "episodes": {"ways": ways, "queries": 20, "val": 200, "test": episodes},
        "train": {"steps": 600, "select": "accuracy", "precision": "float32"},
        "seeds": len(seeds),
    }
    store.save_manifest(
        Manifest(
            name=name,
            version="0.1.0",
            command=f"python -m study.run --space {name}",
            config=defaults | config,
            cards=cards or {card.label: card},
            encodings=[
                Encoding(
                    dataset=dataset,
                    encoder=encoder,
                    keys=(defaults | config)["data"],
                    image_encoder={"name": f"models/{encoder}" if "encoder" in names else encoder},
                    text_encoder={"name": "bert"},
                )
                for dataset, encoder in dict.fromkeys((c.dataset, c.encoder) for c in planned)
            ],
            setting_axes=settings,
            axes=names,
            seeds=seeds,
            methods={method: info(method) for method, _, _ in cells},
            cells=planned,
            searches=list(searches.values()),
        )
    )
    return folder


def edit_manifest(folder, change):
    manifest = Store(folder).manifest()
    change(manifest)
    Store(folder).save_manifest(manifest)
    return folder


def stored_episodes(store, key):
    """By test split, checked against the documented shape."""
    content = (store.trial_folder(key) / EPISODES).read_bytes()
    return TypeAdapter(dict[str, EpisodeScores]).validate_json(content)


def edit_trial(folder, key, **changes):
    file = folder / "trials" / key / "trial.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def _serves(search, method, axes):
    return search.method == method and all(search.axes.get(n) == axes.get(n) for n in BUILT_IN[:4])


def _plausible(method, axes):
    depth = axes["descriptions"] if isinstance(axes["descriptions"], int) else 20
    kept = {None: 0, "full": 1, "shuffled_captions": -0.1}.get(axes["language"], 0.6)
    gain = 12 * kept * depth / (depth + 3) / max(axes["shots"], 1)
    data = len(axes.get("dataset", "")) + len(axes.get("encoder", "")) - axes.get("class_split", 0)
    return 88 - data - 25 / (axes["shots"] + 0.8) + gain - len(method) % 3


def _curve(score, steps):
    return [
        Point(
            step=step,
            train_loss=math.exp(-step / 300) if step else None,
            val_loss=1.0,
            val_accuracy=score / 100 * (1 - 0.4 * math.exp(-step / 120)),
        )
        for step in steps
    ]


def _search(store, name, method, axes, budget, space, rng):
    scores = {}
    keys = [f"{name}-{number}" for number in range(budget)]
    for number, key in enumerate(keys):
        status = {2: "pruned", 3: "diverged"}.get(number, "complete")
        # The pruned trial scores highest, and still must not win.
        score = 99 if status == "pruned" else _plausible(method, axes) - rng.uniform(0, 15)
        curve = _curve(score, (300, 600))
        trial = Trial(
            key=key,
            kind="search",
            status=status,
            reason="the loss became NaN" if status == "diverged" else None,
            method=method,
            shots=axes["shots"],
            seed=0,
            settings={setting: _draw(bounds, rng) for setting, bounds in space.items()},
            curve=curve,
            best=None if status == "diverged" else curve[-1],
        )
        store.save_trial(trial, {})
        if status == "complete":
            scores[key] = score
    winner = max(scores, key=scores.get)
    return Search(
        id=name, method=method, axes=axes, space=space, budget=budget, trials=keys, winner=winner
    )


def _draw(space, rng):
    if "choices" in space:
        return rng.choice(space["choices"])
    if space["log"]:
        return math.exp(rng.uniform(math.log(space["low"]), math.log(space["high"])))
    return rng.uniform(space["low"], space["high"])


def _seed_trial(store, card, key, method, axes, seed, score, episodes, rng):
    if score == "pending":
        return
    status, score = score if isinstance(score, tuple) else ("complete", score)
    trial = Trial(
        key=key,
        kind="seed",
        status=score if isinstance(score, str) else status,
        method=method,
        shots=axes["shots"],
        seed=seed,
        settings={"lr": 0.001},
        versions={"torch": "2.11"},
        device="cpu",
        seconds=20.0,
    )
    if isinstance(score, str):
        store.save_trial(trial.model_copy(update={"reason": f"because <b>{score}</b>"}), {})
        return
    trial.curve = _curve(score, (0,) if method == "zero_shot" else range(100, 700, 100))
    trial.best = trial.curve[-1]
    tests, width = {}, 1 if card.protocol == "yes_no" else 2
    for position, split in enumerate(name for name in card.splits if name.startswith("test")):
        # Each further split scores 2 points more. Class 0 and the odd episodes are hardest.
        spread = [0.05 * (-1) ** number + rng.uniform(-0.02, 0.02) for number in range(episodes)]
        accuracy = [(score + 2 * position) / 100 + each - fmean(spread) for each in spread]
        classes = [[number % 8, (number + 3) % 8][:width] for number in range(episodes)]
        tests[split] = {
            "classes": classes,
            "accuracy": accuracy,
            "class_accuracy": [[0.3 + 0.08 * each for each in pair] for pair in classes],
            "confusions": [[0, 0, 60], [0, 3, 30], [0, 5, 10], [3, 0, 5], [3, 3, 45]][
                : 5 * width - 5
            ],
            "calibration": [[0, 0, 0]] * 8 + [[100, 85.0, 65], [50, 47.5, 40]],
        }
        trial.test[split] = Summary(mean=fmean(accuracy), sd=stdev(accuracy), episodes=episodes)
    files = {EPISODES: json.dumps(tests).encode()}
    if info(method).language == "training":
        decoded = [{"name": "a red cross", "text": card.example[0].text, "image": "decoded-0.png"}]
        files |= {DECODED: json.dumps(decoded).encode(), "decoded-0.png": png(200, 128)}
    store.save_trial(trial, files)
