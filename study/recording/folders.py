"""Which folder a study goes into. A study of other data never takes one over."""

import contextlib
import itertools
import re
import shlex
from pathlib import Path

from analysis.records.manifest import Encoding, Manifest
from analysis.records.trial import FORMAT
from analysis.store import Store, StoreError
from study.file.config import Config
from study.planning.data import CellData
from study.planning.plan import Plan
from trainables.cache import digest
from trainables.errors import InputError

RUNS = Path("runs")


def default_folder(config: Config, plan: Plan, data_given: bool) -> Path:
    """Where this study already is, even if its data has moved; or else the first free name."""
    plain = _slug(config.name)
    for folder in sorted(RUNS.glob(f"{plain}*")):
        with contextlib.suppress(StoreError):
            if _is_this_study(Store(folder).manifest(), config, plan):
                return folder
    data = plan.data[0]
    full = f"{plain}-{_slug(Path(_path(data) or str(data.keys.kind)).stem)}"
    first = [full] if data_given and not config.datasets else [plain, full]
    for name in itertools.chain(first, (f"{full}-{number}" for number in itertools.count(2))):
        if not Store(folder := RUNS / name).has_manifest():
            break
        held = Store(folder).manifest()
        if held.name == config.name and (held.format < FORMAT or _same_data(held, plan)):
            break
        if held.name != config.name and name == plain:
            raise InputError(
                f"the name {config.name!r} gives the folder of the study {held.name!r}. Give this "
                "one its own with --out DIR or, if it is that study renamed, go on with "
                f"--out {shlex.quote(str(folder))}."
            )
    return folder


def refuse_other_data(earlier: Manifest | None, plan: Plan, folder: Path) -> None:
    if earlier and not _same_data(earlier, plan):
        raise InputError(
            f"{folder} holds a study of other data ({', '.join(earlier.cards)}), whose report this "
            "one would replace. Give another --out."
        )


def _is_this_study(held: Manifest, config: Config, plan: Plan) -> bool:
    """A copy of the data, beside the original, is not taken for it."""
    left = {each.keys.get("path") for each in held.encodings} - set(map(_path, plan.data))
    moved = not any(path and Path(path).exists() for path in left)
    same = (held.name, held.format) == (config.name, FORMAT)
    return same and moved and _same_data(held, plan)


def _same_data(held: Manifest, plan: Plan) -> bool:
    """Data sets may be added and dropped, but one must stay, and no name may pass to another."""
    pairs = [
        (encoding.dataset == data.dataset, _same_data_set(held, encoding, data))
        for encoding in {each.dataset: each for each in held.encodings}.values()
        for data in {each.dataset: each for each in plan.data}.values()
    ]
    return any(same for _, same in pairs) and all(same for named, same in pairs if named)


def _same_data_set(held: Manifest, encoding: Encoding, data: CellData) -> bool:
    """The same images wherever they are, or an edit of what was in the same place."""
    was, now = held.cards[encoding.dataset].splits, data.class_splits[0]
    if all(was[part].fingerprint == now[part].fingerprint for part in ("train", "test")):
        return True
    classes = [{name for part in splits.values() for name in part.classes} for splits in (was, now)]
    keys = data.keys.model_dump(mode="json")
    places = [
        (each["kind"], each.get("path"), each.get("seed", 0)) for each in (encoding.keys, keys)
    ]
    return places[0] == places[1] and bool(classes[0] & classes[1] or not keys.get("path"))


def _path(data: CellData) -> str | None:
    return (data.keys.model_extra or {}).get("path")


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:60] or digest(name)
