"""What a fresh process pays for its first result. Importing this does not import Fibril."""

import importlib
import time

from bench.harness.check import check
from bench.suites.sparse.kernels import Problem


def time_first_result(problem: Problem) -> tuple[float, float]:
    """Returns the seconds of importing Fibril, and of the first `compute`."""
    start = time.perf_counter()
    fb = importlib.import_module("fibril")
    imported = time.perf_counter()
    result = fb.compute(problem.program, A=problem.matrix, **problem.dense, **problem.options)
    finished = time.perf_counter()
    ours = importlib.import_module("bench.harness.ours")
    check(ours.export_like(result, problem.expected), problem.expected)
    return imported - start, finished - imported
