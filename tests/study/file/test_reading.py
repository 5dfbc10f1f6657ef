import codecs

import pytest

from study.file.reading import SHIPPED, find_study_file, read_values
from tests.study.study_files import config_of, write_study
from trainables.errors import InputError

BASE = """\
name: base
data: {kind: cub, path: birds}
train: {steps: 100, eval_every: 10}
grid: {shots: [1, 5], descriptions: [20]}
methods:
  protonet: {}
  fumi: {lr: {low: 1e-5, high: 1e-3, log: true}, dropout: 0.1}
"""


@pytest.fixture
def base(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/base.yaml").write_text(BASE)
    return tmp_path / "shared/base.yaml"


def child(base, text):
    path = base.parent.parent / "child.yaml"
    path.write_text(f"extends: shared/base.yaml\n{text}")
    return path


def test_a_child_joins_sections_and_replaces_a_setting_whole(base):
    text = "train: {steps: 7}\ngrid: {shots: [3]}\nmethods: {fumi: {lr: {choices: [1, 2]}}}"
    config = config_of(child(base, text))
    assert (config.train.steps, config.train.eval_every) == (7, 10)
    assert config.grid == [{"shots": [3], "descriptions": [20]}]
    assert config.methods == {"protonet": {}, "fumi": {"lr": {"choices": [1, 2]}, "dropout": 0.1}}


def test_an_empty_section_in_a_child_changes_nothing(base):
    assert config_of(child(base, "train:\n  # steps: 5\nmethods:\n  fumi:")) == config_of(base)


def test_a_child_drops_a_method_with_false(base):
    assert list(config_of(child(base, "methods: {ProtoNet: false}")).methods) == ["fumi"]


def test_a_path_is_relative_to_the_file_that_holds_it(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_values(child(base, ""))["data"]["path"] == str(base.parent / "birds")
    assert read_values(base, data=["mine"])["data"]["path"] == str(tmp_path / "mine")
    assert read_values(base, ["data.path=2024"])["data"]["path"] == str(tmp_path / "2024")


def test_shipped_files_answer_to_their_names_unless_a_file_does(tmp_path):
    for name in ("fumi", "fumi.yaml", "search_spaces/fumi.yaml"):
        assert find_study_file(name, tmp_path) == SHIPPED / "fumi.yaml"
    (tmp_path / "fumi.yaml").touch()
    assert find_study_file("fumi.yaml", tmp_path) == tmp_path / "fumi.yaml"


def test_ten_files_may_be_extended_but_not_eleven(tmp_path):
    (tmp_path / "0.yaml").write_text(BASE)
    for depth in range(1, 12):
        (tmp_path / f"{depth}.yaml").write_text(f"extends: {depth - 1}.yaml")
    assert config_of(tmp_path / "10.yaml").name == "base"
    with pytest.raises(InputError, match="more than 10 files deep"):
        config_of(tmp_path / "11.yaml")


def test_set_reads_yaml_and_applies_in_order(base):
    sets = ["train.steps=5", "train.steps=6", "name=a: b", "grid.0.shots=[2]", "methods=[MAML]"]
    config = config_of(base, *sets, "methods.MAML.lr=3e-5")
    assert (config.train.steps, config.name, config.grid[0]["shots"]) == (6, "a: b", [2])
    assert config.methods == {"maml": {"lr": 3e-5}}


def test_set_changes_one_use_of_an_alias():
    methods = config_of(SHIPPED / "fumi.yaml", "methods.fumi.lr.low=1e-6").methods
    assert methods["fumi"]["lr"]["low"] == 1e-6 != methods["maml"]["lr"]["low"]


@pytest.mark.parametrize("name", ["007", "1.10", "2026-01-31", "2026-13-45", "true", "1e3"])
def test_a_name_stays_as_typed(base, name):
    assert config_of(child(base, f"name: {name}")).name == name


def test_names_that_look_alike_are_one_name(base):
    assert config_of(base, "name=cafe\u0301\xa0birds").name == "caf\xe9 birds"


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + BASE.encode(),
        BASE.encode("utf-16"),
        BASE.replace("\n", "\r\n\r\n").encode(),
        f"# Birds\n---\n{BASE}...\n".encode(),
        BASE.replace("protonet: {}", "ProtoNet:").replace("100", "1e2").encode(),
        BASE.replace("protonet: {}", "protonet: true").replace("100", "'100'").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "markers", "typed", "quoted"],
)
def test_a_file_saved_another_way_reads_the_same(base, content):
    base.with_name("other.yaml").write_bytes(content)
    assert config_of(base.with_name("other.yaml")) == config_of(base)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is a mapping"),
        (b"seeds: 1\nseeds: 2", "line 2: the key 'seeds' is repeated"),
        (b"a: &a {x: 1}\nb: {<<: *a, lr: 1, lr: 2}", "'lr' is repeated"),
        (b"train:\n\tsteps: 1", "line 2.*a tab"),
        (b"name:\xc2\xa0birds\nseeds: 1", "no-break spaces"),
        (b"name: caf\xe9 birds", "Save it as UTF-8"),
        (b"name: !!python/name:os.getcwd", "no tag"),
        (b"seeds: !!set {1}", "no tag"),
        (b"seeds: !!bool maybe", "Not valid YAML"),
        (b"seeds: {{ seeds }}", "a key must be a name"),
        (b"seeds: 0x" + b"f" * 5000, "at most 20 digits"),
        (b"grid: &a [*a]", "alias contains itself"),
        (b"grid: " + b"[" * 600 + b"]" * 600, "nests too deeply"),
        (b"extends: [a, b]", "one file"),
        (b"extends: fumy", "extends: There is no study file.*Did you mean 'fumi'"),
        (b'data: {path: "a\\0b"}', "cannot be a path"),
        (b"methods: {maml: {}, MAML: {}}", "twice"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_malformed_file_is_refused_with_its_cause(tmp_path, content, said):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=said):
        read_values(tmp_path / "bad.yaml")


@pytest.mark.parametrize("name", ["protonet", "GDA", "Text_GP"])
def test_an_own_method_may_take_a_built_in_name(name, tmp_path):
    write_study(tmp_path / "parent.yaml", methods={name: {"source": "mine.py:Mine"}})
    (tmp_path / "child.yaml").write_text(f"extends: parent.yaml\nmethods: {{{name}: {{knob: 1}}}}")
    config = config_of(tmp_path / "child.yaml", f"methods.{name}.width=2")
    assert config.methods == {name: {"source": f"{tmp_path}/mine.py:Mine", "knob": 1, "width": 2}}


def test_a_built_in_method_answers_to_any_letter_case(tmp_path):
    space = write_study(tmp_path / "a.yaml", methods={"ProKeR": {"beta": 2}, "gda": {}})
    config = config_of(space, "methods.PROKER.ridge=0.5", "methods.GDA=false")
    assert config.methods == {"proker": {"beta": 2, "ridge": 0.5}}
