"""Images to frozen features."""

import inspect
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from trainables.cache import cached_rows, digest
from trainables.data.pool import Pictures, Split
from trainables.encoders import loading
from trainables.encoders.batches import filled, on_every_core, use_onednn_convolutions
from trainables.encoders.loading import OnProgress
from trainables.encoders.rows import RowCache
from trainables.errors import InputError

_VERSION = 1
_SETTINGS_FILES = ("config.json", "preprocessor_config.json", "processor_config.json")


@dataclass(frozen=True)
class ImageEncoding:
    name: str
    """A Hugging Face name or a folder."""
    size: int | None = None
    """Resize the whole image to this side. None uses the model's own preprocessing."""
    stage: int | None = None
    """Take this stage's feature map, counting from 1, in place of the pooled output."""
    grid: int = 1
    """The side that a feature map is max-pooled to. Above 1 with no stage, it is the last map."""
    precision: Literal["float32", "bfloat16"] = "float32"
    fast_jpeg: bool = False
    """Decode a large JPEG at a reduced size."""


@dataclass(frozen=True)
class _Network:
    preprocess: Callable[[Image.Image], Tensor]
    mean: Any
    std: Any
    forward: Callable[[Tensor], Tensor]
    """Pixels to features `[B, width]`, or to a map `[B, channels, height, width]`."""


def image_version(encoding: ImageEncoding) -> str:
    """Of the code that makes this model's features."""
    return str(_VERSION)


def missing_images(content_ids: Set[str], encoding: ImageEncoding) -> Set[str]:
    """Those that have no row in the cache. It loads no model and downloads nothing."""
    cache = image_rows(encoding)
    return content_ids if cache is None else cache.missing(content_ids)


def image_rows(encoding: ImageEncoding) -> RowCache | None:
    """None until the model is on this machine, since its weights are part of the key."""
    if (content := loading.content_key(encoding.name, _SETTINGS_FILES)) is None:
        return None
    settings = encoding.size, encoding.stage, encoding.grid, encoding.precision, encoding.fast_jpeg
    return RowCache(digest("image rows", image_version(encoding), content, settings))


def image_features(split: Split, encoding: ImageEncoding | None, progress: OnProgress) -> Path:
    """The cached `.npy` of the split's features, `[images, width]`.

    A split that brings its own features needs no `encoding`, and ignores one.
    """
    if split.features is not None:
        given = split.features
        key = digest("given features", split.fingerprint)
        return cached_rows(
            key,
            len(given),
            lambda: _counted(given.blocks(), "Reading features", len(given), progress),
        )
    pictures = split.pictures
    if pictures is None or encoding is None:
        raise InputError("This data has no features of its own. Set data.image_encoder.")
    ids = pictures.content_ids()
    cache = image_rows(encoding)
    if cache is None or cache.missing(ids):
        _network(encoding)  # It may download files, and so settle the key.
        cache = image_rows(encoding)
        assert cache is not None
        _encode_missing(pictures, encoding, cache, progress)
    return cached_rows(digest(cache.key, list(ids)), len(ids), lambda: cache.read(ids))


def _encode_missing(
    pictures: Pictures, encoding: ImageEncoding, cache: RowCache, progress: OnProgress
) -> None:
    ids = pictures.content_ids()
    row_of = {name: row for row, name in enumerate(ids)}
    rows = np.array(sorted(row_of[name] for name in cache.missing(ids)), np.int64)
    names = (ids[row] for row in rows)
    blocks = encode_images(pictures.take(rows), encoding, progress)
    cache.add((list(islice(names, len(block))), block) for block in blocks)


def encode_images(
    pictures: Pictures, encoding: ImageEncoding, progress: OnProgress
) -> Iterator[np.ndarray]:
    """Float32 `[rows, width]` blocks that together give every picture's features, in order."""
    network, size = _network(encoding), 4 if loading.device() == "cpu" else 64

    def encode(start: int) -> np.ndarray:
        rows = range(start, min(start + size, len(pictures)))
        pixels = [_pixels(pictures.read(row), network, encoding.size) for row in rows]
        return _encode(torch.stack(filled(pixels, size)), network, encoding)[: len(rows)]

    blocks = on_every_core(encode, range(0, len(pictures), size))
    return _counted(blocks, f"Encoding images with {encoding.name}", len(pictures), progress)


def _network(encoding: ImageEncoding) -> _Network:
    key = replace(encoding, name=loading.encoder_identity(encoding.name))
    return loading.held(key, lambda: _load(encoding))


def _counted(
    blocks: Iterator[np.ndarray], what: str, total: int, progress: OnProgress
) -> Iterator[np.ndarray]:
    done = 0
    progress(what, done, total)
    for block in blocks:
        done += len(block)
        progress(what, done, total)
        yield block


