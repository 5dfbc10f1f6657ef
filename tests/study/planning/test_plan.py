import random

import pytest

from study.file.reading import SHIPPED
from study.file.space import MethodEntry
from tests.study.study_files import plan_of, write_study
from trainables.errors import InputError
from trainables.methods import BUILT_IN


@pytest.fixture
def plan(tmp_path):
    def make(methods, grid, binary=False, pixels=True, **keys):
        path = write_study(tmp_path / "study.yaml", methods=methods, grid=grid, **keys)
        return plan_of(path, binary=binary, pixels=pixels)

    return make


def names(cells):
    return [cell.name for cell in cells]


def anchors(plan):
    return {group.anchor.name: len(group.cells) for group in plan.groups}


def test_a_method_runs_once_along_an_axis_that_it_ignores(plan):
    grid = {"language": ["full", "no_color"], "descriptions": [1, 5], "hidden": [8, 16]}
    made = plan(["protonet", "maml", "am3"], grid, seeds=3, search={"trials": 4})
    assert [cell.entry.name for cell in made.cells] == ["protonet"] + 2 * ["maml"] + 8 * ["am3"]
    assert made.cells[0].axes == {
        "shots": 1,
        "language": None,
        "descriptions": None,
        "hidden": None,
    }
    assert made.trials == 11 * 3 + 4 * (4 + 3 * 2)


def test_a_setting_that_changes_nothing_is_an_ignored_axis(plan):
    made = plan(["meta"], {"backbone": ["frozen", "conv4"], "scaling": ["none", "unit"]})
    assert [cell.axes["scaling"] for cell in made.cells] == ["none", "unit", None]


def test_blocks_that_overlap_share_their_cells(plan):
    made = plan(["am3"], [{"shots": [1, 5, 1]}, {"shots": 1, "language": ["full", "no_color"]}])
    assert names(made.cells) == ["AM3 1-shot", "AM3 5-shot", "AM3 1-shot no_color"]


def test_points_that_a_method_cannot_run_are_left_out_and_said_to_be(plan):
    grid = {"shots": [0, 1], "method": ["maml", "am3", "meta", "zero_shot"]}
    made = plan(["maml", "am3", "meta", "zero_shot", "anil"], grid, pixels=False)
    assert names(made.cells) == ["MAML 1-shot", "AM3 0-shot", "AM3 1-shot"]
    for said in ("MAML is left out at 0 shots", "no pixels", "paired model", "ANIL is left out"):
        assert any(said in f"{each.method} is left out {each.reason}" for each in made.skipped)
    binary = plan(["protonet", "meta"], {}, binary=True)
    assert names(binary.cells) == ["Meta 4-shot"] and "yes-or-no" in binary.skipped[0].reason


def test_a_method_set_to_false_leaves_the_grid_too():
    made = plan_of(SHIPPED / "lsl.yaml", "methods.lsl=false", binary=True)
    assert names(made.cells) == ["Meta 4-shot", "L3 4-shot"]


@pytest.mark.parametrize("seed", range(4))
def test_the_anchor_does_not_depend_on_the_order_of_the_file(plan, seed):
    def mixed(*values):
        return random.Random(seed).sample(values, len(values))

    grid = mixed(
        {"shots": mixed(1, 5), "descriptions": mixed(1, 20, 5), "hidden": mixed(8, 512, 16)},
        {"shots": 1, "descriptions": 50, "language": mixed("no_color", "shuffled_words")},
    )
    made = plan(["am3"], grid, search={"per": ["method"]})
    assert anchors(made) == {"AM3 1-shot D=20 hidden=512": 20}


def test_all_descriptions_are_the_largest_d(plan):
    assert anchors(plan(["am3"], {"descriptions": [500, "all", 1]})) == {"AM3 1-shot": 3}


def test_search_per_decides_which_cells_share_a_search(plan):
    grid = {"shots": [1, 5], "language": ["no_color", "full"]}
    assert list(anchors(plan(["fumi"], grid)).values()) == [1, 1, 1, 1]
    by_shots = plan(["fumi"], grid, search={"per": ["method", "shots"]})
    assert anchors(by_shots) == {"FuMI 1-shot": 2, "FuMI 5-shot": 2}
    assert anchors(plan(["fumi"], grid, search={"per": ["method", "language"]})) == {
        "FuMI 1-shot": 2,
        "FuMI 1-shot no_color": 2,
    }


def test_methods_backbones_and_zero_shots_always_get_their_own_search(plan):
    grid = {"shots": [0, 1, 5], "backbone": ["frozen", "conv4"]}
    made = plan(["am3", "meta"], grid, search={"per": []})
    assert anchors(made) == {
        "AM3 0-shot": 1,
        "AM3 1-shot": 2,
        "Meta 1-shot backbone=frozen": 2,
        "Meta 1-shot backbone=conv4": 2,
    }
    assert ["scaling" in group.anchor.space.ranges for group in made.groups[2:]] == [True, False]


