"""A running trial's state as safetensors bytes, from which it goes on exactly as it would have."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from trainables.training.adam import Adam
from trainables.training.model import Model, to_bytes
from trainables.training.spec import LoggedMean, Validation


@dataclass
class History:
    curve: list[Validation] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0.0
    logged: list[LoggedMean] = field(default_factory=list)


def save_checkpoint(model: Model, optimizer: Adam, history: History) -> bytes:
    record = {"curve": [asdict(point) for point in history.curve], "seconds": history.seconds}
    record["logged"] = history.logged
    groups = {
        "record": {"json": torch.tensor(list(json.dumps(record).encode()), dtype=torch.uint8)},
        "model": model.state_dict(),
        "best": history.best_weights,
        "optimizer": optimizer.state(),
    }
    return to_bytes(
        {
            f"{group}/{name}": value
            for group, tensors in groups.items()
            for name, value in tensors.items()
        }
    )


def load_checkpoint(content: bytes, model: Model, optimizer: Adam) -> History:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in safetensors.torch.load(content).items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    record = json.loads(groups["record"]["json"].numpy().tobytes())
    model.load_state_dict(groups["model"])
    for name, tensor in optimizer.state().items():
        tensor.copy_(groups["optimizer"][name])
    curve = [Validation(**point) for point in record["curve"]]
    return History(
        curve, groups["best"], record["seconds"], [LoggedMean(*at) for at in record["logged"]]
    )
