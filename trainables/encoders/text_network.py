"""A text model, with the prefix and the pooling that it was trained with."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.encoders import batches, files, loading
from trainables.errors import InputError
from trainables.text.vocabulary import UNKNOWN_WORD

_LONGEST = 512
"""Tokens, for a model that states no length of its own."""
_SAMPLES = ["a red bird", "a blue head"]
_E5 = re.compile(r"(^|[-_])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


def _weighted_mean(tokens: Tensor, first: int) -> Tensor:
    weights = torch.arange(1, 1 + tokens.shape[1], device=tokens.device)[first:, None]
    return (tokens[:, first:] * weights).sum(1) / weights.sum()


_POOLINGS: dict[str, tuple[str, Callable[[Tensor, int], Tensor]]] = {
    "cls": ("cls_token", lambda tokens, first: tokens[:, first]),
    "max": ("max_tokens", lambda tokens, first: tokens[:, first:].amax(1)),
    "mean": ("mean_tokens", lambda tokens, first: tokens[:, first:].mean(1)),
    "mean_sqrt_len_tokens": (
        "mean_sqrt_len_tokens",
        lambda tokens, first: tokens[:, first:].sum(1) / (tokens.shape[1] - first) ** 0.5,
    ),
    "weightedmean": ("weightedmean_tokens", _weighted_mean),
    "lasttoken": ("lasttoken", lambda tokens, first: tokens[:, -1]),
}
"""By its name in sentence-transformers: its older name, and how it pools from a first token on."""


@dataclass(frozen=True)
class TextEncoding:
    name: str
    precision: loading.Precision = "float32"


class Recipe(NamedTuple):
    """What a model's files, in the format of sentence-transformers, say to do around it."""

    prefix: str = ""
    poolings: tuple[str, ...] = ("mean",)
    pools_prefix: bool = True
    layers: tuple[tuple[str, Path], ...] = ()
    """The kind and folder of each layer after the pooling, but for a last normalization."""


def read_recipe(name: str, folder: Path) -> Recipe:
    settings = files.read_json(folder / "config_sentence_transformers.json")
    prefix = (settings.get("prompts") or {}).get(settings.get("default_prompt_name"), "")
    if not prefix and _E5.search(Path(name).name):
        prefix = "query: "  # Only its model card says so.
    modules = [
        (module["type"].rpartition(".")[2], folder / module["path"])
        for module in files.read_json(folder / "modules.json")
    ]
    place = next((path for kind, path in modules if kind == "Pooling"), folder / "1_Pooling")
    pooling = files.read_json(place / "config.json")
    older = [mode for mode, (key, _) in _POOLINGS.items() if pooling.get(f"pooling_mode_{key}")]
    # A study that ran before BGE's pooling was fetched must not pass for finished.
    usual = "cls" if name.lower().startswith("baai/bge-") else "mean"
    modes = pooling.get("pooling_mode") or older or usual
    layers = [module for module in modules if module[0] not in ("Transformer", "Pooling")]
    return Recipe(
        prefix,
        (modes,) if isinstance(modes, str) else tuple(modes),
        pooling.get("include_prompt", True) or not prefix,
        tuple(layers[:-1] if layers and layers[-1][0] == "Normalize" else layers),
    )


