"""The GRUs that write a caption from an embedding, and read one back into an embedding.

Captions are START, words, END, then PAD. On a CPU they are run as a tree of prefixes, so padding
costs nothing and a shared beginning ("this bird has a") is computed once. On a GPU they are run
padded, because finding the tree would make the step wait on the host.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trainables.errors import InputError
from trainables.nn.dense import Dense, Repeated, linear, rounded_up
from trainables.text.vocabulary import END, MAX_WORDS, PAD, START


class Decoder(nn.Module):
    """g in Mu et al. 2020: a language model whose first state comes from an image embedding."""

    noise: Tensor

    def __init__(
        self, vocabulary: int, word_width: int, width: int, context_width: int, candidates: int = 1
    ) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, word_width)
        self.start = nn.Identity() if context_width == width else Dense(context_width, width)
        self.gru = nn.GRU(word_width, width, batch_first=True)
        self.output = Dense(width, vocabulary)
        self.register_buffer("noise", _sampling_noise(candidates, vocabulary), persistent=False)

    @torch.no_grad()
    def load_words(self, vectors: Tensor) -> None:
        """Start from `[vocabulary, word_width]`. A row of NaN keeps its random start."""
        table = self.words.weight
        if vectors.shape[1] != table.shape[1]:
            raise InputError(
                f"data.word_vectors has {vectors.shape[1]} numbers per word, but word_width is "
                f"{table.shape[1]}. Set the method's word_width to {vectors.shape[1]}."
            )
        vectors = vectors.to(table)
        table.copy_(torch.where(vectors.isnan(), table, vectors))

    def negative_log_likelihood(self, contexts: Tensor, captions: Tensor) -> Tensor:
        """-log g(caption | context), `[n, C]`, of `[n, E]` contexts and `[n, C, L]` captions."""
        first = self.start(contexts)
        targets = captions.flatten(0, 1)[:, 1:]
        inputs = captions.flatten(0, 1)[:, :-1].masked_fill(targets == PAD, PAD)
        if _runs_padded(captions):
            first = first[:, None].expand(-1, captions.shape[1], -1).flatten(0, 1)
            states, _ = self.gru(self.words(inputs), first[None].contiguous())
            logits = self.output(states).flatten(0, 1)
            losses = cross_entropy(logits, targets.flatten(), reduction="none")
        else:
            roots = torch.arange(len(first)).repeat_interleave(captions.shape[1])
            states, nodes = _run_tree(self.gru, self.words, inputs, first, roots)
            log_probabilities = self.output(rounded_up(states)).log_softmax(1)
            places = nodes * log_probabilities.shape[1] + targets
            losses = -log_probabilities.flatten().index_select(0, places.flatten())
        return (
            losses.view_as(targets).masked_fill(targets == PAD, 0).sum(1).view(captions.shape[:2])
        )

    @torch.no_grad()
    def write(self, contexts: Tensor) -> Tensor:
        """`[n, E]` to `[n, candidates, MAX_WORDS + 2]`: the greedy caption, then samples.

        The noise is fixed, so a context's captions depend on that context alone.
        """
        steps, candidates, vocabulary = self.noise.shape
        gates, recur = _input_gates(self.gru, self.words.weight), _recurrence(self.gru)
        states = self.start(contexts)
        rows = torch.arange(len(contexts) * candidates, device=contexts.device)
        captions = rows.new_full((len(rows), steps + 1), PAD)
        captions[:, 0] = START
        nodes, tokens = rows // candidates, rows.new_full((len(contexts),), START)
        for step, noise in enumerate(self.noise):
            states = _advance(recur, gates.index_select(0, tokens), states)
            logits = self.output(rounded_up(states)).index_select(0, nodes)
            chosen = logits.add_(noise.index_select(0, rows % candidates)).argmax(1)
            captions[rows, step + 1] = chosen
            unfinished = chosen != END
            rows = rows[unfinished]
            if not len(rows):
                break
            parents, tokens, nodes = _branch(nodes[unfinished], chosen[unfinished], vocabulary)
            states = states.index_select(0, parents)
        return captions.unflatten(0, (len(contexts), candidates))


class CaptionReader(nn.Module):
    """h in Mu et al. 2020: a caption's embedding is the last state of a GRU."""

    def __init__(self, word_width: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(word_width, width, batch_first=True)

    def forward(self, captions: Tensor, words: nn.Embedding) -> Tensor:
        """`[..., L]` to `[..., width]`, with the decoder's word vectors."""
        tokens = captions.flatten(0, -2)
        if _runs_padded(captions):
            states, _ = self.gru(words(tokens))
            last = (states * (tokens == END)[..., None]).sum(1)
        else:
            first = words.weight.new_zeros(1, self.gru.hidden_size)
            states, nodes = _run_tree(self.gru, words, tokens, first, tokens.new_zeros(len(tokens)))
            last = states.index_select(0, nodes.amax(1))
        return last.unflatten(0, captions.shape[:-1])


def _runs_padded(captions: Tensor) -> bool:
    return captions.device.type != "cpu"


def _sampling_noise(candidates: int, vocabulary: int) -> Tensor:
    """`[steps, candidates, vocabulary]`. The largest of logit + Gumbel noise is a sample."""
    # NumPy never changes its legacy generator's stream, so the noise need not be saved.
    noise = np.random.RandomState(0).gumbel(size=(candidates, MAX_WORDS + 1, vocabulary))
    noise[0] = 0
    noise[:, :, [PAD, START]] = -np.inf
    noise[:, 0, END] = -np.inf
    noise[:, -1, np.arange(vocabulary) != END] = -np.inf
    return torch.tensor(noise, dtype=torch.float32).transpose(0, 1).contiguous()


def _input_gates(gru: Any, inputs: Tensor) -> Tensor:
    """What inputs add to the reset, update and new gates."""
    return linear(inputs, gru.weight_ih_l0, gru.bias_ih_l0)


def _recurrence(gru: Any) -> Repeated:
    """From states to what they add to the gates."""
    return Repeated(gru.weight_hh_l0, gru.bias_hh_l0)


def _advance(recur: Repeated, input_gates: Tensor, states: Tensor) -> Tensor:
    """One step of a GRU, given its input's share of the gates."""
    sizes = [2 * states.shape[1], states.shape[1]]
    input_switches, input_new = input_gates.split(sizes, 1)
    state_switches, state_new = recur(states).split(sizes, 1)
    reset, keep = (input_switches + state_switches).sigmoid_().chunk(2, 1)
    return torch.addcmul(input_new, reset, state_new).tanh_().lerp(states, keep)


def _branch(nodes: Tensor, tokens: Tensor, vocabulary: int) -> tuple[Tensor, Tensor, Tensor]:
    """The tree's next level: each new node's parent and token, and each caption's new node."""
    keys, children = (nodes * vocabulary + tokens).unique(return_inverse=True)
    return keys // vocabulary, keys % vocabulary, children


def _run_tree(
    gru: nn.GRU, words: nn.Embedding, tokens: Tensor, states: Tensor, nodes: Tensor
) -> tuple[Tensor, Tensor]:
    """Read `[n, L]` tokens, row i from the state `states[nodes[i]]`.

    Returns the state after each distinct prefix, and `[n, L]`: which of them follows each token
    (0 at padding).
    """
    rows = torch.arange(len(tokens))
    places = torch.zeros_like(tokens)
    parents, read, count = [], [], 0
    for step in range(tokens.shape[1]):
        unfinished = tokens[rows, step] != PAD
        rows = rows[unfinished]
        if not len(rows):
            break
        parent, token, nodes = _branch(nodes[unfinished], tokens[rows, step], words.num_embeddings)
        places[rows, step] = count + nodes
        count += len(token)
        parents.append(parent)
        read.append(token)

    used, uses = torch.cat(read).unique(return_inverse=True)
    gates = _input_gates(gru, rounded_up(words(used))).index_select(0, uses)
    levels, recur = [], _recurrence(gru)
    for parent, level_gates in zip(
        parents, gates.split([len(token) for token in read]), strict=True
    ):
        states = _advance(recur, level_gates, states.index_select(0, parent))
        levels.append(states)
    return torch.cat(levels), places
