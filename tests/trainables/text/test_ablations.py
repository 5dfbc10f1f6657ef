import pytest

from trainables.text.ablations import ablate

BIRD = "This bird has a Dark-red crown, yellowish wings and a reduced tail."


def rewritten(text, language, **options):
    return ablate([[text]], language, options.pop("seed", 0), **options)[0][0]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        (BIRD, "full", BIRD),
        (BIRD, "color_only", "dark red yellowish"),
        (BIRD, "no_color", "This bird has a crown, wings and a reduced tail."),
        ("a red cross is below a square .", "color_only", "red"),
        ("a red cross is below a square .", "no_color", "a cross is below a square ."),
        ("a long-billed, red-eyed bird", "no_color", "a long-billed, eyed bird"),
        ("a small bird", "color_only", "<unk>"),
        ("Bright red.", "no_color", "<unk>"),
        ("...", "shuffled_words", "<unk>"),
    ],
)
def test_ablations_of_one_caption(text, language, expected):
    assert rewritten(text, language) == expected


def test_the_colour_list_can_be_replaced():
    assert rewritten("ein ROT-grün red Vogel", "color_only", colors=["Rot", "grün"]) == "rot grün"
    assert (
        rewritten("ein ROT-grün red Vogel", "no_color", colors=["Rot", "grün"]) == "ein red Vogel"
    )


def test_shuffled_words_keeps_the_words_and_follows_the_seed_alone():
    text = "one two three four five six seven eight"
    first, second = (rewritten(text, "shuffled_words", seed=seed) for seed in (0, 1))
    assert sorted(first.split()) == sorted(second.split()) == sorted(text.split())
    assert len({text, first, second}) == 3
    assert ablate([["other"], ["more words", text]], "shuffled_words", 0)[1][1] == first


@pytest.mark.parametrize("count", [2, 3, 7])
def test_shuffled_captions_gives_each_class_all_the_captions_of_another(count):
    texts = [[f"class {number}, view {view}" for view in range(2)] for number in range(count)]
    shuffles = [ablate(texts, "shuffled_captions", seed) for seed in range(10)]
    for shuffled in shuffles:
        assert sorted(shuffled) == texts
        assert all(new != own for new, own in zip(shuffled, texts, strict=True))
    assert shuffles[3] == ablate(texts, "shuffled_captions", 3)
    assert count == 2 or any(shuffled != shuffles[0] for shuffled in shuffles)


def test_mixed_captions_deals_the_same_captions_out_across_the_classes():
    texts = [[f"{owner} {number}" for number in range(20 + owner)] for owner in range(5)]
    mixed = ablate(texts, "mixed_captions", seed=3)
    assert list(map(len, mixed)) == list(map(len, texts))
    assert sorted(t for each in mixed for t in each) == sorted(t for each in texts for t in each)
    assert all(len({text[0] for text in each}) >= 4 for each in mixed)
    assert ablate(texts, "mixed_captions", seed=3) == mixed != ablate(texts, "mixed_captions", 4)