def _pixels(image: Image.Image, network: _Network, size: int | None) -> Tensor:
    if size is None:
        return network.preprocess(image)
    values = np.asarray(image.resize((size, size), Image.Resampling.BICUBIC), np.float32) / 255
    values = (values - np.asarray(network.mean, np.float32)) / np.asarray(network.std, np.float32)
    return torch.from_numpy(values).permute(2, 0, 1)


@torch.inference_mode()
def _encode(pixels: Tensor, network: _Network, encoding: ImageEncoding) -> np.ndarray:
    try:
        output = network.forward(pixels.to(loading.device(), memory_format=torch.channels_last))
    except (ValueError, TypeError, RuntimeError, AssertionError, AttributeError) as error:
        side = pixels.shape[-1]
        raise InputError(
            f"The encoder {encoding.name} cannot encode images of {side} pixels a side: {error}"
        ) from error
    if output.ndim == 4:
        output = torch.nn.functional.adaptive_max_pool2d(output, encoding.grid)
    elif output.ndim != 2 or encoding.grid > 1:
        raise InputError(
            f"The encoder {encoding.name} has no feature map to pool to a grid. Leave the grid at "
            "1, or use a convolutional encoder such as microsoft/resnet-50."
        )
    return output.flatten(1).float().cpu().numpy()


def _load(encoding: ImageEncoding) -> _Network:
    if "pretrained_cfg" in (config := loading.read_config(encoding.name)):
        return _load_timm(encoding, config)
    processor = loading.load_part(
        encoding.name,
        lambda library, source, **options: library.AutoImageProcessor.from_pretrained(
            source, **options
        ),
    )
    model, pooler_is_trained = loading.load_model(encoding.name)
    use_onednn_convolutions(model.to(memory_format=torch.channels_last))
    if encoding.stage is not None:
        stages = getattr(getattr(model, "encoder", None), "stages", [])
        _check_stage(encoding, len(stages))
        model.encoder.stages = stages[: encoding.stage]
        model.layernorm = torch.nn.Identity()  # ConvNeXt's is as wide as the last stage.
    run = getattr(model, "get_image_features", model.forward)
    options = {}
    if encoding.size and "interpolate_pos_encoding" in inspect.signature(run).parameters:
        options["interpolate_pos_encoding"] = True

    def forward(pixels: Tensor) -> Tensor:
        output = run(pixel_values=pixels, **options)
        if encoding.stage is not None or encoding.grid > 1:
            return output.last_hidden_state
        if pooler_is_trained and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        # A classifier's checkpoint has no pooler, and its head reads the first token.
        last = output.last_hidden_state
        return last[:, 0] if last.ndim == 3 else last.mean((2, 3))

    return _Network(
        preprocess=lambda image: processor(image, return_tensors="pt")["pixel_values"][0],
        mean=getattr(processor, "image_mean", None) or 0,
        std=getattr(processor, "image_std", None) or 1,
        forward=forward,
    )


def _load_timm(encoding: ImageEncoding, config: dict[str, Any]) -> _Network:
    try:
        import timm
    except ImportError:
        raise InputError(
            f"The encoder {encoding.name} needs timm. Install this package's timm extra: "
            "pip install 'fewshot-study[timm]', or uv sync --extra timm."
        ) from None
    from safetensors.torch import load_file

    _check_stage(encoding, 0)
    weights = loading.model_file(encoding.name, "model.safetensors")
    try:
        arguments = {"num_classes": config["num_classes"], **config.get("model_args", {})}
        # A colon would make timm fetch a model from elsewhere.
        model = timm.create_model(config["architecture"].rpartition(":")[2], **arguments)
        model.load_state_dict(load_file(weights))
        data = timm.data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"])
    except Exception as error:
        raise loading.cannot_load(encoding.name, error) from None
    use_onednn_convolutions(model.eval().to(loading.device(), memory_format=torch.channels_last))

    def forward(pixels: Tensor) -> Tensor:
        if config["architecture"].startswith("vgg"):
            return model.features[:-1](pixels)  # Its last layer pools the last convolution's map.
        last = model.forward_features(pixels)
        return last if encoding.grid > 1 else model.forward_head(last, pre_logits=True)

    return _Network(timm.data.create_transform(**data), data["mean"], data["std"], forward)


def _check_stage(encoding: ImageEncoding, stages: int) -> None:
    if encoding.stage is not None and not 1 <= encoding.stage <= stages:
        fix = f"Choose from 1 to {stages}" if stages else "Leave it out, or use microsoft/resnet-50"
        raise InputError(f"The encoder {encoding.name} has no stage {encoding.stage}. {fix}.")
