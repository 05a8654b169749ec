"""pydata/sparse, on its Numba back end."""

import math
from collections.abc import Sequence

import numpy as np
import sparse

from bench.harness.coo import Coo
from bench.harness.job import DeclinedError, Job

MAX_TEMPORARY_ENTRIES = 1 << 20  # Beyond this a call takes seconds.
MAX_DENSE_ELEMENTS = 1 << 22


def version() -> str:
    return f"sparse {sparse.__version__}"


def convert(x: Coo) -> sparse.COO:
    """With the cache on, reshaping and transposing are paid for once."""
    return sparse.COO(x.coords, x.values, x.shape, has_duplicates=False, sorted=True, cache=True)


def export(result: sparse.COO | np.ndarray) -> Coo | np.ndarray:
    if isinstance(result, np.ndarray):
        return result
    return Coo(result.coords, result.data, result.shape)


def mttkrp(x: Coo, factors: Sequence[np.ndarray]) -> Job:
    if x.nnz * factors[0].shape[1] > MAX_TEMPORARY_ENTRIES:
        raise DeclinedError(f"its temporary, entries x rank, would pass {MAX_TEMPORARY_ENTRIES:,}")
    tensor = convert(x)

    def call() -> np.ndarray:
        result = sparse.tensordot(tensor, factors[-1], axes=1, return_type=sparse.COO)
        for factor in reversed(factors[:-1]):
            result = (result * factor).sum(axis=-2)
        return result.todense()

    return Job(call)


def contract_last_mode(x: Coo, operand: np.ndarray) -> Job:
    tensor = convert(x)
    fits = math.prod(x.shape[:-1] + operand.shape[1:]) <= MAX_DENSE_ELEMENTS
    kind = np.ndarray if fits else sparse.COO
    return Job(lambda: sparse.tensordot(tensor, operand, axes=1, return_type=kind), export)


ttv = ttm = contract_last_mode


def inner(x: Coo, y: Coo) -> Job:
    left, right = convert(x), convert(y)
    return Job(lambda: (left * right).data.sum())
