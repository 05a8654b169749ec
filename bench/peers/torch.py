"""PyTorch on the CPU."""

from functools import partial

import numpy as np

from bench.harness import conda, generate, threads
from bench.harness.job import Job

conda.share_openmp()

import torch  # noqa: E402


def version() -> str:
    blas = "MKL" if torch.backends.mkl.is_available() else "no MKL"
    return f"{torch.__version__} ({blas}, {torch.backends.cpu.get_cpu_capability()} kernels)"


def prepare(*operands: np.ndarray) -> list[torch.Tensor]:
    torch.set_num_threads(threads.count())
    return [torch.from_numpy(operand) for operand in operands]


def matmul(a: np.ndarray, b: np.ndarray) -> Job:
    return Job(partial(torch.mm, *prepare(a, b)), torch.Tensor.numpy)


def einsum_view(subscripts: str, *operands: np.ndarray) -> Job:
    """The result has whatever strides are quickest."""
    return Job(partial(torch.einsum, subscripts, *prepare(*operands)), torch.Tensor.numpy)


def einsum(subscripts: str, *operands: np.ndarray) -> Job:
    tensors = prepare(*operands)
    return Job(lambda: torch.einsum(subscripts, *tensors).contiguous(), torch.Tensor.numpy)


def cumsum(x: np.ndarray, axis: int) -> Job:
    source, out = prepare(x, generate.output_like(x, len(x)))
    return Job(partial(torch.cumsum, source, axis, out=out), torch.Tensor.numpy)
