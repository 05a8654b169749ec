"""The operands of a batch-reduce GEMM, and jobs that repeat one from C."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from bench.harness import generate
from bench.harness.job import Job
from bench.harness.native import pointer

MAX_COUNT = 16
MAX_BYTES = 128 << 10  # Of all blocks together, which then fit any second-level cache.
OPERATIONS_PER_CALL = 1e8  # About a millisecond, against a microsecond for the call from Python.


@dataclass(frozen=True)
class Batch:
    a: np.ndarray  # count x m x k
    b: np.ndarray  # count x k x n

    @property
    def count(self) -> int:
        return len(self.a)

    @property
    def shape(self) -> tuple[int, int, int]:
        """m, n and k."""
        return self.a.shape[1], self.b.shape[2], self.a.shape[2]

    @property
    def sum_type(self) -> np.dtype:
        if self.a.dtype.kind in "iu":
            return np.dtype(np.int32)
        return np.dtype(np.float64 if self.a.itemsize == 8 else np.float32)

    def product(self) -> np.ndarray:
        products = self.a.astype(self.sum_type) @ self.b.astype(self.sum_type)
        return products.sum(axis=0, dtype=self.sum_type)

    def job(self, loop: Callable[..., object], *kernel: object) -> Job:
        """Times `loop(repeats, *kernel, count, a, b, c)`. The units are arithmetic operations."""
        operations = 2 * self.count * math.prod(self.shape)
        repeats = math.ceil(OPERATIONS_PER_CALL / operations)
        c = generate.empty(self.shape[:2], self.sum_type)
        c.fill(-1)
        operands = map(pointer, (self.a, self.b, c))
        call = functools.partial(loop, repeats, *kernel, self.count, *operands)
        return Job(call, lambda _: c, units=repeats * operations)


def blocks(shape: tuple[int, ...], dtype: np.dtype, seed: int) -> np.ndarray:
    """Integers span their whole range, so that a kernel that saturates fails the check."""
    array = generate.empty(shape, dtype)
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        array[...] = np.random.default_rng(seed).integers(bounds.min, bounds.max + 1, shape)
    else:
        array[...] = generate.dense(shape, seed=seed)
    return array


def in_cache(m: int, n: int, k: int, a_type: DTypeLike, b_type: DTypeLike) -> Batch:
    a_type, b_type = np.dtype(a_type), np.dtype(b_type)
    pair_bytes = m * k * a_type.itemsize + k * n * b_type.itemsize
    count = min(MAX_COUNT, MAX_BYTES // pair_bytes)
    return Batch(blocks((count, m, k), a_type, seed=1), blocks((count, k, n), b_type, seed=2))
