"""Fibril's C interface to batch-reduce GEMM, as a contender."""

import ctypes
import weakref
from pathlib import Path

from bench.harness import native
from bench.harness.batch import Batch
from bench.harness.job import Job
from fibril import _core

INCLUDE = Path(__file__).resolve().parents[3] / "include"
# From fibril/common.h.
TYPES = {"int8": 1, "uint8": 5, "float16": 9, "bfloat16": 10, "float32": 11, "float64": 12}


def library() -> ctypes.CDLL:
    # Linking with the extension module finds the same libfibril as Python uses.
    return native.library("brgemm", f"-I{INCLUDE}", "-Wl,--no-as-needed", _core.__file__)


def create(batch: Batch, beta: int) -> ctypes.c_void_p:
    """The kernel is destroyed with the handle."""
    loops = library()
    loops.create.restype = ctypes.c_void_p
    loops.fibril_last_error.restype = ctypes.c_char_p
    kernel = loops.create(*batch.shape, TYPES[batch.a.dtype.name], TYPES[batch.b.dtype.name], beta)
    if not kernel:
        raise RuntimeError(loops.fibril_last_error().decode())
    handle = ctypes.c_void_p(kernel)
    weakref.finalize(handle, loops.fibril_brgemm_destroy, ctypes.c_void_p(kernel))
    return handle


def batched(batch: Batch) -> Job:
    return batch.job(library().repeat_batched, create(batch, beta=0))


def separate(batch: Batch) -> Job:
    kernels = (create(batch, beta=0), create(batch, beta=1))
    return batch.job(library().repeat_separate, *kernels, batch.a[0].nbytes, batch.b[0].nbytes)
