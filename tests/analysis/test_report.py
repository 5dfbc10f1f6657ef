from html.parser import HTMLParser

import pytest
from ruamel.yaml import YAML

from analysis import report
from analysis.stats.results import Study
from analysis.store import Store
from analysis.tabulate.diagnostics import hardest_classes
from tests.analysis.stores import HOSTILE, cell, make_card, write_study

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts += [text.strip()] if text.strip() else []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    cells = [cell("meta"), cell("lsl", 1, [70.0, 71.0, "crashed"])]
    return write_study(
        tmp_path_factory.mktemp("study"),
        cells,
        budget=4,
        name=HOSTILE,
        card=make_card(label=HOSTILE, text=HOSTILE),
        space={"lr": {"low": 0.1, "high": 0.2, "log": False}},
        paper="mu2020",
    )


@pytest.fixture(scope="module")
def page(folder):
    return Page(report.write_report(folder))


def test_it_is_self_contained(page):
    assert all(link.startswith(("#", "data:image/png;base64,")) for link in page.links)
    assert sum(link.startswith("data:") for link in page.links) == 9


def test_users_text_stays_text(page):
    assert not page.tags & {"script", "b"}
    assert page.texts.count(HOSTILE) == 3  # The title, the heading and the decoded description.


def test_it_tells_what_failed(page):
    assert {"LSL (1-shot, D = 20): 1 crashed", "because <b>crashed</b>"} <= set(page.texts)
    assert page.texts.count("the loss became NaN") == 2


def test_it_holds_the_study_file(page, folder):
    manifest = Store(folder).manifest()
    assert YAML(typ="safe").load(page.texts[-1]) == manifest.config
    assert {manifest.command, "torch 2.11"} <= set(page.texts)


def test_a_study_with_nothing_finished_has_a_report(tmp_path, capsys):
    card = make_card()
    for each in card.example:
        each.support = each.query = []
    write_study(tmp_path, [cell("maml", 1, ["pending"] * 2)], card=card)
    assert report.main([str(tmp_path)]) == 1
    assert capsys.readouterr().out == f"{tmp_path / 'report.html'}\n"
    assert "MAML (1-shot): 2 pending" in Page(tmp_path / "report.html").texts


def test_hardest_concepts_are_grouped_by_name(tmp_path):
    card = make_card(protocol="yes_no")
    card.splits["test"].classes = list("abcdefga")
    study = Study(write_study(tmp_path, [cell("meta")], card=card, episodes=8))
    table = hardest_classes(study.results, "test")
    rows = [[entry.text for entry in row[:3]] for row in table.rows]
    assert rows[0] == ["b", "3", "38.0"]
    assert ["a", "6", "58.0"] in rows
