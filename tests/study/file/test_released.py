"""A file written against the first release means today what it meant then."""

import json
import shutil
from pathlib import Path

import pytest

from study.file.reading import SHIPPED
from tests.study.execution.small_studies import features_study
from tests.study.in_process import open_in_process, run_in_process
from tests.study.study_files import config_of, plan_of, write_study


@pytest.mark.parametrize("name", ["gda", "GDA", "Text_GP"])
def test_an_own_method_keeps_a_name_that_has_since_become_built_in(name, tmp_path):
    methods = {name: {"source": "mine.py:Mine"}}
    parent = features_study(tmp_path, methods=methods, grid={"method": name}, seeds=1)
    child = tmp_path / "child.yaml"
    child.write_text(json.dumps({"extends": parent.name, "methods": {name: {"knob": 0.1}}}))
    driver = run_in_process(child, tmp_path / "out", f"methods.{name}.knob=0.25")
    (trial,) = driver.schedule.results.values()
    assert (trial.method, trial.status, trial.settings["knob"]) == (name, "complete", 0.25)


def test_a_later_built_in_method_answers_to_any_letter_case(tmp_path):
    space = write_study(tmp_path / "a.yaml", methods={"ProKeR": {"beta": 2}, "gda": {}})
    config = config_of(space, "methods.PROKER.ridge=0.5", "methods.GDA=false")
    assert config.methods == {"proker": {"beta": 2, "ridge": 0.5}}


@pytest.mark.parametrize("parent", ["fumi", "search_spaces/fumi.yaml", str(SHIPPED / "fumi.yaml")])
def test_extending_a_shipped_study_keeps_its_released_search(parent, tmp_path):
    (tmp_path / "mine.yaml").write_text(json.dumps({"extends": parent}))
    assert config_of(SHIPPED / "fumi.yaml").search.finalists > 1
    assert config_of(tmp_path / "mine.yaml").search.finalists == 1
    assert plan_of(tmp_path / "mine.yaml").trials == 57


def test_a_study_begun_with_a_shipped_file_keeps_its_released_search(tmp_path, caplog):
    sets = ["data.classes=25"]
    assert open_in_process("fumi", tmp_path / "new", *sets).config.search.finalists > 1
    old = shutil.copytree(Path(__file__).parents[2] / "stored" / "format-1", tmp_path / "old")
    for _ in range(2):  # The second time, its manifest is in today's format.
        driver = open_in_process("fumi", old, *sets)
        assert driver.config.search.finalists == 1
        driver.save_manifest()
    assert "began with an earlier release's fumi.yaml" in caplog.text
