"""Which of this machine's GPUs torch can use."""

import re
import warnings
from typing import NamedTuple

import torch


class UsableGpus(NamedTuple):
    cards: int
    problem: str | None = None
    """Why a card of this machine is not among them, and what to do."""


def usable_gpus() -> UsableGpus:
    """`torch.cuda.device_count()` also counts cards that CUDA cannot start. It makes no context."""
    seen = torch.cuda.device_count()
    fix = "or install the torch that is built for it (pytorch.org/get-started)"
    with warnings.catch_warnings(action="ignore"):
        if seen and not torch.cuda.is_available():
            return UsableGpus(
                0,
                f"CUDA {torch.version.cuda} cannot start on this machine's GPU "
                f"({_refusal()}). Update the NVIDIA driver, {fix}.",
            )
        built = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
        for card in range(seen if built else 0):
            major, minor = torch.cuda.get_device_capability(card)
            if 10 * major + minor < min(map(int, built)):
                return UsableGpus(
                    card,  # Ray hands out the first so many.
                    f"GPU {card}, {torch.cuda.get_device_name(card)}, is too old for this torch. "
                    f"Leave it out of CUDA_VISIBLE_DEVICES, {fix}.",
                )
    return UsableGpus(seen)


def _refusal() -> str:
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return str(error).split(". ")[0].rstrip(".")
    return "it gives no reason"
