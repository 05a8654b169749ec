"""Fibril as a contender."""

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench.harness.check import Result
from bench.harness.coo import Coo
from bench.harness.job import Job


def as_array(result: fb.Tensor) -> np.ndarray:
    return result.to_numpy()


def as_matrix(result: fb.Tensor) -> sp.sparray:
    return result.to_scipy()


def as_coo(result: fb.Tensor) -> Coo:
    coords, values = result.to_coo()
    return Coo(coords, values, tuple(result.shape))


def export_like(result: fb.Tensor, expected: Result) -> Result:
    if isinstance(expected, Coo):
        return as_coo(result)
    return as_matrix(result) if sp.issparse(expected) else as_array(result)


def job(program: str, expected: Result, **arguments: object) -> Job:
    """A compiled kernel that allocates its result at each call. `expected` gives only its kind."""
    kernel = fb.compile(program, **arguments)
    return Job(kernel, lambda result: export_like(result, expected))
