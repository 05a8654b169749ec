"""Products other than one real matrix by another, from 16 to 2,048, called from Python."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import generate, ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

PEERS = ("numpy", "torch")
SIZES = (16, 64, 256, 1000, 2048)


class Kind(NamedTuple):
    program: str
    dtypes: tuple[str, ...]
    #: The left and right operands of `@`, made of two square matrices.
    operands: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


REAL = ("float32", "float64")
KINDS = {
    "complex": Kind("C(i,j) = A(i,k) * B(k,j)", ("complex64", "complex128"), lambda a, b: (a, b)),
    "gram": Kind("C(i,j) = A(i,k) * A(j,k)", REAL, lambda a, _: (a, a.T)),
    "matvec": Kind("y(i) = A(i,k) * B(k)", REAL, lambda a, b: (a, b[0])),
    "vecmat": Kind("y(j) = A(k) * B(k,j)", REAL, lambda a, b: (a[0], b)),
}


def square(size: int, dtype: str, seed: int) -> np.ndarray:
    if dtype in REAL:
        return generate.dense((size, size), dtype, seed)
    return generate.dense((size, 2 * size), np.finfo(dtype).dtype, seed).view(dtype)


def fibril_job(program: str, a: np.ndarray, b: np.ndarray) -> Job:
    if "B" in program:
        return Job(lambda: fb.compute(program, A=a, B=b), ours.as_array)
    return Job(lambda: fb.compute(program, A=a), ours.as_array)


def measure(run: Run) -> None:
    for name in run.select(KINDS):
        kind = KINDS[name]
        race = Race(
            run, f"{name}: {kind.program}", PEERS, [Comparison("fibril", Target(1.1, 0.95))]
        )
        for dtype in kind.dtypes:
            for size in SIZES[:-1] if name == "complex" else SIZES:
                a, b = kind.operands(square(size, dtype, 1), square(size, dtype, 2))
                setups = {"fibril": partial(fibril_job, kind.program, a, b)}
                race.case(f"{dtype}-{size}", a @ b, setups | peers.setups(PEERS, "matmul", a, b))
        race.finish()
