"""A sparse matrix times a vector, for each way of handing Fibril the matrix."""

from functools import partial

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench import peers
from bench.harness import data, generate
from bench.harness.job import Job
from bench.harness.race import Comparison, Race, Work
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.sparse import kernels

PEERS = ("mkl", "graphblas", "scipy")
COMPARISONS = (
    Comparison("tensor", Target(1.6, 0.9)),
    Comparison("constant", Target(2.0, 1.0)),
    Comparison("raw", Target(1.2, 0.9), against="scipy"),
)
WARMING_CALLS = 100  # After these, a Tensor has been repacked.


def with_constant(a: sp.csr_array, x: np.ndarray) -> Job:
    y = generate.output_like(x, a.shape[0])
    kernel = fb.compile(kernels.SPMV, A=a, x=x, constant=["A"])
    return Job(lambda: kernel(x=x, out=y), lambda _: y)


def with_tensor(a: sp.csr_array, x: np.ndarray) -> Job:
    tensor = fb.tensor(a)
    for _ in range(WARMING_CALLS):
        tensor @ x
    return Job(lambda: tensor @ x, np.asarray)


def with_raw_scipy(a: sp.csr_array, x: np.ndarray) -> Job:
    return Job(lambda: fb.compute(kernels.SPMV, A=a, x=x), np.asarray)


def measure(run: Run) -> None:
    title = (
        "SpMV, float64: a reused Tensor through @, a constant, and a raw SciPy A with its checks"
    )
    race = Race(run, title, PEERS, COMPARISONS, show_limits=True)
    for name, a in data.matrices(run):
        problem = kernels.spmv(a)
        x = problem.dense["x"]
        setups = {
            "constant": partial(with_constant, a, x),
            "tensor": partial(with_tensor, a, x),
            "raw": partial(with_raw_scipy, a, x),
            **peers.setups(PEERS, "spmv", a, x),
        }
        work = Work(sum(map(kernels.size_of, (a, x, problem.expected))), 4 * a.nnz)
        race.case(name, problem.expected, setups, work)
    race.finish()
