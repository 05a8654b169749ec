"""SuiteSparse:GraphBLAS.

python-graphblas converts the operands. The timed calls go straight to C, because the wrapper
costs as much as a small product.
"""

import functools
from typing import Any

import graphblas as gb
import numpy as np
import scipy.sparse as sp
from suitesparse_graphblas import ffi, lib

from bench.harness import threads
from bench.harness.job import Job

NULL = ffi.NULL
TYPE_NAMES = {"float32": "FP32", "float64": "FP64"}

gb.init("suitesparse", blocking=False)


def version() -> str:
    library = ".".join(map(str, gb.ss.about["library_version"]))
    return f"SuiteSparse {library}, python-graphblas {gb.__version__}"


def require(status: int) -> None:
    if status != lib.GrB_SUCCESS:
        raise RuntimeError(f"GraphBLAS returned status {status}")


def builtin(prefix: str, dtype: np.dtype) -> ffi.CData:
    return getattr(lib, f"{prefix}_{TYPE_NAMES[dtype.name]}")


def raw(wrapper: gb.Matrix | gb.Vector) -> ffi.CData:
    return wrapper.gb_obj[0]


def use_threads() -> None:
    gb.ss.config["nthreads"] = threads.count()


def vector(entries: sp.coo_array) -> gb.Vector:
    return gb.Vector.from_coo(entries.coords[0], entries.data, size=entries.shape[0])


def from_scipy(matrix: sp.csr_array) -> gb.Matrix:
    use_threads()
    return gb.io.from_scipy_sparse(matrix.copy()).wait()


class Result:
    """A new matrix, which is freed with this object."""

    def __init__(self, element_type: ffi.CData, shape: tuple[int, int]) -> None:
        self.cell = ffi.new("GrB_Matrix*")
        require(lib.GrB_Matrix_new(self.cell, element_type, *shape))
        self.raw = self.cell[0]

    def __del__(self) -> None:
        lib.GrB_Matrix_free(self.cell)

    def finish(self) -> "Result":
        require(lib.GrB_Matrix_wait(self.raw, lib.GrB_MATERIALIZE))
        return self

    def to_scipy(self, dtype: np.dtype, shape: tuple[int, int]) -> sp.csr_array:
        wrapper = gb.Matrix(dtype, *shape)
        wrapper.gb_obj[0], self.cell[0] = self.cell[0], wrapper.gb_obj[0]
        parts: dict[str, Any] = wrapper.ss.unpack("csr")
        columns = parts["col_indices"].view(np.int64)
        values = np.broadcast_to(parts["values"], columns.shape)  # Equal values are stored once.
        return sp.csr_array((values, columns, parts["indptr"].view(np.int64)), shape=shape)


def dense_product(a: sp.csr_array, dense: np.ndarray) -> list[Job]:
    """Replacing the output, and adding to a zeroed one, reach different kernels."""
    left = from_scipy(a)
    semiring = builtin("GrB_PLUS_TIMES_SEMIRING", a.dtype)
    plus = builtin("GrB_PLUS", a.dtype)
    if dense.ndim == 1:
        right, kind, multiply = gb.Vector.from_dense(dense), "Vector", lib.GrB_mxv
        out, everywhere = gb.Vector(a.dtype, a.shape[0]), (lib.GrB_ALL, 0)
    else:
        right, kind, multiply = gb.Matrix.from_dense(dense), "Matrix", lib.GrB_mxm
        out, everywhere = gb.Matrix(a.dtype, a.shape[0], dense.shape[1]), (lib.GrB_ALL, 0) * 2
    assign = builtin(f"GrB_{kind}_assign", a.dtype)
    wait = getattr(lib, f"GrB_{kind}_wait")

    def call(accumulate: bool) -> gb.Matrix | gb.Vector:
        if accumulate:
            require(assign(raw(out), NULL, NULL, 0, *everywhere, NULL))
        accumulator = plus if accumulate else NULL
        require(multiply(raw(out), NULL, accumulator, semiring, raw(left), raw(right), NULL))
        require(wait(raw(out), lib.GrB_MATERIALIZE))
        return out

    return [
        Job(functools.partial(call, accumulate), lambda result: result.to_dense(fill_value=0))
        for accumulate in (False, True)
    ]


spmv = spmm = dense_product


def sddmm(s: sp.csr_array, u: np.ndarray, v: np.ndarray) -> Job:
    mask, left, right = from_scipy(s), gb.Matrix.from_dense(u), gb.Matrix.from_dense(v)
    element_type = builtin("GrB", s.dtype)
    semiring = builtin("GrB_PLUS_TIMES_SEMIRING", s.dtype)
    times = builtin("GrB_TIMES", s.dtype)

    def call() -> Result:
        x = Result(element_type, s.shape)
        operands = raw(left), raw(right)
        require(lib.GrB_mxm(x.raw, raw(mask), NULL, semiring, *operands, lib.GrB_DESC_ST1))
        require(lib.GrB_Matrix_eWiseMult_BinaryOp(x.raw, NULL, NULL, times, x.raw, raw(mask), NULL))
        return x.finish()

    return Job(call, lambda x: x.to_scipy(s.dtype, s.shape))


def spgemm(a: sp.csr_array, b: sp.csr_array) -> Job:
    left, right = from_scipy(a), from_scipy(b)
    shape = (a.shape[0], b.shape[1])
    element_type = builtin("GrB", a.dtype)
    semiring = builtin("GrB_PLUS_TIMES_SEMIRING", a.dtype)

    def call() -> Result:
        c = Result(element_type, shape)
        require(lib.GrB_mxm(c.raw, NULL, NULL, semiring, raw(left), raw(right), NULL))
        return c

    return Job(call, lambda c: c.finish().to_scipy(a.dtype, shape))


def add(*terms: sp.csr_array) -> Job:
    first, *others = (from_scipy(term) for term in terms)
    dtype, shape = terms[0].dtype, terms[0].shape
    element_type, plus = builtin("GrB", dtype), builtin("GrB_PLUS", dtype)
    add_into = lib.GrB_Matrix_eWiseAdd_BinaryOp

    def call() -> Result:
        total = Result(element_type, shape)
        so_far = raw(first)
        for term in others:
            require(add_into(total.raw, NULL, NULL, plus, so_far, raw(term), NULL))
            so_far = total.raw
        return total.finish()

    return Job(call, lambda total: total.to_scipy(dtype, shape))


def triangles(lower_triangle: sp.csr_array) -> list[Job]:
    """Each masked product that counts every triangle once, on the pattern alone."""
    lower, upper = from_scipy(lower_triangle), from_scipy(lower_triangle.T.tocsr())
    semiring, monoid = lib.GxB_PLUS_PAIR_INT64, lib.GrB_PLUS_MONOID_INT64

    def count(left: gb.Matrix, right: gb.Matrix, descriptor: ffi.CData) -> int:
        wedges = Result(lib.GrB_INT64, lower_triangle.shape)
        mask = raw(left)
        require(lib.GrB_mxm(wedges.raw, mask, NULL, semiring, raw(left), raw(right), descriptor))
        total = ffi.new("int64_t*")
        require(lib.GrB_Matrix_reduce_INT64(total, NULL, monoid, wedges.raw, NULL))
        return total[0]

    by_rows, by_dots = lib.GrB_DESC_S, lib.GrB_DESC_ST1
    products = [
        (lower, lower, by_rows),
        (upper, upper, by_rows),
        (lower, upper, by_dots),
        (upper, lower, by_dots),
        (lower, lower, by_dots),
        (upper, upper, by_dots),
    ]
    return [Job(functools.partial(count, *product)) for product in products]
