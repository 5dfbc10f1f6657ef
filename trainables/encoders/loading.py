"""Loading a pretrained model from its folder. No code that comes with a model is run."""

import contextlib
import gc
import logging
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn

from trainables.encoders import files
from trainables.errors import InputError
from trainables.gpus import usable_gpus
from trainables.nn.dense import use_dense_layers

Precision = Literal["float32", "bfloat16"]

_T = TypeVar("_T")
_loaded: dict[Hashable, Any] = {}
_gpu_allowed = True


def release() -> None:
    """Free the loaded model."""
    if not _loaded:
        return
    _loaded.clear()
    gc.collect()
    torch.cuda.empty_cache()


def held(key: Hashable, load: Callable[[], _T]) -> _T:
    """`load()`, kept until another key is asked for or `release` is called."""
    if key not in _loaded:
        release()
        _loaded[key] = load()
    return _loaded[key]


def device() -> str:
    return "cuda" if _gpu_allowed and usable_gpus().cards else "cpu"


@contextlib.contextmanager
def using_gpu(allowed: bool) -> Iterator[None]:
    """Within it, encoders stay off the GPU unless `allowed`. At its end their memory is free."""
    global _gpu_allowed
    release()
    before, _gpu_allowed = _gpu_allowed, allowed
    try:
        yield
    finally:
        release()
        _gpu_allowed = before


def too_large_for_gpu() -> InputError:
    return InputError(
        "The GPU's free memory cannot hold the encoder and one input. Stop what else uses it, or "
        "encode on the CPU: set resources.gpu to 0, or CUDA_VISIBLE_DEVICES to nothing."
    )


def library() -> Any:
    """transformers, which takes seconds to import, and is told to print nothing."""
    import transformers

    transformers.logging.set_verbosity(logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    return transformers


def load_part(name: str, folder: Path, loader: str, **options: Any) -> Any:
    """`from_pretrained` of the class of transformers that is called `loader`."""
    try:
        return getattr(library(), loader).from_pretrained(
            str(folder), trust_remote_code=False, local_files_only=True, **options
        )
    except Exception as error:
        raise files.cannot_load(name, error) from None


def load_model(name: str, folder: Path, projection: bool = True) -> tuple[Any, bool]:
    """The model, and whether its pooling layer came with trained weights."""
    saved_as = files.architecture(folder)
    # AutoModel would build a decoder too, or leave out a tower's projection.
    exact = saved_as.endswith("EncoderModel") or (projection and files.has_projection(folder))
    model, report = load_part(
        name,
        folder,
        saved_as if exact and hasattr(library(), saved_as) else "AutoModel",
        weights_only=True,
        dtype="float32",
        output_loading_info=True,
    )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if "pooler" not in key and "mask_token" not in key]:
        raise InputError(
            f"The encoder {name} lacks {len(needed)} of its weights, such as {needed[0]}, so its "
            "features would be random. Use a complete model."
        )
    return model, not any("pooler" in key for key in missing)


def load_weights(file: Path) -> dict[str, Tensor]:
    from safetensors.torch import load_file

    if file.suffix == ".safetensors":
        return load_file(file)
    return torch.load(file, map_location="cpu", weights_only=True)


def make_ready(model: nn.Module, precision: Precision) -> None:
    """Put the model on the device, at this precision, with the fastest layers that it has."""
    model.eval().requires_grad_(False)
    if precision == "bfloat16":
        _to_bfloat16(model)
    try:
        model.to(device())
    except torch.OutOfMemoryError:
        raise too_large_for_gpu() from None
    use_dense_layers(model)
    if device() == "cpu" and onednn_has(precision):
        for layer in model.modules():
            if type(layer) is nn.Conv2d and (layer.kernel_size, layer.padding) == ((1, 1), (0, 0)):
                layer.__class__ = _PointwiseConvolution


def _to_bfloat16(model: nn.Module) -> None:
    if device() == "cpu" and not onednn_has("bfloat16"):
        logging.getLogger("trainables").warning(
            "This processor has no bfloat16 arithmetic, so `data.precision: bfloat16` is much "
            "slower here than float32."
        )
    for block in list(model.modules()):
        if type(block).__name__ in ("ResNetConvLayer", "ResNetShortCut"):
            parts: Any = block
            parts.convolution = nn.utils.fuse_conv_bn_eval(parts.convolution, parts.normalization)
            parts.normalization = nn.Identity()
    # Statistics and rotary frequencies are buffers, and rounding them costs the most accuracy.
    for layer in model.modules():
        if not isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            for parameter in layer.parameters(recurse=False):
                parameter.data = parameter.data.bfloat16()


def onednn_has(precision: Precision) -> bool:
    return torch.backends.mkldnn.is_available() and (
        precision == "float32" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class _PointwiseConvolution(nn.Conv2d):
    """On one thread, torch keeps a small batch of these from oneDNN, which changes last bits."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.mkldnn_convolution(
            input, self.weight, self.bias, (0, 0), self.stride, self.dilation, self.groups
        )


def check_features(name: str, features: Any, precision: Precision) -> None:
    """`features` are of two different inputs, and then of the same two again."""
    first, second, *again = rows = torch.as_tensor(features).double()
    scale = rows.norm(dim=1).max()
    if not rows.isfinite().all():
        fault = "features that are not finite"
    elif (rows[:2] - torch.stack(again)).norm() > scale * (
        1e-4 if precision == "float32" else 0.03
    ):
        fault = "one input two different features"
    elif (first - second).norm() <= scale * 1e-6:
        fault = "different inputs the same feature"
    else:
        return
    raise InputError(
        f"The encoder {name} gives {fault}, so results with it would mean nothing. "
        "Check that its files are complete, or use another."
    )
