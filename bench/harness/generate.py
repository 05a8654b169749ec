"""Seeded operands.

Values lie in [0.5, 1.5), so that no sum cancels and no library can exploit equal values.
"""

import math

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from bench.harness.coo import Coo

CACHE_LINE = 64


def empty(shape: tuple[int, ...], dtype: DTypeLike, offset: int = 0) -> np.ndarray:
    """An array that starts `offset` bytes after the start of a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = (offset - raw.ctypes.data) % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def output_like(operand: np.ndarray, rows: int) -> np.ndarray:
    """Has the columns, type and alignment of `operand`, and NaN wherever it is not written."""
    shape = (rows, *operand.shape[1:])
    output = empty(shape, operand.dtype, operand.ctypes.data % CACHE_LINE)
    output.fill(np.nan)
    return output


def dense(
    shape: tuple[int, ...], dtype: DTypeLike = np.float64, seed: int = 0, offset: int = 0
) -> np.ndarray:
    array = empty(shape, dtype, offset)
    np.random.default_rng(seed).random(dtype=dtype, out=array)
    array += 0.5
    return array


def sorted_csr(matrix: sp.sparray) -> sp.csr_array:
    matrix = matrix.tocsr()
    matrix.sort_indices()
    return matrix


def with_pattern(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], seed: int = 0
) -> sp.csr_array:
    coords = (rows.astype(np.int32), columns.astype(np.int32))
    matrix = sp.csr_array((np.ones(len(rows)), coords), shape=shape)
    matrix.sum_duplicates()
    matrix.data = dense((matrix.nnz,), seed=seed)
    return matrix


def banded(size: int, per_row: int, width: int, seed: int = 0) -> sp.csr_array:
    """A square matrix with random entries at most `width` columns from the diagonal."""
    rows = np.repeat(np.arange(size), per_row)
    offsets = np.random.default_rng(seed).integers(-width, width + 1, len(rows))
    return with_pattern(rows, (rows + offsets) % size, (size, size), seed)


def move_half(coordinates: np.ndarray, extent: int, seed: int) -> np.ndarray:
    """Moves a random half of the coordinates by up to 16 either way."""
    random = np.random.default_rng(seed)
    count = len(coordinates)
    steps = random.integers(1, 17, count) * random.choice([-1, 0, 0, 1], count)
    return (coordinates + steps) % extent


def perturbed_matrix(matrix: sp.csr_array, seed: int) -> sp.csr_array:
    """A matrix of the same kind that shares about half of the entries, unpredictably."""
    rows, columns = matrix.tocoo().coords
    return with_pattern(rows, move_half(columns, matrix.shape[1], seed), matrix.shape, seed)


def perturbed_tensor(tensor: Coo, seed: int) -> Coo:
    """A tensor of the same kind in which half of the entries have moved along a random mode."""
    modes = np.random.default_rng([seed, 1]).integers(tensor.ndim, size=tensor.nnz)
    coords = tensor.coords.copy()
    for mode, extent in enumerate(tensor.shape):
        coords[mode, modes == mode] = move_half(coords[mode, modes == mode], extent, seed)
    return Coo.from_unsorted(coords, dense((tensor.nnz,), seed=seed), tensor.shape)
