"""Dense matrix products, each called from Python and allocating its result."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import generate, ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race, Work
from bench.harness.run import Run
from bench.harness.target import Target

PROGRAM = "C(i,j) = A(i,k) * B(k,j)"
PEERS = {"float32": ("numpy", "torch", "onednn"), "float64": ("numpy", "torch")}
BUDGET_FACTOR = 2  # The contenders are close, and the largest cases need time for three rounds.


class Case(NamedTuple):
    m: int
    n: int
    k: int
    layout: str = "nn"  # "t" where A or B is stored by columns.

    def name(self, dtype: np.dtype) -> str:
        return f"f{8 * dtype.itemsize}-{self.m}x{self.n}x{self.k}-{self.layout}".removesuffix("-nn")


SQUARE = [Case(size, size, size) for size in (16, 32, 64, 128, 256, 512, 1024, 2048)]
ODD = [Case(33, 33, 33), Case(97, 101, 67), Case(255, 257, 251), Case(1001, 999, 1003)]
SKINNY = [
    Case(32, 2048, 2048),
    Case(2048, 32, 2048),
    Case(2048, 2048, 32),
    Case(32, 32, 2048),
    Case(45, 700, 500),
    Case(700, 45, 500),
    Case(700, 500, 45),
    Case(120, 90, 2047),
]
TRANSPOSED = [
    Case(128, 128, 128, "nt"),
    Case(512, 512, 512, "tn"),
    Case(1024, 1024, 1024, "nt"),
    Case(301, 403, 205, "tt"),
]
CASES = [*SQUARE, *ODD, *SKINNY, *TRANSPOSED]


def matrix(rows: int, columns: int, layout: str, dtype: np.dtype, seed: int) -> np.ndarray:
    if layout == "t":
        return generate.dense((columns, rows), dtype, seed).T
    return generate.dense((rows, columns), dtype, seed)


def fibril_job(a: object, b: np.ndarray) -> Job:
    return Job(lambda: fb.compute(PROGRAM, A=a, B=b), ours.as_array)


def measure_type(run: Run, dtype: np.dtype) -> None:
    title = f"Matmul, {dtype}, m x n x k; t marks an operand stored by columns"
    rivals = PEERS[dtype.name]
    race = Race(run, title, rivals, [Comparison("fibril", Target(1.1, 0.95))], show_limits=True)
    cases = {case.name(dtype): case for case in CASES}
    for name in run.select(cases):
        m, n, k, layout = cases[name]
        a, b = matrix(m, k, layout[0], dtype, seed=1), matrix(k, n, layout[1], dtype, seed=2)
        expected = a @ b
        setups = {"fibril": partial(fibril_job, a, b), **peers.setups(rivals, "matmul", a, b)}
        work = Work(a.nbytes + b.nbytes + expected.nbytes, 2 * m * n * k * (dtype.itemsize // 4))
        race.case(name, expected, setups, work)
    race.finish()


def measure(run: Run) -> None:
    for name in PEERS:
        measure_type(replace(run, budget=BUDGET_FACTOR * run.budget), np.dtype(name))
