import pytest
import torch

from trainables.errors import InputError
from trainables.nn import decoder as module
from trainables.nn.decoder import CaptionReader, Decoder
from trainables.text.vocabulary import END, MAX_WORDS, PAD, START

VOCABULARY = 7


@pytest.fixture(params=["tree", "padded"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(module, "_runs_padded", lambda _: request.param == "padded")


def decoder(seed=0, candidates=1):
    torch.manual_seed(seed)
    return Decoder(VOCABULARY, 5, 6, 4, candidates).double()


def random_captions(*shape):
    captions = torch.full((*shape, 8), PAD)
    for caption in captions.view(-1, 8):
        length = int(torch.randint(1, 6, ()))
        caption[: length + 2] = torch.tensor([START, *torch.randint(4, 6, (length,)), END])
    return captions


def plain_logits(model, context, tokens):
    states, _ = model.gru(model.words(tokens), model.start(context)[None])
    return model.output(states)


def assert_same_with_gradients(ours, plain, inputs):
    torch.testing.assert_close(ours, plain)
    weights = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, weights) for y in (ours, plain)))


@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_equals_one_caption_at_a_time(either_path, seed):
    model = decoder(seed)
    contexts = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    captions = random_captions(3, 5)
    plain = []
    for context, its_captions in zip(contexts, captions, strict=True):
        for caption in its_captions:
            tokens = caption[caption != PAD]
            log_probabilities = plain_logits(model, context, tokens[:-1]).log_softmax(1)
            plain.append(-log_probabilities[range(len(log_probabilities)), tokens[1:]].sum())
    ours = model.negative_log_likelihood(contexts, captions)
    assert_same_with_gradients(ours, torch.stack(plain).view(3, 5), [contexts, *model.parameters()])


@pytest.mark.parametrize("seed", range(3))
def test_reader_gives_the_state_after_each_captions_end(either_path, seed):
    words, reader = decoder(seed).words, CaptionReader(5, 6).double()
    captions = random_captions(3, 5)
    plain = torch.cat([reader.gru(words(row[row != PAD]))[1] for row in captions.flatten(0, 1)])
    inputs = [words.weight, *reader.parameters()]
    assert_same_with_gradients(reader(captions, words), plain.view(3, 5, 6), inputs)


def test_writing_equals_one_token_at_a_time_and_starts_greedily():
    model = decoder(candidates=4)
    contexts = 3 * torch.randn(3, 4, dtype=torch.float64)
    for context, its_captions in zip(contexts, model.write(contexts), strict=True):
        for candidate, caption in enumerate(its_captions):
            tokens = caption[caption != PAD]
            assert tokens[0] == START and tokens[-1] == END and len(tokens) > 2
            logits = plain_logits(model, context, tokens[:-1])
            logits = logits + model.noise[: len(logits), candidate]
            assert logits.argmax(1).tolist() == tokens[1:].tolist()
    assert not model.noise[1:-1, 0, END:].any()


def test_samples_follow_the_decoders_distribution():
    model = decoder(candidates=2000)
    model.output.weight.data.zero_()
    model.output.bias.data = torch.tensor([1, 1, 1, 0, 0.6, 0.3, 0.1]).double().log()
    first_words = model.write(torch.zeros(1, 4).double())[0, 1:, 1]
    shares = first_words.bincount() / len(first_words)
    assert shares.tolist() == pytest.approx([0, 0, 0, 0, 0.6, 0.3, 0.1], abs=0.03)


def test_a_decoder_that_never_stops_is_ended():
    model = decoder(candidates=3)
    model.output.bias.data[END] = -1e3
    captions = model.write(torch.zeros(1, 4).double())[0]
    assert captions.shape == (3, MAX_WORDS + 2)
    assert (captions[:, -1] == END).all() and (captions[:, 1:-1] > END).all()


def test_word_vectors_replace_the_rows_that_they_have():
    model = decoder()
    expected = model.words.weight.detach().clone()
    vectors = torch.full((VOCABULARY, 5), torch.nan)
    vectors[4] = expected[4] = 2
    model.load_words(vectors)
    assert torch.equal(model.words.weight, expected)
    with pytest.raises(InputError, match="word_width to 3"):
        model.load_words(vectors[:, :3])
