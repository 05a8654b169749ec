"""oneDNN's float32 matrix products, through its C interface."""

import ctypes
import functools
import weakref
from collections.abc import Callable
from ctypes import POINTER, byref, c_char, c_float, c_int, c_int64, c_void_p

import numpy as np

from bench.harness import conda, generate, threads
from bench.harness.job import Job
from bench.harness.native import address, pointer

# From dnnl_types.h and dnnl_common_types.h.
CPU = 1
IN_ORDER = 1
FLOAT32 = 3
SOURCE, DESTINATION, WEIGHTS = 1, 17, 33
MAX_RANK = 12

MIN_ALIGNED_ITEMS = 1 << 15  # Aligning a smaller result costs more time than it saves.

OPENMP = conda.share_openmp()
LIBRARY = ctypes.CDLL(str(conda.LIBRARIES / "libdnnl.so"))

Extents = c_int64 * MAX_RANK


class Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def version() -> str:
    LIBRARY.dnnl_version.restype = POINTER(c_int * 3)
    return ".".join(map(str, LIBRARY.dnnl_version().contents))


def require(status: int) -> None:
    if status:
        raise RuntimeError(f"oneDNN returned status {status}")


def create(kind: str, constructor: str, *arguments: object) -> c_void_p:
    """The object is destroyed with the handle."""
    handle = c_void_p()
    require(LIBRARY[f"dnnl_{constructor}"](byref(handle), *arguments))
    destroy = weakref.finalize(handle, LIBRARY[f"dnnl_{kind}_destroy"], c_void_p(handle.value))
    destroy.atexit = False
    return handle


ENGINE = create("engine", "engine_create", CPU, ctypes.c_size_t(0))
STREAM = create("stream", "stream_create", ENGINE, IN_ORDER)


def describe(matrix: np.ndarray) -> c_void_p:
    strides = Extents(*(stride // matrix.itemsize for stride in matrix.strides))
    layout = (matrix.ndim, Extents(*matrix.shape), FLOAT32, strides)
    return create("memory_desc", "memory_desc_create_with_strides", *layout)


class Primitive:
    """The matmul primitive, with everything bound but the result."""

    def __init__(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
        self.matrices = (a, b, c)
        left, right, result = layouts = [describe(matrix) for matrix in self.matrices]
        problem = (ENGINE, left, right, None, result, None)
        plan = create("primitive_desc", "matmul_primitive_desc_create", *problem)
        self.memories = [
            create("memory", "memory_create", layout, ENGINE, pointer(matrix))
            for layout, matrix in zip(layouts, self.matrices, strict=True)
        ]
        arguments = (Argument * 3)(*map(Argument, (SOURCE, WEIGHTS, DESTINATION), self.memories))
        primitive = create("primitive", "primitive_create", plan)
        # With OpenMP it has finished when it returns, so there is no need to wait for the stream.
        self.execute = functools.partial(
            LIBRARY.dnnl_primitive_execute, primitive, STREAM, len(arguments), arguments
        )

    def write(self, c: object) -> int:
        return LIBRARY.dnnl_memory_set_data_handle(self.memories[-1], c) or self.execute()


def bind_sgemm(a: np.ndarray, b: np.ndarray) -> Callable[[object], int]:
    (m, k), n = a.shape, b.shape[1]
    flags = (c_char(b"N" if matrix.flags.c_contiguous else b"T") for matrix in (a, b))
    lda, ldb = (c_int64(max(matrix.strides) // matrix.itemsize) for matrix in (a, b))
    operands = (c_float(1), pointer(a), lda, pointer(b), ldb, c_float(0))
    call = functools.partial(LIBRARY.dnnl_sgemm, *flags, *map(c_int64, (m, n, k)), *operands)
    ldc = c_int64(n)
    return lambda c: call(c, ldc)


def matmul(a: np.ndarray, b: np.ndarray) -> list[Job]:
    """The primitive and `sgemm` run different kernels."""
    OPENMP.omp_set_num_threads(threads.count())
    shape = (a.shape[0], b.shape[1])
    allocate = generate.empty if shape[0] * shape[1] >= MIN_ALIGNED_ITEMS else np.empty

    def job(write: Callable[[object], int]) -> Job:
        def call() -> np.ndarray:
            c = allocate(shape, np.float32)
            require(write(address(c)))
            return c

        return Job(call)

    return [job(Primitive(a, b, allocate(shape, np.float32)).write), job(bind_sgemm(a, b))]
