"""The hand-written C loops in bench/c. A sparse result allocates its values and shares the rest."""

import ctypes
import functools
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from bench.harness import generate, native, threads
from bench.harness.coo import Coo
from bench.harness.job import DeclinedError, Job
from bench.harness.native import pointer


class Level(ctypes.Structure):
    _fields_ = (("positions", ctypes.c_void_p), ("coordinates", ctypes.c_void_p))


def version() -> str:
    return "bench/c, built with -O3 -fopenmp and this processor's vector extensions"


def tree(tensor: Coo) -> ctypes.Array[Level]:
    """Valid for as long as the tensor lives."""
    levels = [Level(*(array.ctypes.data for array in level)) for level in tensor.levels]
    return (Level * tensor.ndim)(*levels)


def allocating(call: functools.partial[int], shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Passes a new array as the last argument."""
    # Only dense rows gain from alignment, which costs microseconds to arrange.
    values = generate.empty(shape, dtype) if len(shape) > 1 else np.empty(shape, dtype)
    call(native.address(values))
    return values


def sddmm(s: sp.csr_array, u: np.ndarray, v: np.ndarray) -> Job:
    library = native.library("sddmm")
    if u.shape[1] != ctypes.c_int.in_dll(library, "sddmm_depth").value:
        raise DeclinedError("the loop is written for another depth")
    operands = map(pointer, (s.indptr, s.indices, s.data, u, v))
    call = functools.partial(library.sddmm, threads.count(), s.shape[0], *operands)
    return Job(
        lambda: allocating(call, (s.nnz,), np.float32),
        lambda values: sp.csr_array((values, s.indices, s.indptr), shape=s.shape),
    )


def mttkrp(x: Coo, factors: Sequence[np.ndarray]) -> Job:
    out = generate.output_like(factors[0], x.shape[0])
    table = (ctypes.c_void_p * len(factors))(*(factor.ctypes.data for factor in factors))
    arguments = (x.ndim, tree(x), pointer(x.values), table, *out.shape, pointer(out))
    call = functools.partial(native.library("csf").mttkrp, threads.count(), *arguments)
    return Job(call, lambda _: out)


def contract_last_mode(function: str, x: Coo, operand: np.ndarray) -> Job:
    fibers = len(x.levels[-2].coordinates)
    rank = operand.shape[1:]
    arguments = (fibers, tree(x)[-1], pointer(x.values), pointer(operand), *rank)
    call = functools.partial(native.library("csf")[function], threads.count(), *arguments)
    return Job(lambda: allocating(call, (fibers, *rank), np.float64), x.with_fibers_replaced)


ttv = functools.partial(contract_last_mode, "ttv")
ttm = functools.partial(contract_last_mode, "ttm")


def inner(x: Coo, y: Coo) -> Job:
    function = native.library("csf").inner
    function.restype = ctypes.c_double
    arguments = (x.ndim, tree(x), pointer(x.values), tree(y), pointer(y.values))
    return Job(functools.partial(function, threads.count(), *arguments))