def test_a_setting_on_the_grid_is_fixed_and_anchors_at_the_tasks_default(plan):
    [group] = plan(["lsl"], {"language_weight": [5, 20, 1]}, binary=True).groups
    assert group.anchor.axes["language_weight"] == 20
    assert set(group.anchor.space.ranges) == {"lr", "scaling", "embedding"}
    inherited = group.cells[0].space.with_values({"lr": 0.5, "language_weight": 20})
    assert (inherited["lr"], inherited["language_weight"]) == (0.5, 5)


def test_a_block_without_a_settings_axis_tunes_it_unless_nothing_is_searched(plan):
    grid = [{"language_weight": [1, 5]}, {}]
    made = plan(["lsl"], grid)
    assert [cell.axes["language_weight"] for cell in made.cells] == [1, 5, "tuned"]
    assert anchors(made) == {"LSL 1-shot language_weight=tuned": 3}
    unsearched = plan(["lsl"], grid, search={"trials": 0})
    assert [cell.axes["language_weight"] for cell in unsearched.cells] == [1, 5]


def test_by_shots_needs_only_the_shots_that_the_method_runs(plan):
    methods = {"maml": {"train_queries": {"by_shots": {1: 32, 5: 16}}}}
    made = plan(methods, {"shots": [0, 1, 5]})
    assert [cell.space.start["train_queries"] for cell in made.cells] == [32, 16]
    assert [cell.space.start["test_inner_steps"] for cell in made.cells] == [50, 100]


def test_a_cell_never_inherits_from_outside_its_own_range(plan):
    ranges = {1: {"low": 0.1, "high": 0.2}, 3: 0.9, 5: {"low": 0.5, "high": 0.6}}
    methods = {"maml": {"inner_lr": {"by_shots": ranges}}}
    made = plan(methods, {"shots": [1, 3, 5]}, search={"per": ["method"]})
    assert anchors(made) == {"MAML 1-shot": 2, "MAML 5-shot": 1}


def test_the_file_overrides_the_search_space_key_by_key(plan):
    written = {"lr": 0.01, "width": {"choices": [8, 8]}, "batch": {"low": 2, "high": 9}}
    [cell] = plan({"protonet": written}, {}).cells
    assert set(cell.space.ranges) == {"batch", "weight_decay", "scaling"}
    assert (cell.space.start["lr"], cell.space.start["width"]) == (0.01, 8)


def test_nothing_to_search_costs_no_trials(plan):
    fixed = {"simpleshot": {"scaling": "unit", "distance": "cosine"}}
    assert plan(fixed, {}, seeds=2).trials == 2


def test_the_first_trial_is_the_defaults_clipped_into_the_ranges(plan):
    written = {
        "lr": {"low": 1e-3, "high": 1e-2},
        "dropout": {"low": 0, "high": 0.1},
        "inner_lr": {"low": 1e-3, "high": 1},
        "hidden": {"choices": [16, 200, 1000]},
        "scaling": {"choices": ["unit", "center"]},
    }
    start = plan({"maml": written}, {}).cells[0].space.start
    assert [start[name] for name in written] == [1e-3, 0.1, 0.1, 200, "unit"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_default_search_space_holds_the_defaults(name):
    """Otherwise `trials: 0` would not run the defaults."""
    entry = MethodEntry(name, {})
    for shots in (0, 1, 5, 10):
        for binary in {False, entry.method.binary}:
            space = entry.space(shots, binary, {})
            assert space.start == entry.defaults(shots, binary, space.pixels)


def test_a_plan_may_have_exactly_the_limit_of_trials(plan):
    assert plan(["protonet"], {}, seeds=99_982).trials == 100_000
    with pytest.raises(InputError, match="100,001 trials or more"):
        plan(["protonet"], {}, seeds=99_983)


def test_a_backbone_searches_no_setting_that_it_ignores_and_starts_as_the_papers_does(plan):
    frozen, pixels = plan(["meta"], {"backbone": ["frozen", "conv4"]}).cells
    assert set(frozen.space.ranges) == {"lr", "scaling", "embedding", "identity_start"}
    assert (set(pixels.space.ranges), pixels.space.start["lr"]) == ({"lr"}, 1e-3)


def test_fumi_runs_0_shots_only_where_it_is_asked_to(plan):
    assert names(plan(["fumi"], {"shots": [0, 1]}).cells) == ["FuMI 1-shot"]
    assert len(plan({"fumi": {"zero_shot": True}}, {"shots": [0, 1]}).cells) == 2
