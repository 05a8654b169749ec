"""A constant sparse matrix times a dense one."""

from dataclasses import replace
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
OTHER_WIDTHS = (8, 17, 256)
UNALIGNED_OFFSET = 16  # Bytes past a cache line: where malloc puts a large NumPy array.
MAX_SIDE_ELEMENTS = 10_000_000  # Keeps the tables without a target to a few seconds each.


def fibril_job(a: sp.csr_array, b: np.ndarray) -> Job:
    c = generate.output_like(b, a.shape[0])
    kernel = fb.compile(kernels.SPMM, A=fb.tensor(a), B=b, constant=["A"])
    return Job(lambda: kernel(B=b, out=c), lambda _: c)


def measure_width(run: Run, width: int, offset: int = 0, target: Target | None = None) -> None:
    alignment = f"{offset} bytes past a cache line" if offset else "aligned"
    title = f"SpMM, float32, {width} columns, A constant, B and C {alignment}"
    race = Race(run, title, PEERS, [Comparison("fibril", target or Target())], show_limits=True)
    for name, matrix in data.matrices(run):
        if target is None and max(matrix.shape) * width > MAX_SIDE_ELEMENTS:
            race.table.note(name, f"left out: B or C has over {MAX_SIDE_ELEMENTS:,} elements")
            continue
        problem = kernels.spmm(matrix, width, offset)
        a, b = problem.matrix, problem.dense["B"]
        setups = {"fibril": partial(fibril_job, a, b), **peers.setups(PEERS, "spmm", a, b)}
        work = Work(sum(map(kernels.size_of, (a, b, problem.expected))), 2 * a.nnz * width)
        race.case(name, problem.expected, setups, work)
    race.finish()


def measure(run: Run) -> None:
    measure_width(run, kernels.WIDTH, target=Target(2.0, 1.2))
    brief = replace(run, budget=run.budget / 3)
    measure_width(brief, kernels.WIDTH, UNALIGNED_OFFSET)
    for width in OTHER_WIDTHS:
        measure_width(brief, width)
