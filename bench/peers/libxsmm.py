"""LIBXSMM's batch-reduce GEMM. Only stride mode: on AVX2, address mode corrupts its pointers."""

from ctypes import c_char_p, c_void_p

from bench.harness import native
from bench.harness.batch import Batch
from bench.harness.job import DeclinedError, Job

LIBRARY = native.library("xsmm", "-lxsmm", "-lxsmmnoblas", "-lpthread", "-lrt", "-ldl", "-lm")
LIBRARY.version.restype = c_char_p
LIBRARY.instruction_set.restype = c_char_p
LIBRARY.create.restype = c_void_p


def version() -> str:
    return f"{LIBRARY.version().decode()} ({LIBRARY.instruction_set().decode()} kernels)"


def brgemm(batch: Batch) -> list[Job]:
    """With and without unrolling over the batch."""
    made = (LIBRARY.create(*batch.shape, batch.a.itemsize, unroll) for unroll in (0, batch.count))
    jobs = [batch.job(LIBRARY.repeat_batched, c_void_p(kernel)) for kernel in made if kernel]
    if not jobs:
        raise DeclinedError("it generates no kernel for this processor and shape")
    return jobs
