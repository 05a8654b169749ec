"""Compares a result with the expected one."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from bench.harness.coo import Coo

Result = ArrayLike | sp.sparray | Coo

CHUNK = 1 << 15  # Elements compared at a time, so that the temporaries stay in cache.


class WrongResultError(Exception):
    pass


def joined(results: Iterable[object]) -> np.ndarray:
    """Several results as one vector, so that all are checked."""
    return np.concatenate([np.asarray(result, np.float32).ravel() for result in results])


def check_values(actual: np.ndarray, expected: np.ndarray, floor: float) -> None:
    if actual.shape != expected.shape:
        raise WrongResultError(f"shape {actual.shape}, expected {expected.shape}")
    tolerance = np.finfo(expected.dtype).eps ** 0.5 if expected.dtype.kind in "fc" else 0
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    for start in range(0, expected.size, CHUNK):
        got, wanted = actual[start : start + CHUNK], expected[start : start + CHUNK]
        close = (
            np.isclose(got, wanted, tolerance, tolerance * floor) if tolerance else got == wanted
        )
        if not close.all():
            at = int(np.argmin(close))
            raise WrongResultError(f"value {start + at} is {got[at]}, expected {wanted[at]}")


def without_zeros(matrix: sp.csr_array) -> sp.csr_array:
    matrix = matrix.copy()
    matrix.eliminate_zeros()
    return matrix


def check_matrix(actual: sp.csr_array, expected: sp.csr_array, floor: float) -> None:
    """The rows of `actual` must be sorted, as those of `expected` are."""
    if actual.nnz != expected.nnz:
        actual, expected = without_zeros(actual), without_zeros(expected)
    same_pattern = (
        actual.shape == expected.shape
        and np.array_equal(actual.indptr, expected.indptr)
        and np.array_equal(actual.indices, expected.indices)
    )
    if not same_pattern:
        raise WrongResultError(f"wrong or unsorted pattern: {actual.nnz} of {expected.nnz} entries")
    check_values(actual.data, expected.data, floor)


def check_tensor(actual: Coo, expected: Coo, floor: float) -> None:
    if actual.nnz != expected.nnz:
        actual, expected = actual.without_zeros(), expected.without_zeros()
    if actual.shape != expected.shape or not np.array_equal(actual.coords, expected.coords):
        raise WrongResultError(f"wrong or unsorted pattern: {actual.nnz} of {expected.nnz} entries")
    check_values(actual.values, expected.values, floor)


def check(actual: Result, expected: Result, floor: float = 0.0) -> None:
    """Requires half of the digits of each value to agree. Stored zeros do not count.

    Magnitudes below `floor` are compared absolutely. It is needed only where sums cancel.
    """
    if isinstance(expected, Coo):
        tensor = actual if isinstance(actual, Coo) else Coo.from_dense(np.asarray(actual))
        check_tensor(tensor, expected, floor)
    elif sp.issparse(expected):
        check_matrix(sp.csr_array(actual), expected, floor)
    else:
        check_values(np.asarray(actual), np.asarray(expected), floor)