class TextNetwork:
    def __init__(self, encoding: TextEncoding, folder: Path) -> None:
        self._name = name = encoding.name
        model, _ = loading.load_model(name, folder)
        if model.main_input_name != "input_ids" and not hasattr(model, "get_text_features"):
            raise InputError(
                f"The encoder {name} does not read text. Use one such as "
                "google-bert/bert-base-uncased."
            )
        self._tokenizer = _load_tokenizer(name, folder)
        config = getattr(model.config, "text_config", model.config)
        positions = getattr(config, "max_position_embeddings", None) or _LONGEST
        self._length = min(self._tokenizer.model_max_length, positions)
        # SigLIP learnt from lower-case text padded to full length, and reads the last position.
        self._siglip = model.config.model_type.startswith("siglip")
        self._model = model.get_encoder() if getattr(config, "is_encoder_decoder", False) else model
        loading.make_ready(self._model, encoding.precision)
        self._recipe = read_recipe(name, folder)
        self._layers = _load_layers(name, self._recipe)
        self._first = 0
        if not self._recipe.pools_prefix:
            tokens = self._tokenizer(self._recipe.prefix)["input_ids"]
            self._first = len(tokens) - (tokens[-1] in self._tokenizer.all_special_ids)
        loading.check_features(name, self.encode(_SAMPLES * 2), encoding.precision)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Float32 `[texts, width]`."""
        numbers, blocks = zip(*self.encode_batches(texts), strict=True)
        return np.concatenate(blocks)[np.argsort(np.concatenate(numbers))]

    def encode_batches(self, texts: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Some texts' places, and their features. A batch holds texts of one length, unpadded."""
        tokens, by_length = self._tokenize(texts), defaultdict(list)
        for number, length in enumerate(map(len, tokens)):
            by_length[length].append(number)
        most = 4096 if loading.device() != "cpu" else 256 if self._siglip else 128
        groups = []
        for length, numbers in sorted(by_length.items()):
            size = max(1, most // length)
            groups += [(numbers[at : at + size], size) for at in range(0, len(numbers), size)]
        inputs = (batches.filled([tokens[n] for n in numbers], size) for numbers, size in groups)
        blocks = batches.run_model(self._features, inputs, loading.device())
        for block, (numbers, _) in zip(blocks, groups, strict=True):
            yield numbers, block[: len(numbers)]

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        tokenizer, prefix = self._tokenizer, self._recipe.prefix
        unknown = tokenizer.unk_token or UNKNOWN_WORD
        texts = [text.lower() if self._siglip else text for text in texts]
        texts = [prefix + text.replace(UNKNOWN_WORD, unknown) for text in texts]
        if max(map(len, tokenizer(texts)["input_ids"])) > self._length:
            _warn_of_cut(self._name, self._length)
        padding = "max_length" if self._siglip else False
        tokens = tokenizer(texts, padding=padding, truncation=True, max_length=self._length)
        # An ablation can leave no word, and some tokenizers add no token of their own.
        return [ids or [tokenizer.pad_token_id] for ids in tokens["input_ids"]]

    @torch.inference_mode()
    def _features(self, tokens: list[list[int]]) -> np.ndarray:
        batch = {"input_ids": torch.tensor(tokens, device=loading.device())}
        if not self._siglip:
            batch["attention_mask"] = torch.ones_like(batch["input_ids"])
        if hasattr(self._model, "get_text_features"):
            features = self._model.get_text_features(**batch).pooler_output
        else:
            last = self._model(**batch).last_hidden_state.float()
            pooled = [_POOLINGS[mode][1](last, self._first) for mode in self._recipe.poolings]
            features = self._layers(torch.cat(pooled, 1))
        return features.float().cpu().numpy()


@cache
def _warn_of_cut(name: str, length: int) -> None:
    logging.getLogger("trainables").warning(
        "Some descriptions are longer than the %d tokens that %s reads, and were cut.", length, name
    )


def _load_tokenizer(name: str, folder: Path) -> Any:
    tokenizer = loading.load_part(name, folder, "AutoTokenizer")
    # With its files missing, transformers builds a tokenizer to which every word is unknown.
    first, second = tokenizer(_SAMPLES)["input_ids"]
    if set(first) == set(second):
        raise files.cannot_load(name, "its tokenizer knows no words, as when its files are missing")
    tokenizer.padding_side = "right"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def _load_layers(name: str, recipe: Recipe) -> nn.Module:
    layers = nn.Sequential()
    unknown = [mode for mode in recipe.poolings if mode not in _POOLINGS]
    unknown += [kind for kind, _ in recipe.layers if kind != "Dense"]
    if unknown:
        raise files.cannot_load(name, f"its step {unknown[0]} is not supported")
    for _, folder in recipe.layers:
        config = files.read_json(folder / "config.json")
        if config.get("use_residual"):
            raise files.cannot_load(name, "its residual layer is not supported")
        try:
            weights = loading.load_weights(files.weight_files(folder)[0])
            dense = nn.Linear(config["in_features"], config["out_features"], config["bias"])
            dense.load_state_dict({k.removeprefix("linear."): v for k, v in weights.items()})
            activation = config.get("activation_function", "Tanh").rpartition(".")[2]
            layers.extend([dense, getattr(nn, activation)()])
        except Exception as error:
            raise files.cannot_load(name, f"its layer {folder.name} is damaged ({error})") from None
    return layers.eval().to(loading.device())
