"""The suite's three programs, with operands and right answers for any matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from bench.harness import generate
from bench.harness.check import Result
from bench.peers import scipy as reference

SPMV = "y(i) = A(i,j) * x(j)"
SPMM = "C(i,k) = A(i,j) * B(j,k)"
SDDMM = "X(i,j) = A(i,j) * U(i,k) * V(j,k)"
WIDTH = 64


class Problem(NamedTuple):
    program: str
    matrix: sp.csr_array  # The operand A.
    dense: dict[str, np.ndarray]
    options: dict[str, Any]
    expected: Result


def size_of(operand: sp.csr_array | np.ndarray) -> int:
    if isinstance(operand, np.ndarray):
        return operand.nbytes
    return operand.data.nbytes + operand.indices.nbytes + operand.indptr.nbytes


def spmv(matrix: sp.csr_array) -> Problem:
    x = generate.dense((matrix.shape[1],))
    return Problem(SPMV, matrix, {"x": x}, {}, matrix @ x)


def spmm(matrix: sp.csr_array, width: int = WIDTH, offset: int = 0) -> Problem:
    a = matrix.astype(np.float32)
    b = generate.dense((a.shape[1], width), np.float32, offset=offset)
    return Problem(SPMM, a, {"B": b}, {}, a @ b)


def sddmm(matrix: sp.csr_array) -> Problem:
    a = matrix.astype(np.float32)
    u = generate.dense((a.shape[0], WIDTH), np.float32, seed=1)
    v = generate.dense((a.shape[1], WIDTH), np.float32, seed=2)
    expected = reference.sddmm(a, u, v).call()
    return Problem(SDDMM, a, {"U": u, "V": v}, {"format": "csr"}, expected)


ALL: dict[str, Callable[[sp.csr_array], Problem]] = {"spmv": spmv, "spmm": spmm, "sddmm": sddmm}
