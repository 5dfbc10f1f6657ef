"""Small study files, and plans of them that need no data on disk."""

import json

from study.file.config import parse_config
from study.file.reading import read_values
from study.planning.data import CellData
from study.planning.plan import make_plan
from trainables.data.pool import PARTS, Pool, Split
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks


def write_study(path, **keys):
    """A valid study of generated data, with `keys` replaced. JSON is YAML too."""
    data = {"kind": "shapeworld_classes", "classes": 25}
    plain = {"name": "small", "data": data, "class_splits": 1, "methods": ["protonet"]}
    path.write_text(json.dumps(plain | keys))
    return path


def config_of(path, *sets):
    return parse_config(read_values(path, sets))


def plan_of(path, *sets, binary=False, pixels=True):
    config = config_of(path, *sets)
    config.settle(one_split=True)
    train = Split((), (), (), "", pictures=[] if pixels else None)
    splits = [dict.fromkeys(PARTS, train)]
    protocol = YesNoTasks if binary else NWayEpisodes
    pool = Pool("none", (), (), ())
    return make_plan(config, [CellData("none", "none", 0, config.data, pool, protocol, splits)])
