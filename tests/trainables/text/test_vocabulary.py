from trainables.text.vocabulary import (
    END,
    MAX_WORDS,
    PAD,
    SPECIAL,
    START,
    UNKNOWN,
    build_vocabulary,
    spell,
    tokenize,
    words,
)


def test_words_are_lower_case_and_split_at_punctuation():
    assert words("It's a Red-eyed_bird, 2 Äste <unk>.") == [
        *("it's", "a", "red", "eyed", "bird", "2", "äste", "<unk>")
    ]


def test_the_vocabulary_is_commonest_first_and_then_alphabetical():
    assert build_vocabulary([["red bird", "blue bird"], ["<unk>"]]) == (
        *SPECIAL,
        *("bird", "blue", "red"),
    )


def test_captions_are_framed_and_padded():
    tokens = tokenize([["Red bird", "new"], ["..."]], (*SPECIAL, "bird", "red"))
    assert tokens.tolist() == [
        [[START, 5, 4, END], [START, UNKNOWN, END, PAD]],
        [[START, UNKNOWN, END, PAD], [PAD, PAD, PAD, PAD]],
    ]


def test_a_long_caption_is_cut_and_still_ends():
    texts = [["a " * MAX_WORDS + "tail"]]
    assert build_vocabulary(texts) == (*SPECIAL, "a")
    assert tokenize(texts, (*SPECIAL, "a")).tolist() == [[[START, *[4] * MAX_WORDS, END]]]


def test_spelling_stops_at_the_end():
    assert spell([START, 5, 4, END, 5, PAD], (*SPECIAL, "bird", "red")) == "red bird"
