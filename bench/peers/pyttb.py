"""The Tensor Toolbox for Python."""

import math
from collections.abc import Sequence

import numpy as np
import pyttb

from bench.harness.coo import Coo
from bench.harness.job import DeclinedError, Job

MAX_DENSE_ELEMENTS = 1 << 20  # Beyond this a call takes seconds.
MAX_PAIRS = 1 << 26


def version() -> str:
    return pyttb.__version__


def convert(x: Coo) -> pyttb.sptensor:
    return pyttb.sptensor(x.coords.T, x.values[:, None], x.shape)


def export(result: pyttb.sptensor | pyttb.tensor) -> Coo | np.ndarray:
    if isinstance(result, pyttb.tensor):
        return result.data
    return Coo.from_unsorted(result.subs.T, result.vals.ravel(), result.shape)


def mttkrp(x: Coo, factors: Sequence[np.ndarray]) -> Job:
    tensor = convert(x)
    unused = np.zeros((x.shape[0], factors[0].shape[1]))
    by_columns = [np.asfortranarray(factor) for factor in (unused, *factors)]
    return Job(lambda: tensor.mttkrp(by_columns, 0))


def ttv(x: Coo, vector: np.ndarray) -> Job:
    tensor = convert(x)
    return Job(lambda: tensor.ttv(vector, x.ndim - 1), export)


def ttm(x: Coo, matrix: np.ndarray) -> Job:
    if math.prod(x.shape[:-1]) * matrix.shape[1] > MAX_DENSE_ELEMENTS:
        raise DeclinedError(f"its result is dense, and would pass {MAX_DENSE_ELEMENTS:,} elements")
    tensor = convert(x)
    return Job(lambda: tensor.ttm(matrix, x.ndim - 1, transpose=True), export)


def inner(x: Coo, y: Coo) -> Job:
    if x.nnz * y.nnz > MAX_PAIRS:
        raise DeclinedError(f"it compares all pairs of entries, which would pass {MAX_PAIRS:,}")
    left, right = convert(x), convert(y)
    return Job(lambda: left.innerprod(right))
