"""Descriptions to frozen features."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, Literal

import numpy as np
import torch

from trainables.cache import digest
from trainables.encoders import loading
from trainables.encoders.batches import filled, on_every_core
from trainables.encoders.loading import OnProgress
from trainables.encoders.rows import Block, RowCache
from trainables.errors import InputError
from trainables.text.vocabulary import UNKNOWN_WORD

_VERSION = 1
_SETTINGS_FILES = (
    *("config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json"),
    *("merges.txt", "spiece.model", "spm.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
_LONGEST = 512
"""Tokens, for a model that states no length of its own."""


@dataclass(frozen=True)
class TextEncoding:
    name: str
    precision: Literal["float32", "bfloat16"] = "float32"


def text_version(encoding: TextEncoding) -> str:
    """Of the code that makes this model's features."""
    return str(_VERSION)


@dataclass(frozen=True)
class _Network:
    tokenizer: Any
    model: Any
    length: int
    siglip: bool
    """SigLIP learnt from lower-case text padded to full length, and reads the last position."""


def class_text_features(
    texts: Sequence[Sequence[str]], encoding: TextEncoding, progress: OnProgress
) -> np.ndarray:
    """`[classes, width]`: the mean feature of each class's descriptions."""
    if not all(texts):
        raise ValueError("every class needs a description")
    ids = {text: digest(text) for descriptions in texts for text in descriptions}
    rows = _text_rows(encoding)
    if rows is None or rows.missing(ids.values()):
        _network(encoding.name)  # It may download files, and so settle the key.
        rows = _text_rows(encoding)
        assert rows is not None
        missing = rows.missing(ids.values())
        wanted = [text for text, name in ids.items() if name in missing]

        def blocks() -> Iterator[Block]:
            what, done = f"Encoding text with {encoding.name}", 0
            progress(what, done, len(wanted))
            for numbers, block in _encode_batches(wanted, encoding.name):
                done += len(block)
                progress(what, done, len(wanted))
                yield [ids[wanted[number]] for number in numbers], block

        rows.add(blocks())
    features = chain.from_iterable(rows.read([ids[text] for text in chain.from_iterable(texts)]))
    means = [np.mean([*islice(features, count)], 0, np.float64) for count in map(len, texts)]
    return np.stack(means).astype(np.float32)


def _text_rows(encoding: TextEncoding) -> RowCache | None:
    if (content := loading.content_key(encoding.name, _SETTINGS_FILES)) is None:
        return None
    return RowCache(digest("text rows", text_version(encoding), content, encoding.precision))


def encode_texts(texts: Sequence[str], name: str) -> np.ndarray:
    """Float32 `[texts, width]`: the mean of the last layer, or a paired model's projection."""
    numbers, blocks = zip(*_encode_batches(texts, name), strict=True)
    return np.concatenate(blocks)[np.argsort(np.concatenate(numbers))]


def _encode_batches(texts: Sequence[str], name: str) -> Iterator[tuple[list[int], np.ndarray]]:
    """Some texts' places and their features. A text's own length decides its batch's shape."""
    network = _network(name)
    tokenizer = network.tokenizer
    unknown = tokenizer.unk_token or UNKNOWN_WORD
    texts = [(t.lower() if network.siglip else t).replace(UNKNOWN_WORD, unknown) for t in texts]
    by_length = defaultdict(list)
    for number, tokens in enumerate(tokenizer(texts)["input_ids"]):
        if len(tokens) > network.length:
            _warn_of_cut(name, network.length)
        padded = network.length if network.siglip else max(16, len(tokens) + -len(tokens) % 8)
        by_length[min(padded, network.length)].append(number)
    batches = []
    for length, numbers in sorted(by_length.items()):
        size = max(1, (256 if loading.device() == "cpu" else 4096) // length)
        batches += [(numbers[at : at + size], size, length) for at in range(0, len(numbers), size)]
    tokenized = (
        _tokenize(filled([texts[number] for number in numbers], size), length, network)
        for numbers, size, length in batches
    )
    blocks = on_every_core(lambda batch: _encode(batch, network), tokenized)
    for (numbers, _, _), block in zip(batches, blocks, strict=True):
        yield numbers, block[: len(numbers)]


def _network(name: str) -> _Network:
    return loading.held(("text", loading.encoder_identity(name)), lambda: _load(name))


@cache
def _warn_of_cut(name: str, length: int) -> None:
    logging.getLogger("trainables").warning(
        "Some descriptions are longer than the %d tokens that %s reads, and were cut.", length, name
    )


def _tokenize(texts: list[str], length: int, network: _Network) -> Any:
    return network.tokenizer(
        texts,
        padding="max_length",
        truncation=True,
        max_length=length,
        return_attention_mask=not network.siglip,
        return_token_type_ids=False,
        return_tensors="pt",
    ).to(loading.device())


@torch.inference_mode()
def _encode(batch: Any, network: _Network) -> np.ndarray:
    if hasattr(network.model, "get_text_features"):
        features = network.model.get_text_features(**batch).pooler_output
    else:
        mask = batch["attention_mask"][..., None]
        features = (network.model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1).clamp(1)
    return features.float().cpu().numpy()


def _load(name: str) -> _Network:
    model, _ = loading.load_model(name)
    if model.main_input_name != "input_ids" and not hasattr(model, "get_text_features"):
        raise InputError(
            f"The encoder {name} does not read text. Use one such as google-bert/bert-base-uncased."
        )
    tokenizer = loading.load_part(name, _load_tokenizer)
    tokenizer.padding_side = "right"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    config = getattr(model.config, "text_config", model.config)
    positions = getattr(config, "max_position_embeddings", None) or _LONGEST
    return _Network(
        tokenizer=tokenizer,
        model=model.get_encoder() if getattr(config, "is_encoder_decoder", False) else model,
        length=min(tokenizer.model_max_length, positions),
        siglip=model.config.model_type.startswith("siglip"),
    )


def _load_tokenizer(transformers: Any, source: str, **options: bool) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
    # With its files missing, transformers builds a tokenizer to which every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise OSError("its tokenizer's files are missing")
    return tokenizer
