"""Making a process fit to run trials: repeatable, and fast on its device."""

import ctypes
import os
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def set_up_device(threads: int, gpu: bool) -> torch.device:
    torch.set_num_threads(threads)
    # Weight decay drives unused weights into denormals, which slow a CPU many times over.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Returning each large tensor to the system halves the speed of a convolutional step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    if not gpu:
        return torch.device("cpu")
    # By default, cuDNN keeps only 10 of the 23 bits of a float32's mantissa.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return torch.device("cuda")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"cpu ({platform.machine()}, {torch.get_num_threads()} threads)"
