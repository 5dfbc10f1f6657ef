from dataclasses import replace

import pytest

from trainables.data.pool import Split
from trainables.text.class_text import TextChoice

SPLIT = Split(
    ("012.Snowy_owl", "AnnualCrop"),
    (),
    (("Snowy owls are white; a snowy-owl's eyes are yellow.", "Snowy Owl"), ("An annual crop.",)),
    "",
)
TEMPLATES = ("a photo of a {}.", "{} {0}")


def test_names_are_every_template_whatever_d_and_stay_text():
    assert TextChoice("names", count=1, templates=TEMPLATES).texts(SPLIT)[0] == [
        *("a photo of a Snowy owl.", "Snowy owl {0}")
    ]
    assert TextChoice("names", raw_names=True).texts(SPLIT)[0] == ["012.Snowy_owl"]


def test_a_template_applies_to_full_language_only_where_names_are_the_text():
    assert TextChoice(templates=TEMPLATES).texts(SPLIT)[1] == ["An annual crop."]
    bare = TextChoice(described=False, templates=TEMPLATES[:1])
    assert bare.texts(SPLIT) == [["a photo of a Snowy owl."], ["a photo of a AnnualCrop."]]


def test_hyphens_between_words_are_spaces():
    split = replace(SPLIT, classes=("Arla-Low-Fat-3", "grade A-, 1-2"))
    form = ("a {}.",)
    assert TextChoice("names", templates=form).texts(split) == [
        *(["a Arla Low Fat 3."], ["a grade A-, 1-2."])
    ]
    assert TextChoice("names").texts(split)[0] == ["Arla Low Fat 3"]
    raw = TextChoice("names", templates=form, raw_names=True)
    assert raw.texts(split)[0] == ["a Arla-Low-Fat-3."]


def test_d_takes_the_first_descriptions_and_is_capped():
    split = replace(SPLIT, texts=(("a", "b", "c"), ("d",)))
    assert TextChoice(count=2).texts(split) == [["a", "b"], ["d"]]


def test_no_names_takes_out_the_name_however_it_is_written():
    assert TextChoice("no_names").texts(SPLIT) == [
        ["are white; a eyes are yellow.", "<unk>"],
        ["An ."],
    ]


@pytest.mark.parametrize("name", ["ant", "(a+", "C++", "?"])
def test_no_names_leaves_other_words_alone(name):
    split = Split((name,), (), (("elephant antlers",),), "")
    assert TextChoice("no_names").texts(split) == [["elephant antlers"]]
