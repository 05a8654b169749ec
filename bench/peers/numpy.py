"""NumPy, whose matrix products run in OpenBLAS."""

from functools import partial

import numpy as np

from bench.harness import generate
from bench.harness.job import Job


def version() -> str:
    return np.__version__


def matmul(a: np.ndarray, b: np.ndarray) -> list[Job]:
    """`dot` has less overhead, but clears its result first."""
    return [Job(partial(np.matmul, a, b)), Job(partial(np.dot, a, b))]


def einsum(subscripts: str, *operands: np.ndarray) -> Job:
    """The result has whatever strides are quickest."""
    return Job(lambda: np.einsum(subscripts, *operands, optimize=True))


def cumsum(x: np.ndarray, axis: int) -> Job:
    return Job(partial(np.add.accumulate, x, axis, out=generate.output_like(x, len(x))))
