import pytest
import torch

from trainables.gpus import usable_gpus


@pytest.mark.parametrize(
    ("cards", "starts", "usable", "said"),
    [
        ([], False, 0, None),
        ([(9, 0), (7, 5)], True, 2, None),
        ([(9, 0)], False, 0, "(The NVIDIA driver on your system is too old (found version 12040))"),
        ([(8, 6), (6, 1)], True, 1, "GPU 1, card 1, is too old"),
    ],
)
def test_only_cards_that_cuda_can_start_are_counted(monkeypatch, cards, starts, usable, said):
    def init():
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 12040). Please update it."
        )

    for name, function in {
        "device_count": lambda: len(cards),
        "is_available": lambda: starts,
        "init": init,
        "get_arch_list": lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"],
        "get_device_capability": cards.__getitem__,
        "get_device_name": "card {}".format,
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    found = usable_gpus()
    assert found.cards == usable and (said in found.problem if said else found.problem is None)
