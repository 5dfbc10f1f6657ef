"""Descriptions to frozen features."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import torch

from trainables.cache import cached_array, digest
from trainables.encoders import loading
from trainables.encoders.loading import OnProgress
from trainables.errors import InputError
from trainables.text.vocabulary import UNKNOWN_WORD

_VERSION = 1
_BATCH = 16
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
    """`[classes, width]`: the mean feature of each class's descriptions.

    One cache entry holds the set of every class's r-th description. So another number of
    descriptions, or another order of classes, reuses entries, and a text's batch, which decides
    its last bits, never depends on what was encoded before.
    """
    if not all(texts):
        raise ValueError("every class needs a description")
    name = encoding.name
    identity = loading.encoder_identity(name)
    total, done = sum(map(len, texts)), 0
    what, encoded = f"Encoding text with {name}", False

    def encode(distinct: list[str]) -> np.ndarray:
        nonlocal encoded
        encoded = True
        progress(what, done, total)
        return encode_texts(distinct, name)

    sums = None
    for rank in range(max(map(len, texts))):
        owners = [index for index, own in enumerate(texts) if len(own) > rank]
        distinct = sorted({texts[index][rank] for index in owners})
        key = digest("text features", _VERSION, identity, distinct)
        features = np.load(cached_array(key, partial(encode, distinct)))
        if sums is None:
            sums = np.zeros((len(texts), features.shape[1]))
        row = {text: number for number, text in enumerate(distinct)}
        sums[owners] += features[[row[texts[index][rank]] for index in owners]]
        done += len(owners)
    if encoded:
        progress(what, total, total)
    return (sums / np.array([[len(own)] for own in texts])).astype(np.float32)


def encode_texts(texts: Sequence[str], name: str) -> np.ndarray:
    """Float32 `[texts, width]`: the mean of the last layer, or a paired model's projection."""
    network = loading.held(("text", loading.encoder_identity(name)), lambda: _load(name))
    tokenizer = network.tokenizer
    unknown = tokenizer.unk_token or UNKNOWN_WORD
    texts = [(t.lower() if network.siglip else t).replace(UNKNOWN_WORD, unknown) for t in texts]
    lengths = [len(tokens) for tokens in tokenizer(texts)["input_ids"]]
    if max(lengths) > network.length:
        _warn_of_cut(name, network.length)
    order = np.argsort(lengths, kind="stable")  # Like lengths together waste the least on padding.
    blocks = [
        _encode([texts[index] for index in order[start : start + _BATCH]], network)
        for start in range(0, len(texts), _BATCH)
    ]
    return np.concatenate(blocks)[np.argsort(order)]


@cache
def _warn_of_cut(name: str, length: int) -> None:
    logging.getLogger("trainables").warning(
        "Some descriptions are longer than the %d tokens that %s reads, and were cut.", length, name
    )


@torch.inference_mode()
def _encode(texts: list[str], network: _Network) -> np.ndarray:
    batch = network.tokenizer(
        texts,
        padding="max_length" if network.siglip else "longest",
        truncation=True,
        max_length=network.length,
        return_attention_mask=not network.siglip,
        return_token_type_ids=False,
        return_tensors="pt",
    ).to(loading.device())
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
