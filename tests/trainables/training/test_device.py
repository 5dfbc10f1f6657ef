import torch

from trainables.training.device import set_up_device


def test_a_gpu_is_set_up_with_no_tf32(monkeypatch):
    """The switches exist without a GPU."""
    backends = torch.backends
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *_, **__: None)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    backends.cudnn.allow_tf32 = backends.cuda.matmul.allow_tf32 = True
    operations = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
    assert all(operation.fp32_precision == "tf32" for operation in operations)
    assert set_up_device(torch.get_num_threads(), gpu=True).type == "cuda"
    assert all(operation.fp32_precision != "tf32" for operation in operations)
