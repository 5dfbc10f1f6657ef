"""Running a study again mends what its folder has lost."""

import pytest

from analysis import frames
from tests.study.in_process import finish, open_in_process, run_in_process
from tests.study.small_studies import features_study


@pytest.mark.parametrize("harm", ["delete", "truncate"])
@pytest.mark.parametrize(
    ("pattern", "reruns"),
    [("images/*.json", 0), ("trials/*/predictions.json", 1), ("trials/*/trial.json", 1)],
)
def test_a_lost_file_is_made_again(tmp_path, harm, pattern, reruns):
    space, out = features_study(tmp_path, search={"trials": 0}), tmp_path / "out"
    run_in_process(space, out)
    before, file = frames.predictions(out), min(out.glob(pattern))
    file.unlink() if harm == "delete" else file.write_bytes(file.read_bytes()[:20])
    assert len(finish(open_in_process(space, out))) == reruns
    assert frames.predictions(out).equals(before)


def test_truncated_weights_are_trained_again_for_a_later_test(tmp_path):
    keys = {"episodes": {"ways": 2, "queries": 2, "val": 2, "test": 4}, "train": {"steps": 2}}
    keys |= {"protocol": "episodes", "search": {"trials": 0}, "seeds": 1, "methods": ["protonet"]}
    space, out = features_study(tmp_path, **keys), tmp_path / "out"
    run_in_process(space, out)
    (weights,) = out.glob("trials/*/weights.safetensors")
    whole = weights.read_bytes()
    weights.write_bytes(whole[:100])
    assert run_in_process(space, out, "grid.test_ways=[3]").schedule.complete
    assert run_in_process(space, out, "grid.test_ways=[2, 3]").schedule.complete
    assert weights.read_bytes() == whole
