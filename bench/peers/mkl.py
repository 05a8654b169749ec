"""Intel MKL's inspector-executor sparse BLAS, through its C interface."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, byref, c_double, c_float, c_int, c_void_p
from importlib import metadata

import numpy as np
import scipy.sparse as sp

from bench.harness import generate, threads
from bench.harness.job import Job
from bench.harness.native import pointer

# From mkl_spblas.h.
BASE_ZERO = 0
NON_TRANSPOSE = 10
GENERAL, FILL_FULL, NON_UNIT = 20, 42, 50
MEMORY_AGGRESSIVE = 81
ROW_MAJOR = 101
NOT_SUPPORTED = 6

EXPECTED_CALLS = 1_000_000  # Tells the inspector that any amount of preparation will pay.
REAL_TYPES = {"float32": ("s", c_float), "float64": ("d", c_double)}


class Description(ctypes.Structure):
    _fields_ = (("type", c_int), ("mode", c_int), ("diagonal", c_int))


def load_library() -> ctypes.CDLL:
    for file in metadata.files("mkl") or []:
        if file.name.startswith("libmkl_rt.so"):
            return ctypes.CDLL(str(file.locate()))
    raise ImportError("the mkl package has no libmkl_rt")


LIBRARY = load_library()
DESCRIPTION = Description(GENERAL, FILL_FULL, NON_UNIT)


def version() -> str:
    return metadata.version("mkl")


def require(status: int, allowed: int = 0) -> None:
    if status not in (0, allowed):
        raise RuntimeError(f"MKL returned status {status}")


class Matrix:
    """Owns a handle, and the arrays behind it if MKL does not."""

    def __init__(self, source: sp.csr_array | None = None) -> None:
        self.handle = c_void_p()
        if source is None:
            return
        LIBRARY.MKL_Set_Num_Threads(threads.count())
        self.source = source = source.copy()  # MKL may reorder the arrays that it is given.
        letter, _ = REAL_TYPES[source.dtype.name]
        create = getattr(LIBRARY, f"mkl_sparse_{letter}_create_csr")
        arrays = (source.indptr, source.indptr[1:], source.indices, source.data)
        require(create(byref(self.handle), BASE_ZERO, *source.shape, *map(pointer, arrays)))
        self.sort()

    def __del__(self) -> None:
        if self.handle:
            LIBRARY.mkl_sparse_destroy(self.handle)

    def sort(self) -> "Matrix":
        require(LIBRARY.mkl_sparse_order(self.handle))
        return self

    def optimize(self, hint: Callable[..., int], *layout: int) -> "Matrix":
        status = hint(self.handle, NON_TRANSPOSE, DESCRIPTION, *layout, EXPECTED_CALLS)
        require(status, allowed=NOT_SUPPORTED)
        require(LIBRARY.mkl_sparse_set_memory_hint(self.handle, MEMORY_AGGRESSIVE))
        require(LIBRARY.mkl_sparse_optimize(self.handle), allowed=NOT_SUPPORTED)
        return self

    def to_scipy(self) -> sp.csr_array:
        base, rows, columns = c_int(), c_int(), c_int()
        starts, ends, indices = (POINTER(c_int)() for _ in range(3))
        values = POINTER(c_double)()
        outputs = (base, rows, columns, starts, ends, indices, values)
        require(LIBRARY.mkl_sparse_d_export_csr(self.handle, *map(byref, outputs)))
        nnz = ends[rows.value - 1]
        view = np.ctypeslib.as_array
        arrays = view(values, [nnz]), view(indices, [nnz]), np.r_[view(starts, [rows.value]), nnz]
        return sp.csr_array(arrays, shape=(rows.value, columns.value), copy=True)


def writing_job(call: Callable[[], int], matrix: Matrix, output: np.ndarray) -> Job:
    def export(status: int, _alive: Matrix = matrix) -> np.ndarray:
        require(status)
        return output

    return Job(call, export)


def spmv(a: sp.csr_array, x: np.ndarray) -> list[Job]:
    """With and without the inspector, which is not always a gain."""
    letter, real = REAL_TYPES[a.dtype.name]
    multiply = getattr(LIBRARY, f"mkl_sparse_{letter}_mv")

    def job(matrix: Matrix) -> Job:
        y = generate.output_like(x, a.shape[0])
        left = (NON_TRANSPOSE, real(1), matrix.handle, DESCRIPTION)
        call = functools.partial(multiply, *left, pointer(x), real(0), pointer(y))
        return writing_job(call, matrix, y)

    return [job(Matrix(a).optimize(LIBRARY.mkl_sparse_set_mv_hint)), job(Matrix(a))]


def spmm(a: sp.csr_array, b: np.ndarray) -> Job:
    letter, real = REAL_TYPES[a.dtype.name]
    multiply = getattr(LIBRARY, f"mkl_sparse_{letter}_mm")
    width = b.shape[1]
    matrix = Matrix(a).optimize(LIBRARY.mkl_sparse_set_mm_hint, ROW_MAJOR, width)
    c = generate.output_like(b, a.shape[0])
    left = (NON_TRANSPOSE, real(1), matrix.handle, DESCRIPTION)
    right = (ROW_MAJOR, pointer(b), width, width)
    call = functools.partial(multiply, *left, *right, real(0), pointer(c), width)
    return writing_job(call, matrix, c)


def spgemm(a: sp.csr_array, b: sp.csr_array) -> Job:
    left, right = Matrix(a), Matrix(b)

    def call() -> Matrix:
        product = Matrix()
        result = byref(product.handle)
        require(LIBRARY.mkl_sparse_spmm(NON_TRANSPOSE, left.handle, right.handle, result))
        return product

    return Job(call, lambda product: product.sort().to_scipy())


def add_two(a: Matrix, b: Matrix) -> Matrix:
    total = Matrix()
    result = byref(total.handle)
    require(LIBRARY.mkl_sparse_d_add(NON_TRANSPOSE, a.handle, c_double(1), b.handle, result))
    return total


def add(*terms: sp.csr_array) -> Job:
    matrices = [Matrix(term) for term in terms]
    return Job(lambda: functools.reduce(add_two, matrices), lambda total: total.sort().to_scipy())
