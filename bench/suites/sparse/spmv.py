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
    Comparison("constant", Target(1.5, 0.95)),
    Comparison("tensor", Target(0.9)),
    Comparison("raw", Target()),
)


def with_tensor(a: sp.csr_array, x: np.ndarray, **options: object) -> Job:
    y = generate.output_like(x, a.shape[0])
    kernel = fb.compile(kernels.SPMV, A=fb.tensor(a), x=x, **options)
    return Job(lambda: kernel(x=x, out=y), lambda _: y)


def with_raw_scipy(a: sp.csr_array, x: np.ndarray) -> Job:
    y = generate.output_like(x, a.shape[0])
    kernel = fb.compile(kernels.SPMV, A=a, x=x)
    return Job(lambda: kernel(A=a, x=x, out=y), lambda _: y)


def measure(run: Run) -> None:
    title = "SpMV, float64: A constant, A as a Tensor, and a raw SciPy A with its checks"
    race = Race(run, title, PEERS, COMPARISONS, show_limits=True)
    for name, a in data.matrices(run):
        problem = kernels.spmv(a)
        x = problem.dense["x"]
        setups = {
            "constant": partial(with_tensor, a, x, constant=["A"]),
            "tensor": partial(with_tensor, a, x),
            "raw": partial(with_raw_scipy, a, x),
            **peers.setups(PEERS, "spmv", a, x),
        }
        work = Work(sum(map(kernels.size_of, (a, x, problem.expected))), 4 * a.nnz)
        race.case(name, problem.expected, setups, work)
    race.finish()
