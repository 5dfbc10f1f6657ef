"""A running trial's state as safetensors bytes, from which it goes on exactly as it would have."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from trainables.model import Model, to_bytes
from trainables.spec import Validation


@dataclass
class History:
    curve: list[Validation] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0.0


def save_checkpoint(model: Model, optimizer: torch.optim.Optimizer, history: History) -> bytes:
    record = {"curve": [asdict(point) for point in history.curve], "seconds": history.seconds}
    groups = {
        "record": {"json": torch.tensor(list(json.dumps(record).encode()), dtype=torch.uint8)},
        "model": model.state_dict(),
        "best": history.best_weights,
        **optimizer.state_dict()["state"],
    }
    return to_bytes(
        {f"{group}/{name}": value for group, own in groups.items() for name, value in own.items()}
    )


def load_checkpoint(content: bytes, model: Model, optimizer: torch.optim.Optimizer) -> History:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in safetensors.torch.load(content).items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    record = json.loads(groups.pop("record")["json"].numpy().tobytes())
    model.load_state_dict(groups.pop("model"))
    best = groups.pop("best")

    # The fused optimiser needs each moment laid out in memory like its parameter.
    parameters = optimizer.param_groups[0]["params"]
    state = {
        int(index): {
            name: torch.empty_like(parameters[int(index)]).copy_(value) if name != "step" else value
            for name, value in moments.items()
        }
        for index, moments in groups.items()
    }
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return History([Validation(**point) for point in record["curve"]], best, record["seconds"])
