"""Programs that mix kinds of step, against the same work in two calls. And BSR against CSR."""

from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench.harness import ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

HARRIS = (Path(__file__).parents[3] / "examples" / "harris.fib").read_text()
ENDINGS = {
    "harris-sum": "count = sum(y, x, corners(y,x) > 0)",
    "harris-product": "P(y,k) = float32(corners(y,x)) * W(x,k)",
}
ON_BLOCKS = {
    "bsr-row-sums": "y(i) = A(i,j)",
    "bsr-spmv": "y(i) = A(i,j) * x(j)",
    "bsr-norm": "y = sum(i, j, A(i,j)**2)",
    "bsr-column-sums": "y(j) = A(i,j)",
}
TARGET = Target(1, 1)


def two_calls(ending: str, image: np.ndarray, extra: dict[str, np.ndarray]) -> Job:
    first, second = fb.compile(HARRIS, I=image), fb.compile(ending)
    return Job(lambda: second(corners=first(), **extra), ours.as_array)


def measure_pipelines(run: Run) -> None:
    title = "Harris corners of 1080 x 1920 pixels, and one more statement"
    race = Race(run, title, (), [Comparison("one call", TARGET, against="two calls")])
    random = np.random.default_rng(3)
    image = random.integers(0, 256, (1080, 1920, 3), np.uint8)
    for name in run.select(ENDINGS):
        extra = {"W": random.random((1914, 32), np.float32)} if "W" in ENDINGS[name] else {}
        parts = two_calls(ENDINGS[name], image, extra)
        expected = parts.export(parts.call())
        setups = {
            "one call": partial(ours.job, HARRIS + ENDINGS[name], expected, I=image, **extra),
            "two calls": partial(Job, parts.call, parts.export),
        }
        race.case(name, expected, setups)
    race.finish()


def measure_blocks(run: Run, side: int) -> None:
    title = f"4096 x 4096 with 5% of its {side} x {side} blocks"
    race = Race(run, title, (), [Comparison("bsr", TARGET, against="csr")])
    random = np.random.default_rng(4)
    pattern = sp.random_array((4096 // side, 4096 // side), density=0.05, rng=random)
    rows = sp.csr_array(sp.kron(pattern, np.ones((side, side))))
    forms = {"csr": fb.tensor(rows), "bsr": fb.tensor(rows.tobsr((side, side)))}
    for name in run.select(ON_BLOCKS):
        extra = {"x": random.random(4096)} if "x(" in ON_BLOCKS[name] else {}
        expected = fb.compute(ON_BLOCKS[name], A=rows.toarray(), **extra).to_numpy()
        setups = {
            form: partial(ours.job, ON_BLOCKS[name], expected, A=matrix, **extra)
            for form, matrix in forms.items()
        }
        race.case(name, expected, setups)
    race.finish()


def measure(run: Run) -> None:
    measure_pipelines(run)
    for side in (8, 4, 2):
        measure_blocks(run, side)
