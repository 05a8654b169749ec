"""The C++ standard library."""

from functools import partial

import numpy as np

from bench.harness import conda, generate, native, threads
from bench.harness.job import Job

conda.share_openmp()
LIBRARY = native.library("inclusive_scan", "-std=c++20")


def version() -> str:
    return "std::inclusive_scan, built with -O3; threads share the lines of a matrix"


def cumsum(x: np.ndarray, axis: int) -> Job:
    out = generate.output_like(x, len(x))
    arguments = (*x.shape, native.pointer(x), native.pointer(out))
    if x.ndim == 1:
        return Job(partial(LIBRARY.scan_vector, *arguments), lambda _: out)
    function = LIBRARY.scan_rows if axis == 1 else LIBRARY.scan_columns
    return Job(partial(function, threads.count(), *arguments), lambda _: out)
